"""Allocates results from their `Spec`s, strides included, without parsing arguments on every call."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF

from pyx.core.loops cimport EXACT_EXTENT, MAX_AXES

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data, int flags,
        void* owner,
    )


cdef enum:
    ALIGNMENT = 64  # no vector store then splits a cache line, and JAX takes the result without a copy
    LEAST_ALIGNED_BYTES = 1 << 16

cdef double MOST_BYTES = 9e18


cdef cnp.ndarray empty(cnp.dtype dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides):
    cdef double nbytes = dtype.itemsize
    cdef int axis
    for axis in range(ndim):
        nbytes *= shape[axis]
    if nbytes < LEAST_ALIGNED_BYTES:
        return view(dtype, ndim, shape, strides, NULL, 0)
    if nbytes > MOST_BYTES:
        raise MemoryError(f"a result would take more than {MOST_BYTES:.0e} bytes")
    cdef cnp.npy_intp size = <cnp.npy_intp>nbytes + ALIGNMENT
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_BYTE, 0)
    cdef char* start = memory.data + (-<size_t>memory.data & (ALIGNMENT - 1))
    array = view(dtype, ndim, shape, strides, start, cnp.NPY_ARRAY_WRITEABLE)
    cnp.set_array_base(array, memory)
    return array


cdef cnp.ndarray view(
    cnp.dtype dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides, char* data, int flags
):
    Py_INCREF(dtype)  # NumPy steals a reference
    return PyArray_NewFromDescr(
        cnp.ndarray, dtype, ndim, <cnp.npy_intp*>shape, <cnp.npy_intp*>strides, data, flags, NULL
    )


cdef class Blank:
    """One result's `Spec`. A long axis follows the operand's axis that it equals, since those share a plan."""

    cdef cnp.dtype dtype
    cdef int ndim
    cdef cnp.npy_intp[MAX_AXES] extents
    cdef int[MAX_AXES] order, operands, axes  # the axes, innermost first; and what each follows, or -1
    cdef bint has_stride[MAX_AXES]

    def __init__(self, spec, operands):
        self.dtype, self.ndim = spec.dtype, len(spec.shape)
        if self.ndim > MAX_AXES:
            raise ValueError(f"the result would have {self.ndim} axes, and NumPy allows {<int>MAX_AXES}")
        if spec.nbytes >> 63:
            raise MemoryError(f"a result of shape {spec.shape} would take {spec.nbytes} bytes")
        sources = {}
        for index, operand in enumerate(operands):
            for axis, extent in enumerate(getattr(operand, "shape", ())):
                if extent > EXACT_EXTENT:
                    sources[extent] = index, axis
        for index, (stride, extent, axis) in enumerate(sorted(zip(spec.strides, spec.shape, range(self.ndim)))):
            self.order[index], self.extents[axis], self.has_stride[axis] = axis, extent, stride != 0
            self.operands[axis], self.axes[axis] = sources.get(extent, (-1, 0))

    cdef object allocate(self, tuple operands):
        cdef Py_ssize_t[MAX_AXES] shape, strides
        cdef cnp.npy_intp size = self.dtype.itemsize
        cdef int index, axis
        for index in range(self.ndim):
            axis = self.order[index]
            shape[axis], strides[axis] = self.extents[axis], size * self.has_stride[axis]
            if self.operands[axis] >= 0:
                shape[axis] = cnp.PyArray_DIM(<cnp.ndarray>operands[self.operands[axis]], self.axes[axis])
            size = <size_t>size * shape[axis]  # if that wraps, `empty` refuses the shape
        return empty(self.dtype, self.ndim, shape, strides)


cdef class Allocator:
    """Each call returns a new, uninitialised array for each of the `Spec`s, which are dense.

    Given the `Spec`s of a call's operands, it must be called with operands that have their key.
    """

    cdef list blanks

    def __init__(self, specs, operands=()):
        self.blanks = [Blank(spec, operands) for spec in specs]

    def __call__(self, *operands):
        return tuple([(<Blank>blank).allocate(operands) for blank in self.blanks])
