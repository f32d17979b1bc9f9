# Determinants up to 3 x 3 by expansion along the first row, for the members on which that provably loses nothing.
#
# If each minor is right to a few roundings, the result is the determinant of a matrix whose first row differs from the
# given one by a few roundings, element by element. That is more than LU promises.

from pyx.lu.diagonal cimport TAME_EXPONENT, Determinant, exponent_of
from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, constant, everywhere, is_zero, magnitude, minus_product, pick, power_bits,
    scaled, times, unit_scale,
)
from pyx.simd.vector cimport (
    VECTOR_BYTES, choose, greater, lanes_of, larger, mask, multiply_add, multiply_subtract, plane, splat, vec,
)
from pyx.simd.views cimport View, entry, lane_view

cdef enum:
    MAX_EXPANDED = 3  # larger ones would take as long as LU
    EXACT_MINORS = (1 - COMPLEX) * (VECTOR_BYTES > 16)  # they need fused multiply-adds
    MOST_CANCELLED = 8  # the factor that other minors may lose, taken together

cdef struct Expansion:
    vec value
    plane terms  # the sum of their magnitudes
    plane products  # the same, if no minor had cancelled


cdef inline void add_term(Expansion* e, bint first, vec element, vec minor, plane products) noexcept nogil:
    """A minor that is nearly subnormal counts as larger, since it may have lost digits."""
    cdef plane size = magnitude(element), minor_size = magnitude(minor) + power_bits(FRACTION_BITS + 1)
    e.value = times(element, minor) if first else minus_product(e.value, scaled(element, splat(-1)), minor)
    e.terms = size * minor_size if first else multiply_add(size, minor_size, e.terms)
    e.products = size * products if first else multiply_add(size, products, e.products)


cdef inline void expand_column(Expansion* e, View a, int j, bint in_lanes) noexcept nogil:
    cdef int following = (j + 1) % 3, last = (j + 2) % 3
    cdef vec p = entry(a, 1, following, in_lanes), q = entry(a, 2, last, in_lanes)
    cdef vec r = entry(a, 1, last, in_lanes), s = entry(a, 2, following, in_lanes)
    cdef vec rounded = times(r, s), negated = minus_product(rounded, p, q)
    if EXACT_MINORS:  # Kahan's way: add what the rounded product lost
        negated.re = negated.re - multiply_subtract(r.re, s.re, rounded.re)
    add_term(e, j == 0, entry(a, 0, j, in_lanes), scaled(negated, splat(-1)), magnitude(rounded))


cdef inline mask expand(Determinant* det, View a, int n, bint in_lanes) noexcept nogil:
    """Return where the result stands: not near the range's ends, nor for any matrix that may be singular."""
    cdef Expansion e
    if n == 2:
        add_term(&e, True, entry(a, 0, 0, in_lanes), entry(a, 1, 1, in_lanes), splat(0))
        add_term(&e, False, entry(a, 0, 1, in_lanes), scaled(entry(a, 1, 0, in_lanes), splat(-1)), splat(0))
    else:
        expand_column(&e, a, 0, in_lanes)
        expand_column(&e, a, 1, in_lanes)
        expand_column(&e, a, 2, in_lanes)
    det.fraction, det.exponent, det.plain = e.value, splat(0), True
    cdef plane least = multiply_add(
        e.terms, power_bits(EXPONENT_BIAS - FRACTION_BITS * 2 // 3), power_bits(EXPONENT_BIAS - TAME_EXPONENT)
    )
    cdef mask stands = greater(magnitude(e.value), least) & greater(power_bits(EXPONENT_BIAS + TAME_EXPONENT), e.terms)
    if n > 2 and not EXACT_MINORS:
        stands &= greater(e.terms * splat(MOST_CANCELLED / 2), e.products)
    return stands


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
