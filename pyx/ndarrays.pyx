"""The steps of every call that Python would make slow: describing the arrays, and allocating the results."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcpy

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data, int flags,
        void* owner,
    )


cdef inline bint is_number(value):
    cdef type kind = type(value)
    return kind is float or kind is int or kind is complex or kind is bool


def all_plain(tuple values, bint numbers):
    """Whether all are NumPy arrays and of no subclass, or else Python numbers where those are allowed."""
    for value in values:
        if not (cnp.PyArray_CheckExact(value) or (numbers and is_number(value))):
            return False
    return True


def layouts(tuple arrays):
    """A key that is equal for two calls whose arrays have the same devices, dtypes, shapes and strides."""
    cdef tuple keys = PyTuple_New(len(arrays))
    cdef Py_ssize_t index
    for index, array in enumerate(arrays):
        if cnp.PyArray_CheckExact(array):
            key = host_layout(<cnp.ndarray>array)
        elif is_number(array):
            key = type(array)
        else:
            key = (array.shape, array.strides, array.dtype, array.data.device_id)
        Py_INCREF(key)
        PyTuple_SET_ITEM(keys, index, key)
    return keys


cdef bytes host_layout(cnp.ndarray array):
    cdef int ndim = cnp.PyArray_NDIM(array)
    cdef size_t length = ndim * sizeof(cnp.npy_intp)
    cdef cnp.npy_intp dtype = 2 * cnp.PyArray_TYPE(array) + cnp.PyArray_ISBYTESWAPPED(array)
    cdef bytes key = PyBytes_FromStringAndSize(NULL, sizeof(dtype) + 2 * length)
    cdef char* cursor = PyBytes_AS_STRING(key)
    memcpy(cursor, &dtype, sizeof(dtype))
    if ndim:
        memcpy(cursor + sizeof(dtype), cnp.PyArray_DIMS(array), length)
        memcpy(cursor + sizeof(dtype) + length, cnp.PyArray_STRIDES(array), length)
    return key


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
