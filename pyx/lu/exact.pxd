from pyx.runtime.pool cimport Team

cdef enum:
    NO_MEMORY = -1

cdef struct Matrix:
    const char* data
    Py_ssize_t n, row, col  # the strides are in bytes
    int real_bytes
    bint is_complex

# The first column that depends on those before it, in exact arithmetic. n if none does, or if an element is not finite.
cdef Py_ssize_t first_dependent_column(Matrix a, Team* team) noexcept nogil
