# Scales a member by a power of two, so that nothing overflows or underflows on the way, and finds NaN and infinity.
#
# The largest part of an element is brought between 2^-reach and 2^(reach + 1), as far as one normal factor can. What is
# returned undoes that. For a member that is not finite it is NaN, and the member becomes zeros.

from libc.math cimport NAN
from libc.string cimport memset

from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, absolute, constant, everywhere, largest_lane, pick, power_bits, reciprocal_power, scaled,
    unit_scale,
)
from pyx.simd.vector cimport (
    LANES, as_bits, as_plane, choose, equal, lane, larger, load, load_first, mask, plane, real, smaller, splat, store,
    store_first, vec,
)


cdef struct Extent:
    plane largest
    plane residue  # 0 while all is finite


cdef inline void extend(Extent* extent, plane part) noexcept nogil:
    extent.largest = larger(extent.largest, absolute(part))
    extent.residue = as_plane(as_bits(extent.residue) | as_bits(part - part))


cdef inline plane scale_for(plane largest, int reach) noexcept nogil:
    cdef plane scale = smaller(unit_scale(largest), power_bits(2 * EXPONENT_BIAS - 1))
    cdef plane spared = smaller(larger(scale, power_bits(EXPONENT_BIAS - reach)), power_bits(EXPONENT_BIAS + reach))
    return scale * reciprocal_power(spared)


cdef inline plane scale_lanes(vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, int reach) noexcept nogil:
    cdef Extent extent = Extent(splat(0), splat(0))
    cdef Py_ssize_t i, j
    for i in range(m):
        for j in range(n):
            extend(&extent, a[i * ld + j].re)
            if COMPLEX:
                extend(&extent, a[i * ld + j].im)
    cdef mask finite = equal(extent.residue, splat(0))
    cdef plane scale = scale_for(extent.largest, reach)
    if not (reach and everywhere(finite & equal(scale, splat(1)))):
        for i in range(m):
            for j in range(n):
                a[i * ld + j] = pick(finite, scaled(a[i * ld + j], scale), constant(0))
    return choose(finite, reciprocal_power(scale), splat(NAN))


cdef inline void multiply_reals(real* values, Py_ssize_t count, real factor) noexcept nogil:
    cdef Py_ssize_t whole = count // LANES * LANES, i
    if factor != 1:
        for i from 0 <= i < whole by LANES:
            store(values + i, load(values + i) * splat(factor))
        store_first(values + whole, load_first(values + whole, count - whole) * splat(factor), count - whole)


cdef inline real scale_reals(real* values, Py_ssize_t count, int reach) noexcept nogil:
    """Of one member without gaps, such as LAPACK's copy."""
    cdef Extent extent = Extent(splat(0), splat(0))
    cdef Py_ssize_t whole = count // LANES * LANES, i
    for i from 0 <= i < whole by LANES:
        extend(&extent, load(values + i))
    extend(&extent, load_first(values + whole, count - whole))
    if not everywhere(equal(extent.residue, splat(0))):
        memset(values, 0, count * sizeof(real))
        return NAN
    cdef real scale = lane(scale_for(largest_lane(extent.largest), reach), 0)
    multiply_reals(values, count, scale)
    return 1 / scale
