# Which results a call of the SVD has.

from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport ITEM_BYTES

cdef enum:
    U = 1
    VH = 3


cdef inline bint has_vectors(const Call* call) noexcept nogil:
    return call.roles.count > VH


cdef inline int values_place(const Call* call) noexcept nogil:
    return 1 + has_vectors(call)


cdef inline Py_ssize_t vector_count(const Call* call, Py_ssize_t length) noexcept nogil:
    """On the side where they have this length."""
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    if not has_vectors(call):
        return 0
    return length if call.layout.sizes[U] + call.layout.sizes[VH] == (m * m + n * n) * ITEM_BYTES else min(m, n)
