# What both drivers' bodies share.

from pyx.drivers.body cimport lane_ld
from pyx.qr.lapack cimport reflector_bytes
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport EXPONENT_BIAS, FRACTION_BITS, ITEM_BYTES
from pyx.simd.vector cimport vec

cdef enum:
    # Reflectors scale themselves, so only members near the ends of the range need it.
    REACH = EXPONENT_BIAS - 2 * FRACTION_BITS
    Q_ARRAY = 1


cdef Py_ssize_t reduced_bytes(const Call* call) noexcept nogil:
    """For LAPACK's work and Q, or for R in the lanes."""
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n, k = min(m, n)
    return reflector_bytes(k, n) + m * k * ITEM_BYTES if call.by_lapack else k * n * sizeof(vec)


cdef Py_ssize_t complete_bytes(const Call* call) noexcept nogil:
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    if call.by_lapack:
        return reflector_bytes(min(m, n), max(m, n)) + m * m * ITEM_BYTES
    return m * max(n, lane_ld(m)) * sizeof(vec)
