# LU with one matrix in each lane. A step swaps and updates the columns to its right in one pass, and any right-hand
# side with them. It may leave those to its left alone, as neither that solve nor a determinant needs L in order.
# Uses: swaps.pxi

from libc.math cimport INFINITY

from pyx.drivers.body cimport MOST_GROUPS, Interleaved
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.simd.numbers cimport (
    COMPLEX, Divisor, all_moderate, magnitude, minus_product, pick, pivot_divisor, reciprocal, scaled, times,
)
from pyx.simd.vector cimport LANES, choose, equal, greater, larger, mask, plane, rarely, smaller, splat, vec

cdef enum:
    SHORT_COLUMN = 8  # a step is built for each height up to here, and serves the end of every larger matrix
    MOST_FUSED = (5 - 2 * COMPLEX) * LANES  # rows. Beyond, a swap of its own costs less than a blend in every row

cdef enum Swap:  # how an update comes by the pivot's row
    BY_BLENDS
    BY_GATHER
    SWAPPED_BEFORE

cdef struct Choice:
    plane distance  # of the pivot below the diagonal
    vec value, inverse
    plane size

cdef struct Step:
    Py_ssize_t height
    plane distance
    const vec* multipliers  # counted from the diagonal
    Py_ssize_t spacing
    const Py_ssize_t* offsets  # for a gather

cdef struct Sizes:
    # Enough to clear most matrices of suspicion.
    plane least  # of the pivots
    plane total  # the largest magnitudes of the rows of U, summed

cdef struct Elimination:
    Interleaved matrices
    Py_ssize_t ld, m, n
    vec* x  # one right-hand side for each group, m apart; or null
    Sizes* sizes  # for each group
    bint pivoting
    bint ordering  # the rows of L are swapped too
    bint moderate  # every pivot is taken to be, and the caller checks that afterwards


cdef vec scale_for_pivot(vec* column, Py_ssize_t ld, Py_ssize_t height, const vec* pivot) noexcept nogil:
    """Return what it remains to multiply by. A zero pivot leaves its column as it is."""
    cdef Divisor by = pivot_divisor(pivot[0])
    cdef Py_ssize_t i
    for i in range(height):
        column[i * ld] = scaled(column[i * ld], by.scale)
    return by.inverse


cdef inline void choose_pivot(
    Choice* choice, const Elimination* e, vec* column, Py_ssize_t ld, Py_ssize_t height
) noexcept nogil:
    """The first of the largest. NaN counts as 0."""
    cdef vec value = column[0]
    cdef plane best = larger(magnitude(value), splat(0)), row = splat(0), distance = row, size
    cdef mask better
    cdef Py_ssize_t i
    if e.pivoting:
        for i in range(1, height):
            size, row = magnitude(column[i * ld]), row + splat(1)
            better = greater(size, best)
            distance, value = choose(better, row, distance), pick(better, column[i * ld], value)
            best = larger(size, best)
    choice.distance, choice.value, choice.size = distance, value, best
    if rarely(not (e.moderate or all_moderate(best))):
        choice.inverse = scale_for_pivot(column, ld, height, &choice.value)
    else:  # the same, sooner
        choice.inverse = reciprocal(value)


cdef inline void divide_column(
    const Choice* choice, vec* column, Py_ssize_t ld, Py_ssize_t height, vec* copy
) noexcept nogil:
    cdef vec outgoing = column[0], inverse = choice.inverse, multiplier
    cdef plane row = splat(0), distance = choice.distance
    cdef Py_ssize_t i
    column[0] = choice.value
    for i in range(1, height):
        row = row + splat(1)
        multiplier = times(pick(equal(row, distance), outgoing, column[i * ld]), inverse)
        column[i * ld] = multiplier
        if copy != NULL:
            copy[i] = multiplier


cdef inline plane update_strip(int width, Swap swap, Step step, vec* top, Py_ssize_t ld, plane peak) noexcept nogil:
    """Return the largest of `peak` and the magnitudes in the pivot's row."""
    cdef vec[STRIP] outgoing, incoming
    cdef vec multiplier, value
    cdef plane row = splat(0)
    cdef Py_ssize_t i
    cdef int j
    for j in range(width):
        outgoing[j] = top[j]
        incoming[j] = top[j]
    if swap == BY_GATHER:
        gather_row(width, incoming, top, step.offsets)
    for i in range(1, step.height if swap == BY_BLENDS else 0):
        row = row + splat(1)
        for j in range(width):
            incoming[j] = pick(equal(row, step.distance), top[i * ld + j], incoming[j])
    row = splat(0)
    for i in range(1, step.height):
        row, multiplier = row + splat(1), step.multipliers[i * step.spacing]
        for j in range(width):
            value = top[i * ld + j]
            if swap != SWAPPED_BEFORE:
                value = pick(equal(row, step.distance), outgoing[j], value)
            top[i * ld + j] = minus_product(value, multiplier, incoming[j])
    for j in range(0 if swap == SWAPPED_BEFORE else width):
        top[j] = incoming[j]
    for j in range(width):
        peak = larger(magnitude(incoming[j]), peak)
    return peak


cdef inline plane update_strips(
    Swap swap, Step step, vec* top, Py_ssize_t ld, Py_ssize_t width, plane peak
) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(width // STRIP):
        peak = update_strip(STRIP, swap, step, top, ld, peak)
        top += STRIP
    if width & 2 and STRIP > 2:
        peak = update_strip(2, swap, step, top, ld, peak)
        top += 2
    return update_strip(1, swap, step, top, ld, peak) if width & 1 else peak


cdef inline Sizes no_sizes() noexcept nogil:
    return Sizes(splat(INFINITY), splat(-0.0))


cdef inline void note_row(Sizes* sizes, plane pivot, plane peak) noexcept nogil:
    sizes.least, sizes.total = smaller(pivot, sizes.least), sizes.total + peak


cdef inline vec* diagonal_of(const Elimination* e, Py_ssize_t group, Py_ssize_t k) noexcept nogil:
    return e.matrices.a + group * e.matrices.spacing + k * (e.ld + 1)


cdef inline void choose_pivots(Choice* choices, const Elimination* e, Py_ssize_t k, Py_ssize_t height) noexcept nogil:
    cdef Py_ssize_t group
    for group in range(e.matrices.groups):
        choose_pivot(choices + group, e, diagonal_of(e, group, k), e.ld, height)
        pivots_of(e.matrices, group)[k] = choices[group].distance + splat(k)


cdef inline void update_short(
    int height, const Elimination* e, const Choice* choice, Py_ssize_t group, Py_ssize_t k
) noexcept nogil:
    """The multipliers stay in registers."""
    cdef vec[SHORT_COLUMN] multipliers
    cdef vec* column = diagonal_of(e, group, k)
    cdef Step step = Step(height, choice.distance, &multipliers[0], 1, NULL)
    cdef plane peak = choice.size
    cdef Py_ssize_t j
    divide_column(choice, column, e.ld, height, multipliers)
    for j in range(1, e.n - k):
        peak = update_strip(1, BY_BLENDS, step, column + j, e.ld, peak)
    note_row(e.sizes + group, choice.size, peak)
    if e.x != NULL:
        update_strip(1, BY_BLENDS, step, e.x + group * e.m + k, 1, peak)
    for j in range(k if e.ordering else 0):
        blend_rows_of(1, column - k + j, e.ld, height, step.distance)


cdef inline void eliminate_short(int height, const Elimination* e, Py_ssize_t k) noexcept nogil:
    cdef Choice[MOST_GROUPS] choices
    cdef Py_ssize_t group
    choose_pivots(choices, e, k, height)
    for group in range(e.matrices.groups):
        update_short(height, e, choices + group, group, k)


cdef void eliminate_tall(const Elimination* given, Py_ssize_t k) noexcept nogil:
    cdef Elimination e = given[0]
    cdef Choice[MOST_GROUPS] choices
    cdef Py_ssize_t[LANES] offsets
    cdef Py_ssize_t height = e.m - k, group
    cdef vec* column
    cdef Step step
    cdef plane peak
    choose_pivots(choices, &e, k, height)
    for group in range(e.matrices.groups):
        column = diagonal_of(&e, group, k)
        step = Step(height, choices[group].distance, column, e.ld, &offsets[0])
        if e.ordering:
            swap_lane_rows(column - k, e.ld, height, k, step.distance)
        if height > MOST_FUSED:
            swap_lane_by_lane(column + 1, e.ld, e.n - k - 1, step.distance)
        else:
            locate_rows(offsets, step.distance, e.ld)
        divide_column(choices + group, column, e.ld, height, NULL)
        if height > MOST_FUSED:
            peak = update_strips(SWAPPED_BEFORE, step, column + 1, e.ld, e.n - k - 1, choices[group].size)
        else:
            peak = update_strips(BY_GATHER, step, column + 1, e.ld, e.n - k - 1, choices[group].size)
        note_row(e.sizes + group, choices[group].size, peak)
        if e.x != NULL:
            update_strip(1, BY_BLENDS, step, e.x + group * e.m + k, 1, peak)


cdef inline void eliminate_last(const Elimination* e) noexcept nogil:
    cdef Py_ssize_t group
    cdef plane size
    for group in range(e.matrices.groups):
        pivots_of(e.matrices, group)[e.m - 1] = splat(e.m - 1)
        size = larger(magnitude(diagonal_of(e, group, e.m - 1)[0]), splat(0))
        note_row(e.sizes + group, size, size)


cdef void eliminate_step(const Elimination* given, Py_ssize_t k) noexcept nogil:
    cdef Elimination e = given[0]  # which no store can then change
    cdef Py_ssize_t height = e.m - k
    e.moderate = False
    if height == 1:
        eliminate_last(&e)
    elif height == 2:
        eliminate_short(2, &e, k)
    elif height == 3:
        eliminate_short(3, &e, k)
    elif height == 4:
        eliminate_short(4, &e, k)
    elif height == 5:
        eliminate_short(5, &e, k)
    elif height == 6:
        eliminate_short(6, &e, k)
    elif height == 7:
        eliminate_short(7, &e, k)
    elif height == 8:
        eliminate_short(8, &e, k)
    else:
        eliminate_tall(given, k)


cdef void eliminate(const Elimination* e, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(e.matrices.groups):
        e.sizes[k] = no_sizes()
    for k in range(min(e.m, e.n)):
        if ahead != NULL:
            read_ahead(ahead)
        eliminate_step(e, k)


cdef inline void eliminate_in_registers(int height, const Elimination* e) noexcept nogil:
    """For one or two groups of a constant size. Spelt out, as compilers would not unroll loops this large."""
    cdef Choice[2] choices
    cdef Py_ssize_t k = e.m - height
    if k < 0:
        return
    choose_pivots(choices, e, k, height)
    update_short(height, e, choices, 0, k)
    if e.matrices.groups > 1:
        update_short(height, e, choices + 1, 1, k)
