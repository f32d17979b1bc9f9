"""Allocates results from their `Spec`s, strides included, without parsing arguments on every call."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data, int flags,
        void* owner,
    )


cdef class Blank:
    """One result's `Spec`, in the form that NumPy's C API takes."""

    cdef cnp.dtype dtype
    cdef int ndim
    cdef cnp.npy_intp[64] shape, strides

    def __init__(self, spec):
        self.dtype, self.ndim = spec.dtype, len(spec.shape)
        if self.ndim > 64:
            raise ValueError(f"the result would have {self.ndim} axes, and NumPy allows 64")
        for axis in range(self.ndim):
            self.shape[axis], self.strides[axis] = spec.shape[axis], spec.strides[axis]

    cdef object allocate(self):
        Py_INCREF(self.dtype)  # NumPy steals a reference
        return PyArray_NewFromDescr(cnp.ndarray, self.dtype, self.ndim, self.shape, self.strides, NULL, 0, NULL)


cdef class Allocator:
    """Each call returns a new, uninitialised array for each of the `Spec`s."""

    cdef list blanks

    def __init__(self, specs):
        self.blanks = [Blank(spec) for spec in specs]

    def __call__(self):
        return tuple([(<Blank>blank).allocate() for blank in self.blanks])
