cimport numpy as cnp

# A new, uninitialised array. The strides are dense, or null for C order.
cdef cnp.ndarray empty(cnp.dtype dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides)

# An array over `data`, which it does not keep alive.
cdef cnp.ndarray view(
    cnp.dtype dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides, char* data, int flags
)
