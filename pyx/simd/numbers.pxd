# Arithmetic on a `vec`, real or complex. All kernels use these in the same order, and so give the same bits.

from libc.math cimport INFINITY, NAN

from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, as_bits, as_plane, choose, equal, greater, lane_numbers, lanes_of, larger, mask,
    multiply_add, multiply_subtract, partner, plane, real, real_bits, smaller, splat, spread, square_root, vec,
)

cdef enum:
    COMPLEX = PLANES - 1
    ITEM_BYTES = PLANES * REAL_BYTES
    FRACTION_BITS = 23 + 29 * (REAL_BYTES // 8)
    EXPONENT_BIAS = 127 + 896 * (REAL_BYTES // 8)
    # The exponents of pivots that need no scaling. Complex ones are squared, and subnormal ones end up below this.
    MODERATE = EXPONENT_BIAS // PLANES - FRACTION_BITS - 2


cdef inline vec make(plane re, plane im) noexcept nogil:
    cdef vec a
    a.im = im
    a.re = re
    return a


cdef inline vec constant(real value) noexcept nogil:
    return make(splat(value), splat(0))


cdef inline vec not_a_number() noexcept nogil:
    return make(splat(NAN), splat(NAN))


cdef inline vec pick(mask where, vec a, vec otherwise) noexcept nogil:
    return make(choose(where, a.re, otherwise.re), choose(where, a.im, otherwise.im))


cdef inline vec spread_vec(vec a, Py_ssize_t index) noexcept nogil:
    return make(spread(a.re, index), spread(a.im, index))


cdef inline vec conjugate(vec a) noexcept nogil:
    return make(a.re, -a.im)


cdef inline vec plus(vec a, vec b) noexcept nogil:
    return make(a.re + b.re, a.im + b.im)


cdef inline vec scaled(vec a, plane factor) noexcept nogil:
    return make(a.re * factor, a.im * factor)


cdef inline vec times(vec a, vec b) noexcept nogil:
    if not COMPLEX:
        return scaled(a, b.re)
    return make(multiply_subtract(a.im, b.im, a.re * b.re), multiply_add(a.im, b.re, a.re * b.im))


cdef inline vec minus_product(vec c, vec triangular, vec b) noexcept nogil:
    """c - triangular * b. The last two are not interchangeable: the complex rounding would differ."""
    cdef vec result = make(multiply_subtract(triangular.re, b.re, c.re), multiply_subtract(triangular.re, b.im, c.im))
    if not COMPLEX:
        return result
    return make(multiply_add(triangular.im, b.im, result.re), multiply_subtract(triangular.im, b.re, result.im))


cdef inline plane absolute(plane a) noexcept nogil:
    return as_plane(as_bits(a) & ~as_bits(splat(-0.0)))


cdef inline plane magnitude(vec a) noexcept nogil:
    """How LAPACK ranks pivots. The modulus is as stable, but picks other rows."""
    return absolute(a.re) + absolute(a.im) if COMPLEX else absolute(a.re)


cdef inline plane modulus(vec a) noexcept nogil:
    if not COMPLEX:
        return absolute(a.re)
    cdef plane scale = unit_scale(magnitude(a))
    return square_root(squared_modulus(scaled(a, scale))) * reciprocal_power(scale)


cdef inline plane squared_modulus(vec a) noexcept nogil:
    return multiply_add(a.im, a.im, a.re * a.re)


cdef inline mask within(Py_ssize_t count) noexcept nogil:
    return greater(splat(min(count, <Py_ssize_t>LANES)), lane_numbers())


cdef inline bint everywhere(mask condition) noexcept nogil:
    return lanes_of(condition) == (1 << LANES) - 1


cdef inline plane largest_lane(plane a) noexcept nogil:
    """In every lane."""
    if LANES > 8:
        a = larger(a, partner(a, 8))
    if LANES > 4:
        a = larger(a, partner(a, 4))
    if LANES > 2:
        a = larger(a, partner(a, 2))
    return larger(a, partner(a, 1))


cdef inline plane power_bits(real_bits biased_exponent) noexcept nogil:
    return as_plane(as_bits(splat(0)) + (biased_exponent << FRACTION_BITS))


cdef inline plane reciprocal_power(plane power) noexcept nogil:
    """1 / a power of two, without a division. 0 counts as half the least normal number."""
    return as_plane(as_bits(power_bits(2 * EXPONENT_BIAS)) - as_bits(power))


cdef inline plane unit_scale(plane a) noexcept nogil:
    """The normal power of two that brings a closest to [1, 2). Multiplying by it is exact."""
    cdef plane power = as_plane(as_bits(a) & as_bits(splat(INFINITY)))
    return larger(reciprocal_power(power), power_bits(1))


cdef struct Divisor:
    # 1 / pivot in two factors, because it overflows for a subnormal pivot and loses bits for a huge one.
    # `scale` is a power of two, and 1 for a pivot of moderate size.
    plane scale
    vec inverse


cdef inline vec reciprocal(vec moderate) noexcept nogil:
    if not COMPLEX:
        return make(splat(1) / moderate.re, moderate.im)
    # Not fused: a square that underflows could then break a tie, and so depend on the system's scale.
    cdef plane norm = moderate.re * moderate.re + moderate.im * moderate.im
    return make(moderate.re / norm, (splat(0) - moderate.im) / norm)  # negating would flip a NaN's sign


cdef inline Divisor divisor(vec pivot) noexcept nogil:
    """The pivot is made just moderate, so that no scaled dividend leaves the range unless its quotient does."""
    cdef Divisor result
    cdef plane scale = unit_scale(magnitude(pivot) if COMPLEX else pivot.re)
    cdef plane least = power_bits(EXPONENT_BIAS - MODERATE), most = power_bits(EXPONENT_BIAS + MODERATE)
    result.scale = scale * reciprocal_power(smaller(larger(scale, least), most))
    pivot = scaled(pivot, result.scale)
    result.inverse = reciprocal(pivot)
    if COMPLEX:  # an infinite part would be divided by infinity
        result.inverse = pick(equal(magnitude(pivot), splat(INFINITY)), constant(0), result.inverse)
    return result


cdef inline Divisor pivot_divisor(vec pivot) noexcept nogil:
    """A zero pivot leaves its column as it is, so that a singular matrix has right factors."""
    return divisor(pick(is_zero(pivot), constant(1), pivot))


cdef inline bint all_moderate(plane size) noexcept nogil:
    cdef plane least = power_bits(EXPONENT_BIAS - MODERATE), most = power_bits(EXPONENT_BIAS + MODERATE)
    return everywhere(greater(size, least) & greater(most, size))


cdef inline vec divided(vec a, Divisor by) noexcept nogil:
    return times(scaled(a, by.scale), by.inverse)


cdef inline vec quotient(vec a, vec diagonal) noexcept nogil:
    """A step of substitution. The compiler computes a complex divisor once for all that it divides."""
    if COMPLEX:
        return divided(a, divisor(diagonal))
    return make(a.re / diagonal.re, a.im)


cdef inline mask is_zero(vec a) noexcept nogil:
    return equal(magnitude(a), splat(0))
