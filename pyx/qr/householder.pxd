# Householder reflectors with one matrix in each lane, in LAPACK's form and with its signs: H = I - tau v v^H, where
# v[0] is 1 and is not stored. The input is finite, and not so close to overflow that a sum of its elements could.

from pyx.simd.lanes cimport DOTS, Vectors, vectors
from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, absolute, conjugate, constant, everywhere, magnitude, make, minus_product,
    pick, plus, power_bits, reciprocal, reciprocal_power, scaled, times,
)
from pyx.qr.scaling cimport scale_for
from pyx.simd.vector cimport (
    as_bits, as_plane, bits, choose, equal, greater, larger, mask, multiply_add, multiply_subtract, plane, rarely,
    splat, square_root, vec,
)

cdef enum:
    SAFE_SQUARES = EXPONENT_BIAS - 2 * FRACTION_BITS  # the exponents of sums of squares that have lost nothing

cdef struct Reflector:
    vec tau
    vec inverse  # which turns the rest of the column into v
    plane beta  # what is left of the column


cdef inline plane plus_square(plane total, vec a) noexcept nogil:
    total = multiply_add(a.re, a.re, total)
    return multiply_add(a.im, a.im, total) if COMPLEX else total


cdef inline vec plus_inner(vec total, vec a, vec b) noexcept nogil:
    """total + conj(a) b"""
    total = make(multiply_add(a.re, b.re, total.re), multiply_add(a.re, b.im, total.im))
    if not COMPLEX:
        return total
    return make(multiply_add(a.im, b.im, total.re), multiply_subtract(a.im, b.re, total.im))


cdef inline plane sum_of_squares(const vec* x, Py_ssize_t step, Py_ssize_t length) noexcept nogil:
    cdef plane even = splat(0), odd = splat(0)
    cdef Py_ssize_t i
    for i in range(length // 2):
        even, odd = plus_square(even, x[2 * i * step]), plus_square(odd, x[(2 * i + 1) * step])
    if length & 1:
        even = plus_square(even, x[(length - 1) * step])
    return even + odd


cdef inline plane rescale(vec* x, Py_ssize_t step, Py_ssize_t length, mask spared) noexcept nogil:
    """Return what undoes it."""
    cdef plane largest = splat(0)
    cdef Py_ssize_t i
    for i in range(length):
        largest = larger(largest, magnitude(x[i * step]))
    cdef plane scale = choose(spared, splat(1), scale_for(largest, 0))
    for i in range(length):
        x[i * step] = scaled(x[i * step], scale)
    return reciprocal_power(scale)


cdef inline Reflector reflector_of(vec head, plane total) noexcept nogil:
    """For a column with this first element and this sum of squares."""
    cdef plane norm = choose(greater(total, splat(0)), square_root(total), splat(1))
    norm = as_plane(as_bits(norm) | (as_bits(head.re) & as_bits(splat(-0.0))))
    cdef vec pivot = make(head.re + norm, head.im)
    cdef Reflector h
    h.tau, h.inverse, h.beta = make(pivot.re / norm, pivot.im / norm), reciprocal(pivot), -norm
    return h


cdef inline vec make_reflector(vec* x, Py_ssize_t step, Py_ssize_t length) noexcept nogil:
    """LAPACK's larfg. Return tau. H^H x is real and 0 below its head, which replaces x[0]; v replaces the rest."""
    if length == 1 and not COMPLEX:
        return constant(0)
    cdef plane total = sum_of_squares(x, step, length), undo = splat(1)
    cdef bits below = as_bits(x[0].im if COMPLEX else splat(0))
    cdef Py_ssize_t i
    cdef mask safe = greater(total, power_bits(EXPONENT_BIAS - SAFE_SQUARES))
    safe &= greater(power_bits(EXPONENT_BIAS + SAFE_SQUARES), total)
    if rarely(not everywhere(safe)):
        undo = rescale(x, step, length, safe)
        total = sum_of_squares(x, step, length)
    cdef Reflector h = reflector_of(x[0], total)
    for i in range(1, length):
        below |= as_bits(x[i * step].re) | as_bits(x[i * step].im)
        x[i * step] = times(x[i * step], h.inverse)
    cdef mask is_done = equal(absolute(as_plane(below)), splat(0))
    x[0] = make(choose(is_done, x[0].re, h.beta) * undo, splat(0))
    return pick(is_done, constant(0), h.tau)


cdef inline void reflect_some(
    int width, const vec* v, Py_ssize_t step, Py_ssize_t length, vec tau, Vectors* c
) noexcept nogil:
    """Do `width` of them, and step past those."""
    cdef vec[DOTS] sums
    cdef vec element
    cdef vec* row
    cdef Py_ssize_t i
    cdef int index
    for index in range(width):
        sums[index] = c.first[index * c.spacing]
    for i in range(1, length):
        element, row = v[i * step], c.first + i * c.step
        for index in range(width):
            sums[index] = plus_inner(sums[index], element, row[index * c.spacing])
    for index in range(width):
        sums[index] = times(sums[index], tau)
        c.first[index * c.spacing] = plus(c.first[index * c.spacing], scaled(sums[index], splat(-1)))
    for i in range(1, length):
        element, row = v[i * step], c.first + i * c.step
        for index in range(width):
            row[index * c.spacing] = minus_product(row[index * c.spacing], element, sums[index])
    c.first += width * c.spacing


cdef inline void reflect(
    const vec* v, Py_ssize_t step, Py_ssize_t length, vec tau, Vectors c, Py_ssize_t count
) noexcept nogil:
    """LAPACK's larf: replace `count` vectors c by H c. For H^H, pass conj(tau). v[0] is not read."""
    cdef Py_ssize_t first
    for first in range(count // DOTS):
        reflect_some(DOTS, v, step, length, tau, &c)
    if count & 2:
        reflect_some(2, v, step, length, tau, &c)
    if count & 1:
        reflect_some(1, v, step, length, tau, &c)


cdef inline void eliminate_column(
    vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, vec* taus, Py_ssize_t k
) noexcept nogil:
    """Step k of LAPACK's geqr2, which takes min(m, n) steps. `a` is row-major."""
    cdef vec* v = a + k * (ld + 1)
    taus[k] = make_reflector(v, ld, m - k)
    reflect(v, ld, m - k, conjugate(taus[k]), vectors(v + 1, 1, ld), n - k - 1)


cdef inline void form_column(vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, vec tau, Py_ssize_t k) noexcept nogil:
    """Step k of LAPACK's org2r, which goes from the last reflector to the first, and makes n columns of Q in place.

    Columns past the last reflector start as those of the identity.
    """
    cdef vec* v = a + k * (ld + 1)
    cdef Py_ssize_t i
    reflect(v, ld, m - k, tau, vectors(v + 1, 1, ld), n - k - 1)
    for i in range(1, m - k):
        v[i * ld] = minus_product(constant(0), v[i * ld], tau)
    v[0] = make(splat(1) - tau.re, splat(0) - tau.im)
    for i in range(k):
        a[i * ld + k] = constant(0)
