# Row swaps with one matrix in each lane. Its pivots are planes of 0-based row numbers, and lie in the extra vecs.

from pyx.drivers.body cimport Interleaved
from pyx.lu.pivots cimport BAD_PIVOTS
from pyx.simd.numbers cimport COMPLEX, constant, pick
from pyx.simd.vector cimport (
    LANES, PLANES, VECTOR_BYTES, choose, equal, greater, lane_numbers, mask, plane, real, splat, store_ints, vec,
)

cdef enum:
    STRIP = 4 - 2 * COMPLEX * (1 - VECTOR_BYTES // 64)  # columns of which two rows fit the registers
    MOST_BLENDED = LANES + 4  # rows. Blending visits them all, so beyond this each lane goes straight to its own


cdef inline plane* pivots_of(Interleaved matrices, Py_ssize_t group) noexcept nogil:
    return <plane*>(matrices.extra + group * matrices.spacing)


cdef inline void locate_rows(Py_ssize_t* offsets, plane distance, Py_ssize_t ld) noexcept nogil:
    """For each lane, the bytes to its row."""
    cdef int[LANES] distances
    cdef int line
    store_ints(distances, distance)
    for line in range(LANES):
        offsets[line] = distances[line] * ld * sizeof(vec)


cdef inline void gather_row(int width, vec* row, const vec* top, const Py_ssize_t* offsets) noexcept nogil:
    """Whole vectors are read, as a processor's own gather would be slower."""
    cdef int line, j
    for j in range(width):
        row[j] = (<vec*>(<char*>top + offsets[0]))[j]
    for line in range(1, LANES):
        for j in range(width):
            row[j] = pick(equal(lane_numbers(), splat(line)), (<vec*>(<char*>top + offsets[line]))[j], row[j])


cdef void swap_lane_by_lane(vec* top, Py_ssize_t ld, Py_ssize_t width, plane distance) noexcept nogil:
    cdef Py_ssize_t[LANES] offsets
    cdef Py_ssize_t j
    cdef int line, component
    cdef vec incoming
    locate_rows(offsets, distance, ld)
    for j in range(width):
        gather_row(1, &incoming, top, offsets)
        for line in range(LANES):
            for component in range(PLANES):
                (<real*>(<char*>top + offsets[line]))[component * LANES + line] = (<real*>top)[component * LANES + line]
        top[0] = incoming
        top += 1


cdef inline void blend_rows_of(int width, vec* top, Py_ssize_t ld, Py_ssize_t height, plane distance) noexcept nogil:
    cdef vec[STRIP] outgoing, incoming
    cdef vec other
    cdef plane row = splat(0)
    cdef mask chosen
    cdef Py_ssize_t i
    cdef int j
    for j in range(width):
        outgoing[j] = top[j]
        incoming[j] = top[j]
    for i in range(1, height):
        row = row + splat(1)
        chosen = equal(row, distance)
        for j in range(width):
            other = top[i * ld + j]
            top[i * ld + j], incoming[j] = pick(chosen, outgoing[j], other), pick(chosen, other, incoming[j])
    for j in range(width):
        top[j] = incoming[j]


cdef inline void swap_lane_rows(
    vec* top, Py_ssize_t ld, Py_ssize_t height, Py_ssize_t width, plane distance
) noexcept nogil:
    """The first of `height` rows, with the one that lies `distance` below it."""
    cdef Py_ssize_t first
    if height > MOST_BLENDED:
        swap_lane_by_lane(top, ld, width, distance)
        return
    for first in range(width // STRIP):
        blend_rows_of(STRIP, top, ld, height, distance)
        top += STRIP
    if width & 2 and STRIP > 2:
        blend_rows_of(2, top, ld, height, distance)
        top += 2
    if width & 1:
        blend_rows_of(1, top, ld, height, distance)


cdef inline void permute_lanes(
    vec* x, Py_ssize_t n, Py_ssize_t width, const plane* pivots, bint backwards
) noexcept nogil:
    cdef Py_ssize_t index, k
    for index in range(n - 1):
        k = n - 2 - index if backwards else index
        swap_lane_rows(x + k * width, width, n - k, width, pivots[k] - splat(k))


cdef inline void fill_permutation(vec* x, Py_ssize_t n, const plane* pivots, vec* rows) noexcept nogil:
    """The identity, with its rows swapped. `rows` is room for a column."""
    cdef Py_ssize_t i, j
    cdef plane column
    for i in range(n):
        rows[i] = constant(i)
    permute_lanes(rows, n, 1, pivots, False)
    for i in range(n):
        column = splat(0)
        for j in range(n):
            x[i * n + j], column = pick(equal(rows[i].re, column), constant(1), constant(0)), column + splat(1)


cdef inline void swap_multipliers(vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots) noexcept nogil:
    """Apply the later swaps to columns of L that have the order of their own step."""
    cdef Py_ssize_t k
    for k in range(1, n - 1):
        swap_lane_rows(a + k * ld, ld, n - k, k, pivots[k] - splat(k))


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
