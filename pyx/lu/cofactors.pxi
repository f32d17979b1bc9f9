# Real determinants up to 3 x 3 by expansion along the first row, with each rounding error carried along. The result is
# as good as one in twice the precision, so it loses nothing beside LU, and is exact if the true value can be held.

from pyx.lu.diagonal cimport TAME_EXPONENT, Determinant, exponent_of
from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, absolute, constant, everywhere, is_zero, magnitude, make, pick, power_bits,
    scaled, unit_scale,
)
from pyx.simd.vector cimport VECTOR_BYTES, choose, greater, lanes_of, larger, mask, multiply_add, plane, splat, vec
from pyx.simd.views cimport View, entry, lane_view

cdef enum:
    MAX_EXPANDED = 3  # larger ones would take as long as LU, and so would complex ones
    EXPANDS = (1 - COMPLEX) * (VECTOR_BYTES > 16)  # it needs fused multiply-adds

cdef struct Expansion:
    plane high, low  # their sum is the value
    plane size  # what it would be if nothing had cancelled


cdef inline Expansion product_of(plane a, plane b) noexcept nogil:
    cdef Expansion e
    e.high = a * b
    e.low, e.size = multiply_add(a, b, -e.high), absolute(e.high)
    return e


cdef inline Expansion sum_of(Expansion a, Expansion b) noexcept nogil:
    cdef Expansion e
    e.high, e.size = a.high + b.high, a.size + b.size
    cdef plane taken = e.high - a.high
    e.low = ((a.high - (e.high - taken)) + (b.high - taken)) + (a.low + b.low)
    return e


cdef inline Expansion minor_of(View a, int top, int left, int right, bint in_lanes) noexcept nogil:
    return sum_of(
        product_of(entry(a, top, left, in_lanes).re, entry(a, top + 1, right, in_lanes).re),
        product_of(-entry(a, top, right, in_lanes).re, entry(a, top + 1, left, in_lanes).re),
    )


cdef inline Expansion term_of(View a, int j, bint in_lanes) noexcept nogil:
    """A minor that is nearly subnormal counts as larger, since it may have lost digits."""
    cdef plane factor = entry(a, 0, j, in_lanes).re
    cdef Expansion minor = minor_of(a, 1, (j + 1) % 3, (j + 2) % 3, in_lanes), e = product_of(factor, minor.high)
    e.low = multiply_add(factor, minor.low, e.low)
    e.size = absolute(factor) * (minor.size + power_bits(FRACTION_BITS + 1))
    return e


cdef inline mask expand(Determinant* det, View a, int n, bint in_lanes) noexcept nogil:
    """Return where the result stands: not near the range's ends, nor for any matrix that may be singular."""
    cdef Expansion e
    if n == 2:
        e = minor_of(a, 0, 0, 1, in_lanes)
    else:
        e = sum_of(sum_of(term_of(a, 0, in_lanes), term_of(a, 1, in_lanes)), term_of(a, 2, in_lanes))
    det.fraction, det.exponent, det.plain = make(e.high + e.low, splat(0)), splat(0), True
    cdef plane least = multiply_add(
        e.size, power_bits(EXPONENT_BIAS - FRACTION_BITS * 2 // 3), power_bits(EXPONENT_BIAS - TAME_EXPONENT)
    )
    return greater(magnitude(det.fraction), least) & greater(power_bits(EXPONENT_BIAS + TAME_EXPONENT), e.size)


cdef bint expand_once(Determinant* det, View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    """The fraction is 0 where it does not stand. Return whether it stands everywhere."""
    cdef mask stands = expand(det, a, n, in_lanes)
    det.fraction = pick(stands, det.fraction, constant(0))
    return everywhere(stands)


cdef inline void fill_in(Determinant* det, const Determinant* other) noexcept nogil:
    cdef mask missing = is_zero(det.fraction)
    det.fraction, det.plain = pick(missing, other.fraction, det.fraction), False
    det.exponent = choose(missing, other.exponent, det.exponent)


cdef bint expand_at_any_scale(Determinant* det, View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    """Try again with each row scaled, so that a power of two does not change which formula a member gets."""
    cdef vec[MAX_EXPANDED * MAX_EXPANDED] rows
    cdef plane exponent = splat(0), largest
    cdef Determinant again
    cdef Py_ssize_t i, j
    if expand_once(det, a, n, in_lanes):
        return True
    for i in range(n):
        largest = splat(0)
        for j in range(n):
            largest = larger(magnitude(entry(a, i, j, in_lanes)), largest)
        exponent = exponent - exponent_of(unit_scale(largest))
        for j in range(n):
            rows[i * n + j] = scaled(entry(a, i, j, in_lanes), unit_scale(largest))
    expand_once(&again, lane_view(rows, n), n, True)
    again.exponent = exponent
    fill_in(det, &again)
    return not lanes_of(is_zero(det.fraction))
