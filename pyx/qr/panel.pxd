# Householder QR of a panel that is one vector wide. A row is one vec, so a single sweep applies a reflector to all
# columns, and finds the next column's norm and its inner products with the others.

from pyx.qr.householder cimport Reflector, plus_inner, plus_square, reflector_of
from pyx.qr.scaling cimport scale_for
from pyx.simd.lanes cimport DOTS
from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, conjugate, constant, is_zero, magnitude, make, minus_product, pick, plus,
    power_bits, reciprocal_power, scaled, spread_vec, times, within,
)
from pyx.simd.vector cimport (
    choose, equal, greater, lane, lane_numbers, lanes_of, larger, mask, plane, splat, spread, vec,
)
from pyx.simd.views cimport View, element, entry, part, store_vec, vec_rows

cdef enum:
    SUM_ROWS = 256  # that are added up first, so that rounding errors grow slowly


cdef inline vec sweep(vec* x, Py_ssize_t rows, Py_ssize_t k, vec w, Py_ssize_t following) noexcept nogil:
    """Subtract column k times w, and return the inner products with column `following`. Zero rows lie beyond."""
    cdef vec[DOTS] sums
    cdef vec total = constant(0), row
    cdef Py_ssize_t first, i
    cdef int j
    for first from 0 <= first < rows by SUM_ROWS:
        for j in range(DOTS):
            sums[j] = constant(0)
        for i from first <= i < min(first + SUM_ROWS, rows) by DOTS:
            for j in range(DOTS):
                row = x[i + j] = minus_product(x[i + j], element(vec_rows(x, 1), i + j, k), w)
                sums[j] = plus_inner(sums[j], spread_vec(row, following), row)
        total = plus(total, plus(plus(sums[0], sums[1]), plus(sums[2], sums[3])))
    return total


cdef inline plane normalise(vec* x, Py_ssize_t rows, Py_ssize_t k) noexcept nogil:
    """Scale each column from k on by a power of two, which changes no reflector. Return what undoes it."""
    cdef plane largest = splat(0)
    cdef Py_ssize_t i
    for i in range(rows):
        largest = larger(largest, magnitude(x[i]))
    cdef plane scale = choose(within(k) | equal(largest, splat(0)), splat(1), scale_for(largest, 0))
    for i in range(rows):
        x[i] = scaled(x[i], scale)
    return reciprocal_power(scale)


cdef inline bint is_reduced(const vec* x, Py_ssize_t rows, Py_ssize_t k) noexcept nogil:
    """Whether column k is real at its head and 0 below it, so that LAPACK would leave it as it is."""
    cdef Py_ssize_t i
    for i in range(1, rows):
        if not lanes_of(is_zero(x[i])) >> k & 1:
            return False
    return not COMPLEX or lane(x[0].im, k) == 0


cdef inline vec factor_panel(View a, Py_ssize_t rows, Py_ssize_t count, vec* x) noexcept nogil:
    """Make `count` reflectors in place, and return their taus. `x` is room for `rows + DOTS` vecs."""
    cdef vec taus = constant(0), inverses = constant(0), dots = constant(0), head, w
    cdef plane undo = splat(1), total
    cdef Reflector h
    cdef mask here
    cdef Py_ssize_t i, k
    for i in range(rows + DOTS):
        x[i] = entry(a, i, 0, True) if i < rows else constant(0)
    for k in range(count):
        total = spread(plus_square(dots.re, x[k]), k)
        if k == 0 or not lanes_of(greater(total, power_bits(EXPONENT_BIAS - FRACTION_BITS))):
            undo = undo * normalise(x + k, rows - k, k)
            dots = sweep(x + k + 1, rows - k - 1, k, constant(0), k)
        head, here = spread_vec(x[k], k), equal(lane_numbers(), splat(k))
        h = reflector_of(head, plus_square(spread(dots.re, k), head))
        if is_reduced(x + k, rows - k, k):
            h.tau, h.beta = constant(0), head.re
        taus, inverses = pick(here, h.tau, taus), pick(here, h.inverse, inverses)
        w = pick(within(k + 1), constant(0), times(plus_inner(x[k], h.inverse, dots), conjugate(h.tau)))
        head = scaled(pick(here, make(h.beta, splat(0)), plus(x[k], scaled(w, splat(-1)))), undo)
        store_vec(part(a, k, 0).data, a.imag, pick(within(k), times(x[k], inverses), head))
        if k + 1 < count:
            w = times(w, h.inverse)
            x[k + 1] = minus_product(x[k + 1], spread_vec(x[k + 1], k), w)
            dots = sweep(x + k + 2, rows - k - 2, k, w, k + 1)
    for i in range(count, rows):
        store_vec(part(a, i, 0).data, a.imag, times(x[i], inverses))
    return taus
