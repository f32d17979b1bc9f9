"""Allocates results from their `Spec`s, strides included, without parsing arguments on every call."""

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data, int flags,
        void* owner,
    )


cdef enum:
    ALIGNMENT = 64  # no vector store then splits a cache line, and JAX takes the result without a copy
    LEAST_ALIGNED_BYTES = 1 << 16


cdef class Blank:
    """One result's `Spec`, in the form that NumPy's C API takes."""

    cdef cnp.dtype dtype
    cdef int ndim
    cdef cnp.npy_intp nbytes
    cdef cnp.npy_intp[64] shape, strides

    def __init__(self, spec):
        self.dtype, self.ndim = spec.dtype, len(spec.shape)
        self.nbytes = min(spec.nbytes, PY_SSIZE_T_MAX - ALIGNMENT)
        if self.ndim > 64:
            raise ValueError(f"the result would have {self.ndim} axes, and NumPy allows 64")
        if spec.nbytes > self.nbytes:
            raise MemoryError(f"a result of shape {spec.shape} would take {spec.nbytes} bytes")
        for axis in range(self.ndim):
            self.shape[axis], self.strides[axis] = spec.shape[axis], spec.strides[axis]

    cdef object allocate(self):
        if self.nbytes < LEAST_ALIGNED_BYTES:
            return self.at(NULL, 0)
        cdef cnp.npy_intp size = self.nbytes + ALIGNMENT
        cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_BYTE, 0)
        cdef char* start = cnp.PyArray_BYTES(memory)
        array = self.at(start + (-<size_t>start & (ALIGNMENT - 1)), cnp.NPY_ARRAY_WRITEABLE)
        cnp.set_array_base(array, memory)
        return array

    cdef cnp.ndarray at(self, char* data, int flags):
        Py_INCREF(self.dtype)  # NumPy steals a reference
        return PyArray_NewFromDescr(cnp.ndarray, self.dtype, self.ndim, self.shape, self.strides, data, flags, NULL)


cdef class Allocator:
    """Each call returns a new, uninitialised array for each of the `Spec`s."""

    cdef list blanks

    def __init__(self, specs):
        self.blanks = [Blank(spec) for spec in specs]

    def __call__(self):
        return tuple([(<Blank>blank).allocate() for blank in self.blanks])
