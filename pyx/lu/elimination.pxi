# LU with one matrix in each lane. Its pivots are planes of 0-based row numbers, and lie in the extra vecs.

from pyx.drivers.body cimport Interleaved
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.lu.pivots cimport BAD_PIVOTS
from pyx.simd.lanes cimport DOTS, UNROLLED_SIZE, subtract_dots, vectors
from pyx.simd.numbers cimport (
    COMPLEX, Divisor, all_moderate, magnitude, masked, pick, pivot_divisor, reciprocal, scaled, times, toggled,
)
from pyx.simd.vector cimport (
    LANES, PLANES, VECTOR_BYTES, choose, equal, greater, is_constant, larger, mask, plane, rarely, real, splat,
    store_ints, vec,
)

cdef enum:
    BLENDS = DOTS - 2 * COMPLEX * (1 - VECTOR_BYTES // 64)  # columns that a swap keeps in registers


cdef inline plane* pivots_of(Interleaved matrices, Py_ssize_t group) noexcept nogil:
    return <plane*>(matrices.extra + group * matrices.spacing)


cdef inline void blend_rows_of(
    int width, bint in_registers, vec* top, Py_ssize_t ld, Py_ssize_t below, plane row, plane pivot
) noexcept nogil:
    cdef vec[DOTS] outgoing, incoming
    cdef vec other, change
    cdef mask chosen
    cdef Py_ssize_t i
    cdef int j
    for j in range(width):
        outgoing[j] = top[j]
        incoming[j] = top[j]
    for i in range(1, below + 1):
        row = row + splat(1)
        chosen = equal(row, pivot)
        for j in range(width):
            other = top[i * ld + j]
            if VECTOR_BYTES == 64 or in_registers:
                top[i * ld + j] = pick(chosen, outgoing[j], other)
                incoming[j] = pick(chosen, other, incoming[j])
            else:  # slower to finish, but blends would compete with the arithmetic for its units
                change = masked(chosen, toggled(outgoing[j], other))
                top[i * ld + j], incoming[j] = toggled(other, change), toggled(incoming[j], change)
    for j in range(width):
        top[j] = incoming[j]


cdef void swap_lane_by_lane(vec* top, Py_ssize_t ld, Py_ssize_t width, plane distance) noexcept nogil:
    cdef int[LANES] distances
    cdef Py_ssize_t[LANES] lower
    cdef real* upper = <real*>top
    cdef Py_ssize_t line, j
    store_ints(distances, distance)
    for line in range(LANES):
        lower[line] = line + distances[line] * ld * PLANES * LANES
    for j in range(width * PLANES):
        for line in range(LANES):
            upper[line], upper[lower[line]] = upper[lower[line]], upper[line]
        upper += LANES


cdef inline void swap_lane_rows(
    vec* a, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t width, Py_ssize_t k, plane pivot
) noexcept nogil:
    """Blending visits every row below, so with more rows than lanes it is cheaper to move single numbers."""
    cdef vec* top = a + k * ld
    cdef Py_ssize_t below = m - k - 1, first
    cdef bint in_registers = is_constant(m) and m <= UNROLLED_SIZE
    if below > max(<Py_ssize_t>LANES, 4) + 2:
        swap_lane_by_lane(top, ld, width, pivot - splat(k))
        return
    for first in range(width // BLENDS):
        blend_rows_of(BLENDS, in_registers, top, ld, below, splat(k), pivot)
        top += BLENDS
    if width & 2 and BLENDS > 2:
        blend_rows_of(2, in_registers, top, ld, below, splat(k), pivot)
        top += 2
    if width & 1:
        blend_rows_of(1, in_registers, top, ld, below, splat(k), pivot)


cdef inline plane find_lane_pivot(const vec* column, Py_ssize_t ld, Py_ssize_t k, Py_ssize_t m) noexcept nogil:
    """The first of the largest. NaN counts as 0."""
    cdef plane best = larger(magnitude(column[k * ld]), splat(0)), row = splat(k), pivot = row, size
    cdef Py_ssize_t i
    for i in range(k + 1, m):
        size, row = magnitude(column[i * ld]), row + splat(1)
        pivot = choose(greater(size, best), row, pivot)
        best = larger(size, best)
    return pivot


cdef inline void eliminate_lanes(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, bint pivoting, bint moderate
) noexcept nogil:
    """Step k in Crout's order, in which each element is finished in a register and written once."""
    cdef Py_ssize_t group, i
    cdef vec* a
    cdef vec* diagonal
    cdef plane* pivot
    cdef Divisor by
    for group in range(matrices.groups):
        a, pivot = matrices.a + group * matrices.spacing, pivots_of(matrices, group) + k
        subtract_dots(
            m - k, False, vectors(a + k * ld + k, ld, 0), vectors(a + k, 0, ld), vectors(a + k * ld, ld, 1), k, NULL
        )
        pivot[0] = find_lane_pivot(a + k, ld, k, m) if pivoting else splat(k)
    if k + 1 < m and pivoting:
        for group in range(matrices.groups):
            swap_lane_rows(matrices.a + group * matrices.spacing, ld, m, n, k, pivots_of(matrices, group)[k])
    for group in range(matrices.groups):
        a = matrices.a + group * matrices.spacing
        diagonal = a + k * ld + k
        if k + 1 < m:
            if rarely(not (moderate or all_moderate(magnitude(diagonal[0])))):
                by = pivot_divisor(diagonal[0])
                for i in range(1, m - k):
                    diagonal[i * ld] = scaled(diagonal[i * ld], by.scale)
            else:  # the same, sooner
                by.inverse = reciprocal(diagonal[0])
            for i in range(1, m - k):
                diagonal[i * ld] = times(diagonal[i * ld], by.inverse)
        subtract_dots(
            n - k - 1, True, vectors(diagonal + 1, 1, 0), vectors(a + k * ld, 0, 1), vectors(a + k + 1, 1, ld), k, NULL
        )


cdef inline void factor_lanes(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, bint unrolled, bint pivoting, bint moderate,
    Readahead* ahead,
) noexcept nogil:
    """A zero pivot leaves its column as it is, so that a singular matrix has right factors.

    With `moderate`, the caller checks the pivots afterwards.
    """
    cdef Py_ssize_t k
    if not unrolled:
        for k in range(min(m, n)):
            if ahead != NULL:
                read_ahead(ahead)
            eliminate_lanes(matrices, ld, m, n, k, pivoting, moderate)
        return
    # Compilers would not unroll a loop this large.
    eliminate_lanes(matrices, ld, m, n, 0, pivoting, moderate)
    eliminate_lanes(matrices, ld, m, n, 1, pivoting, moderate)
    if n > 2:
        eliminate_lanes(matrices, ld, m, n, 2, pivoting, moderate)
    if n > 3:
        eliminate_lanes(matrices, ld, m, n, 3, pivoting, moderate)


cdef inline void permute_lanes(
    vec* x, Py_ssize_t n, Py_ssize_t width, const plane* pivots, bint backwards
) noexcept nogil:
    cdef Py_ssize_t index, k
    for index in range(n - 1):
        k = n - 2 - index if backwards else index
        swap_lane_rows(x, width, n, width, k, pivots[k])


cdef inline plane accept_pivots(plane* pivots, Py_ssize_t m, Py_ssize_t k, plane info) noexcept nogil:
    """Count them from 0. One that is out of range is replaced by no swap, and marked in the info."""
    cdef Py_ssize_t i
    cdef mask bad
    for i in range(k):
        bad = greater(splat(i + 1), pivots[i]) | greater(pivots[i], splat(m))
        pivots[i], info = choose(bad, splat(i), pivots[i] - splat(1)), choose(bad, splat(BAD_PIVOTS), info)
    return info


cdef inline void count_from_one(plane* pivots, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k):
        pivots[i] = pivots[i] + splat(1)
