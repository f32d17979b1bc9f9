# Reads sizes and `Spec`s into C.

from pyx.core.loops cimport MAX_AXES, Strided

cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object number, void* error) except? -1


cdef inline Py_ssize_t clipped(number) except? -1:
    """An int, or the nearest that C holds."""
    return PyNumber_AsSsize_t(number, NULL)


cdef inline Strided read_spec(spec, Py_ssize_t* shape, Py_ssize_t* strides) except *:
    """The result points into `shape` and `strides`, which have room for `MAX_AXES`."""
    cdef int axis, ndim = spec.ndim
    if ndim > MAX_AXES:
        raise ValueError(f"an array would have {ndim} axes, and NumPy allows {<int>MAX_AXES}")
    if spec.nbytes >> 63 and 0 not in spec.strides:
        raise MemoryError(f"an array of shape {spec.shape} would take {spec.nbytes} bytes")
    for axis in range(ndim):
        shape[axis], strides[axis] = spec.shape[axis], spec.strides[axis]
    return Strided(ndim, spec.dtype.itemsize, shape, strides)
