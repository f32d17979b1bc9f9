# LU and substitution with one matrix in each lane. A matrix is an array of vecs, row-major with `ld` to a row, and a
# pivot is a plane of 0-based row numbers. No lane affects the bits of another.

cdef enum:
    UNROLLED_SIZE = 4
    MOST_GROUPS = 4
    DOTS = 4  # sums that are built side by side, to hide the latency of each
    BLENDS = DOTS - 2 * COMPLEX * (1 - VECTOR_BYTES // 64)  # columns that a swap keeps in registers


cdef struct Vectors:
    # Vectors of vecs, side by side.
    vec* first
    Py_ssize_t spacing, step  # from one vector to the next, and along one


cdef inline Vectors vectors(const vec* first, Py_ssize_t spacing, Py_ssize_t step) noexcept nogil:
    return Vectors(<vec*>first, spacing, step)


cdef inline void subtract_dots_of(
    int width, bint triangle_shared, Vectors* targets, Vectors shared, Vectors* own, Py_ssize_t depth,
    const vec* diagonal,
) noexcept nogil:
    """Do `width` of them, and step past those."""
    cdef vec[DOTS] sums
    cdef vec factor, other
    cdef Py_ssize_t k
    cdef int index
    for index in range(width):
        sums[index] = targets.first[index * targets.spacing]
    for k in range(depth):
        factor = shared.first[k * shared.step]
        for index in range(width):
            other = own.first[index * own.spacing + k * own.step]
            if triangle_shared:
                sums[index] = minus_product(sums[index], factor, other)
            else:
                sums[index] = minus_product(sums[index], other, factor)
    if diagonal != NULL:
        factor = diagonal[0]
        for index in range(width):
            sums[index] = quotient(sums[index], factor)
    for index in range(width):
        targets.first[index * targets.spacing] = sums[index]
    targets.first += width * targets.spacing
    own.first += width * own.spacing


cdef inline void subtract_dots(
    Py_ssize_t count, bint triangle_shared, Vectors targets, Vectors shared, Vectors own, Py_ssize_t depth,
    const vec* diagonal,
) noexcept nogil:
    """From each target subtract the dot product of `shared` with its `own` vector, and divide by any diagonal."""
    cdef Py_ssize_t first
    for first in range(count // DOTS):
        subtract_dots_of(DOTS, triangle_shared, &targets, shared, &own, depth, diagonal)
    if count & 2:
        subtract_dots_of(2, triangle_shared, &targets, shared, &own, depth, diagonal)
    if count & 1:
        subtract_dots_of(1, triangle_shared, &targets, shared, &own, depth, diagonal)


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


cdef struct Lot:
    # Several groups of matrices. A step waits on its pivot search and its division, so the groups take each in turn.
    vec* a
    plane* pivots
    Py_ssize_t groups, spacing  # in vecs, for both arrays


cdef inline void eliminate_lanes(
    Lot lot, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, bint pivoting, bint moderate
) noexcept nogil:
    """Step k in Crout's order, in which each element is finished in a register and written once."""
    cdef Py_ssize_t group, i
    cdef vec* a
    cdef vec* diagonal
    cdef plane* pivot
    cdef Divisor by
    for group in range(lot.groups):
        a, pivot = lot.a + group * lot.spacing, lot.pivots + group * lot.spacing * PLANES + k
        subtract_dots(
            m - k, False, vectors(a + k * ld + k, ld, 0), vectors(a + k, 0, ld), vectors(a + k * ld, ld, 1), k, NULL
        )
        pivot[0] = find_lane_pivot(a + k, ld, k, m) if pivoting else splat(k)
    if k + 1 < m and pivoting:
        for group in range(lot.groups):
            swap_lane_rows(lot.a + group * lot.spacing, ld, m, n, k, lot.pivots[group * lot.spacing * PLANES + k])
    for group in range(lot.groups):
        a = lot.a + group * lot.spacing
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
    Lot lot, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, bint unrolled, bint pivoting, bint moderate, Readahead* ahead
) noexcept nogil:
    """A zero pivot leaves its column as it is, so that a singular matrix has right factors.

    With `moderate`, the caller checks the pivots afterwards.
    """
    cdef Py_ssize_t k
    if not unrolled:
        for k in range(min(m, n)):
            if ahead != NULL:
                read_ahead(ahead)
            eliminate_lanes(lot, ld, m, n, k, pivoting, moderate)
        return
    # Compilers would not unroll a loop this large.
    eliminate_lanes(lot, ld, m, n, 0, pivoting, moderate)
    eliminate_lanes(lot, ld, m, n, 1, pivoting, moderate)
    if n > 2:
        eliminate_lanes(lot, ld, m, n, 2, pivoting, moderate)
    if n > 3:
        eliminate_lanes(lot, ld, m, n, 3, pivoting, moderate)


cdef void factor_lanes_of_any_size(Lot lot, Py_ssize_t ld, const Task* task, Readahead* ahead) noexcept nogil:
    """Out of line, so that its loops have the registers to themselves."""
    factor_lanes(lot, ld, task.m, task.n, False, task.pivot, False, ahead)


cdef inline void substitute_lower(
    const vec* t, Py_ssize_t row, Py_ssize_t col, Py_ssize_t n, bint unit, vec* x, Py_ssize_t ld, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const vec* diagonal = NULL
    for i in range(n):
        if not unit:
            diagonal = t + i * (row + col)
        subtract_dots(
            width, True, vectors(x + i * ld, 1, 0), vectors(t + i * row, 0, col), vectors(x, 1, ld), i, diagonal
        )


cdef inline void substitute_lanes(
    const vec* t, Py_ssize_t row, Py_ssize_t col, Py_ssize_t n, bint upper, bint unit, vec* x, Py_ssize_t width
) noexcept nogil:
    """Solve with a triangle. An upper one is a lower one read from its other end."""
    cdef Py_ssize_t ld = width
    if upper:
        t, x = t + (n - 1) * (row + col), x + (n - 1) * ld
        row, col, ld = -row, -col, -ld
    substitute_lower(t, row, col, n, unit, x, ld, width)


cdef inline void permute_lanes(
    vec* x, Py_ssize_t n, Py_ssize_t width, const plane* pivots, bint backwards
) noexcept nogil:
    cdef Py_ssize_t index, k
    for index in range(n - 1):
        k = n - 2 - index if backwards else index
        swap_lane_rows(x, width, n, width, k, pivots[k])


cdef inline void solve_lanes(
    int source, bint upper, bint unit, const vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots, vec* x,
    Py_ssize_t width,
) noexcept nogil:
    if source == TRIANGLE and upper:
        substitute_lanes(a, ld, 1, n, True, unit, x, width)
    elif source == TRIANGLE:
        substitute_lanes(a, ld, 1, n, False, unit, x, width)
    else:
        permute_lanes(x, n, width, pivots, False)
        substitute_lanes(a, ld, 1, n, False, True, x, width)
        substitute_lanes(a, ld, 1, n, True, False, x, width)


cdef void solve_lanes_of_any_size(
    const Task* task, const vec* a, Py_ssize_t ld, const plane* pivots, vec* x, Py_ssize_t width
) noexcept nogil:
    if width == 1:
        solve_lanes(task.source, task.upper, task.unitriangular, a, ld, task.n, pivots, x, 1)
    else:
        solve_lanes(task.source, task.upper, task.unitriangular, a, ld, task.n, pivots, x, width)


cdef void solve_lanes_transposed(
    const vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots, vec* x, Py_ssize_t width
) noexcept nogil:
    substitute_lanes(a, 1, ld, n, False, False, x, width)
    substitute_lanes(a, 1, ld, n, True, True, x, width)
    permute_lanes(x, n, width, pivots, True)


cdef inline void transpose_vecs(
    vec* target, Py_ssize_t target_ld, const vec* source, Py_ssize_t source_ld, Py_ssize_t m, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(m):
        for j in range(n):
            target[j * target_ld + i] = source[i * source_ld + j]


cdef inline plane first_zero_lanes(const vec* a, Py_ssize_t ld, Py_ssize_t k) noexcept nogil:
    cdef plane info = splat(0)
    cdef Py_ssize_t i
    for i in reversed(range(k)):
        info = choose(is_zero(a[i * ld + i]), splat(i + 1), info)
    return info


cdef inline void spoil(vec* values, Py_ssize_t count, plane info) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        values[index] = pick(equal(info, splat(0)), values[index], not_a_number())


cdef inline bint any_failed(plane info) noexcept nogil:
    return lanes_of(greater(absolute(info), splat(0))) != 0


cdef inline void fill_identity(vec* x, Py_ssize_t n, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(n * width):
        x[index] = constant(0)
    for index in range(width):
        x[(first + index) * width + index] = constant(1)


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


cdef inline Determinant lane_determinant(const vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots) noexcept nogil:
    cdef plane sign = splat(1)
    cdef Py_ssize_t i
    for i in range(n - 1):
        sign = choose(equal(pivots[i], splat(i)), sign, -sign)
    return multiply_diagonal(vec_rows(<vec*>a, ld + 1), n, True, sign)
