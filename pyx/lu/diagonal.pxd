# The product of a diagonal, with its exponent kept apart so that it overflows only if the true value does.

from libc.math cimport INFINITY, M_LN2, M_SQRT2

from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, absolute, constant, everywhere, is_zero, magnitude, make, pick, power_bits,
    scaled, squared_modulus, times, unit_scale,
)
from pyx.simd.vector cimport (
    PLANES, REAL_BYTES, as_bits, as_plane, choose, equal, greater, larger, mask, multiply_add, plane, real_bits,
    smaller, splat, square_root, vec,
)
from pyx.simd.views cimport View, entry

cdef enum:
    TAME_EXPONENT = EXPONENT_BIAS // PLANES - 16  # a complex modulus is squared
    LOG_TERMS = 5 + 6 * (REAL_BYTES // 8)

cdef struct Determinant:
    vec fraction
    plane exponent
    bint plain  # every exponent is 0


cdef inline plane exponent_of(plane power) noexcept nogil:
    # Under the fraction of 2**FRACTION_BITS, an integer reads as that number plus itself.
    cdef plane shifter = power_bits(EXPONENT_BIAS + FRACTION_BITS)
    return as_plane(as_bits(power) >> <real_bits>FRACTION_BITS | as_bits(shifter)) - (shifter + splat(EXPONENT_BIAS))


cdef inline plane power_of_two(plane exponent) noexcept nogil:
    """Of the nearest whole exponent."""
    cdef plane shifter = power_bits(EXPONENT_BIAS + FRACTION_BITS) + splat(EXPONENT_BIAS)
    return as_plane(as_bits(exponent + shifter) << <real_bits>FRACTION_BITS)


cdef inline vec take_exponent(vec a, plane* exponent) noexcept nogil:
    cdef plane scale = unit_scale(magnitude(a))
    exponent[0] = exponent[0] - exponent_of(scale)
    return scaled(a, scale)


cdef inline plane sign_if_infinite(plane part) noexcept nogil:
    return choose(equal(absolute(part), splat(INFINITY)), smaller(larger(part, splat(-1)), splat(1)), part * splat(0))


cdef inline vec split_pivot(vec pivot, plane* exponent) noexcept nogil:
    """A complex infinity keeps only its direction, as its products with 0 would be NaN."""
    cdef mask infinite = equal(larger(absolute(pivot.re), absolute(pivot.im)), splat(INFINITY))
    if COMPLEX:
        pivot = pick(infinite, make(sign_if_infinite(pivot.re), sign_if_infinite(pivot.im)), pivot)
        exponent[0] = choose(infinite, splat(INFINITY), exponent[0])
    return take_exponent(pivot, exponent)


cdef inline Determinant multiply_diagonal(View diagonal, Py_ssize_t n, bint in_lanes, plane sign) noexcept nogil:
    """The diagonal is the view's first column. A lane whose plain product stays far from the range's ends keeps it."""
    cdef Determinant det
    cdef vec product = make(sign, splat(0)), fraction = product
    cdef plane least = splat(1), exponent = splat(0)
    cdef mask tame
    cdef Py_ssize_t i
    for i in range(n):
        product = times(product, entry(diagonal, i, 0, in_lanes))
        if i or n == 1:  # the first is exact
            least = smaller(magnitude(product), least)
    tame = greater(least, power_bits(EXPONENT_BIAS - TAME_EXPONENT))
    tame &= greater(power_bits(EXPONENT_BIAS + TAME_EXPONENT), magnitude(product))  # an overflow lasts, if as NaN
    det.fraction, det.exponent, det.plain = product, splat(0), everywhere(tame)
    if not det.plain:
        for i in range(n):
            fraction = times(fraction, split_pivot(entry(diagonal, i, 0, in_lanes), &exponent))
            fraction = take_exponent(fraction, &exponent)
        det.fraction, det.exponent = pick(tame, product, fraction), choose(tame, splat(0), exponent)
    return det


cdef inline vec determinant_value(Determinant det) noexcept nogil:
    if det.plain:
        return make(det.fraction.re + splat(0), det.fraction.im + splat(0))
    # In two halves that are each in range. Only the second can round.
    cdef plane limit = splat(2 * EXPONENT_BIAS - 4)
    cdef plane exponent = larger(smaller(det.exponent, limit), -limit)
    cdef plane half = power_of_two(exponent * splat(0.5))
    cdef vec value = scaled(scaled(det.fraction, half), power_of_two(exponent - exponent_of(half)))
    return make(value.re + splat(0), value.im + splat(0))  # no negative zero


cdef inline vec determinant_sign(Determinant det) noexcept nogil:
    cdef plane size = square_root(squared_modulus(det.fraction)) if COMPLEX else absolute(det.fraction.re)
    cdef vec sign = make(det.fraction.re / size, det.fraction.im / size)
    if not COMPLEX:
        sign.re = choose(equal(det.fraction.re, size), splat(1), choose(equal(det.fraction.re, -size), splat(-1), size))
    return pick(is_zero(det.fraction), constant(0), sign)


cdef inline plane determinant_log(Determinant det) noexcept nogil:
    """log(x) = 2 atanh((x - 1) / (x + 1)), whose series is short for x between the roots of 1/2 and 2."""
    cdef plane size = squared_modulus(det.fraction) if COMPLEX else absolute(det.fraction.re)
    cdef plane scale = unit_scale(size * splat(M_SQRT2))
    cdef plane ratio = (size * scale - splat(1)) / (size * scale + splat(1))
    cdef plane series = splat(0), logarithm
    cdef int term
    for term in range(LOG_TERMS):
        series = multiply_add(series, ratio * ratio, splat(2.0 / (2 * (LOG_TERMS - term) - 1)))
    logarithm = multiply_add(det.exponent * splat(PLANES) - exponent_of(scale), splat(M_LN2), series * ratio)
    logarithm = choose(equal(size, splat(INFINITY)), size, logarithm * splat(1.0 / PLANES))
    return choose(equal(size, splat(0)), splat(-INFINITY), logarithm)
