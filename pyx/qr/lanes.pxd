# QR with one matrix in each lane, row-major, with the reflectors below the diagonal.
#
# Reflectors are applied in pairs, which halves the loads and stores that bound one alone.

from pyx.drivers.body cimport Interleaved
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.qr.householder cimport eliminate_column, form_column, plus_inner, reflect
from pyx.qr.scaling cimport scale_lanes
from pyx.simd.lanes cimport DOTS, vectors
from pyx.simd.numbers cimport conjugate, constant, minus_product, plus, scaled, times
from pyx.simd.vector cimport PLANES, splat, vec

cdef enum:
    PAIR_WIDTH = DOTS // PLANES  # the columns whose two sums fit the registers

cdef struct Pair:
    # Two neighbouring reflectors. The second starts a row below the first, which starts at `v`.
    const vec* v
    Py_ssize_t ld, length
    bint adjoint
    vec taus[2]
    vec overlap  # the inner product of the one that acts last with the other


cdef inline void reflect_twice(int width, const Pair* pair, vec* c, Py_ssize_t step) noexcept nogil:
    cdef vec[DOTS] first, second
    cdef const vec* v = pair.v + pair.ld
    cdef Py_ssize_t ld = pair.ld, length = pair.length, i
    cdef vec left, right
    cdef vec* row
    cdef int j
    for j in range(width):
        first[j], second[j] = plus_inner(c[j], v[0], c[step + j]), c[step + j]
    for i in range(2, length):
        left, right, row = v[(i - 1) * ld], v[(i - 1) * ld + 1], c + i * step
        for j in range(width):
            first[j], second[j] = plus_inner(first[j], left, row[j]), plus_inner(second[j], right, row[j])
    for j in range(width):
        if pair.adjoint:
            first[j] = times(first[j], pair.taus[0])
            second[j] = times(minus_product(second[j], pair.overlap, first[j]), pair.taus[1])
        else:
            second[j] = times(second[j], pair.taus[1])
            first[j] = times(minus_product(first[j], pair.overlap, second[j]), pair.taus[0])
        c[j] = plus(c[j], scaled(first[j], splat(-1)))
        c[step + j] = plus(minus_product(c[step + j], v[0], first[j]), scaled(second[j], splat(-1)))
    for i in range(2, length):
        left, right, row = v[(i - 1) * ld], v[(i - 1) * ld + 1], c + i * step
        for j in range(width):
            row[j] = minus_product(minus_product(row[j], left, first[j]), right, second[j])


cdef inline void reflect_by_pair(
    const vec* v, Py_ssize_t ld, Py_ssize_t length, const vec* taus, bint adjoint, vec* c, Py_ssize_t step,
    Py_ssize_t count,
) noexcept nogil:
    """Multiply `count` neighbouring columns by the product of two reflectors, or by its adjoint."""
    cdef Pair pair
    cdef vec even = v[ld], odd = constant(0)
    cdef Py_ssize_t i
    if count <= 0:
        return
    for i from 2 <= i < length - 1 by 2:
        even = plus_inner(even, v[i * ld + 1], v[i * ld])
        odd = plus_inner(odd, v[(i + 1) * ld + 1], v[(i + 1) * ld])
    if length & 1:
        even = plus_inner(even, v[(length - 1) * ld + 1], v[(length - 1) * ld])
    pair.v, pair.ld, pair.length, pair.adjoint = v, ld, length, adjoint
    pair.overlap = plus(even, odd) if adjoint else conjugate(plus(even, odd))
    for i in range(2):
        pair.taus[i] = conjugate(taus[i]) if adjoint else taus[i]
    for i in range(count // PAIR_WIDTH):
        reflect_twice(PAIR_WIDTH, &pair, c + i * PAIR_WIDTH, step)
    if PAIR_WIDTH > 2 and count & 2:
        reflect_twice(2, &pair, c + (count & ~3), step)
    if count & 1:
        reflect_twice(1, &pair, c + count - 1, step)


cdef inline Py_ssize_t pair_end(Py_ssize_t k, Py_ssize_t reflectors, Py_ssize_t n) noexcept nogil:
    """The columns that reflector k acts on alone: those of its pair, or all if it has no partner."""
    return n if k | 1 == reflectors else (k | 1) + 1


cdef inline void factor_lanes(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, int reach, Readahead* ahead
) noexcept nogil:
    """A group's extra vecs get the taus, and then the factor that undoes its scaling."""
    cdef Py_ssize_t steps = min(m, n), end = matrices.groups * matrices.spacing, group, k
    cdef vec* v
    for group from 0 <= group < end by matrices.spacing:
        matrices.extra[group + steps].re = scale_lanes(matrices.a + group, ld, m, n, reach)
    for k in range(steps):
        if ahead != NULL:
            read_ahead(ahead)
        for group from 0 <= group < end by matrices.spacing:
            eliminate_column(matrices.a + group, ld, m, pair_end(k, steps, n), matrices.extra + group, k)
            if k & 1:
                v = matrices.a + group + (k - 1) * (ld + 1)
                reflect_by_pair(v, ld, m - k + 1, matrices.extra + group + k - 1, True, v + 2, ld, n - k - 1)


cdef inline void form_q(
    vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, Py_ssize_t reflectors, const vec* taus
) noexcept nogil:
    """Replace the reflectors by n columns of Q. Those past the last reflector start as the identity's."""
    cdef Py_ssize_t k
    cdef vec* v
    for k in reversed(range(reflectors)):
        if k & 1:
            v = a + (k - 1) * (ld + 1)
            reflect_by_pair(v, ld, m - k + 1, taus + k - 1, False, v + 2, ld, n - k - 1)
        form_column(a, ld, m, pair_end(k, reflectors, n), taus[k], k)


cdef inline void apply_q(
    bint adjoint, const vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t reflectors, const vec* taus, vec* c,
    Py_ssize_t width,
) noexcept nogil:
    """c = Q c or Q^H c."""
    cdef Py_ssize_t pairs = (reflectors + 1) // 2, step, k
    for step in range(pairs):
        k = 2 * (step if adjoint else pairs - 1 - step)
        if k + 1 < reflectors:
            reflect_by_pair(a + k * (ld + 1), ld, m - k, taus + k, adjoint, c + k * width, width, width)
        else:
            reflect(
                a + k * (ld + 1), ld, m - k, conjugate(taus[k]) if adjoint else taus[k],
                vectors(c + k * width, 1, width), width,
            )
