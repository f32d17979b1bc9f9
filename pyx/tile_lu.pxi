# LU of one matrix in a row-major work array. Columns are halved down to a panel one vector wide, which is transposed
# and factored by columns; all the rest is register tiles. Rows are padded with zeros to a whole number of vectors.

cdef enum:
    BLOCK = 96  # columns that are factored before the rest is updated
    UPDATE_WIDTH = 48  # columns that one thread of a crew updates at a time

cdef struct Factoring:
    View a
    Py_ssize_t m, n
    int* pivots  # 0-based
    vec* panel
    bint pivoting
    Py_ssize_t block  # the first column of the block whose update is under way
    Py_ssize_t update_width
    Readahead ahead


cdef inline vec spread_vec(vec a, Py_ssize_t index) noexcept nogil:
    return make(spread(a.re, index), spread(a.im, index))


cdef inline Py_ssize_t find_pivot(const vec* column, Py_ssize_t vecs, Py_ssize_t k) noexcept nogil:
    """The first of the largest from row k on, which lies in the first vec."""
    cdef plane rows = lane_numbers(), where = rows, size
    cdef plane best = larger(choose(greater(splat(k), rows), splat(-1), magnitude(column[0])), splat(-1))
    cdef Py_ssize_t index
    for index in range(1, vecs):
        size, rows = magnitude(column[index]), rows + splat(LANES)
        where = choose(greater(size, best), rows, where)
        best = larger(size, best)
    where = choose(equal(best, largest_lane(best)), -where, splat(-INFINITY))
    return <Py_ssize_t>(-lane(largest_lane(where), 0))


cdef inline void swap_in_panel(vec* panel, Py_ssize_t vecs, Py_ssize_t width, Py_ssize_t k, Py_ssize_t pivot) noexcept nogil:
    """By whole vectors: the loads that follow would stall on a narrower store."""
    cdef Py_ssize_t home = <size_t>pivot // LANES, place = <size_t>pivot % LANES, j
    cdef mask at_top = equal(lane_numbers(), splat(k)), at_pivot = equal(lane_numbers(), splat(place))
    cdef vec top, lower
    cdef vec* column
    for j in range(width):
        column = panel + j * vecs
        top, lower = column[0], column[home]
        column[home] = pick(at_pivot, spread_vec(top, k), lower)
        column[0] = pick(at_top, spread_vec(lower, place), column[0])


cdef void factor_panel(Factoring* lu, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t height = lu.m - first, width = min(lu.n - first, <Py_ssize_t>LANES)
    cdef Py_ssize_t vecs = padded(height) // LANES, index, k, j, pivot
    cdef vec* panel = lu.panel
    cdef vec* multipliers
    cdef vec* column
    cdef vec above
    cdef Divisor by
    cdef mask below
    cdef Lines rows
    aim_evenly(&rows, NULL, lu.a.row, LANES)
    for index in range(vecs):
        move_work_block(False, &rows, part(lu.a, first + index * LANES, first), vec_rows(panel + index, vecs))
    for k in range(min(height, width)):
        multipliers, pivot = panel + k * vecs, k
        if lu.pivoting:
            pivot = max(k, min(find_pivot(multipliers, vecs, k), height - 1))  # whatever NaN did to the search
        lu.pivots[first + k] = first + pivot
        above = broadcast(<char*>(multipliers + <size_t>pivot // LANES) + <size_t>pivot % LANES * REAL_BYTES, VECTOR_BYTES)
        by = pivot_divisor(above, is_zero(above))
        swap_in_panel(panel, vecs, width, k, pivot)
        read_ahead(&lu.ahead)
        below = greater(lane_numbers(), splat(k))
        multipliers[0] = pick(below, divided(multipliers[0], by), multipliers[0])
        for index in range(1, vecs):
            multipliers[index] = divided(multipliers[index], by)
        for j in range(k + 1, width):
            column = panel + j * vecs
            above = spread_vec(column[0], k)
            column[0] = pick(below, minus_product(column[0], multipliers[0], above), column[0])
            for index in range(1, vecs):
                column[index] = minus_product(column[index], multipliers[index], above)


cdef void store_panel(Factoring* lu, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t vecs = padded(lu.m - first) // LANES, index
    cdef Lines rows
    aim_evenly(&rows, NULL, lu.a.row, LANES)
    for index in range(vecs):
        move_work_block(True, &rows, part(lu.a, first + index * LANES, first), vec_rows(lu.panel + index, vecs))


cdef void update_columns(Factoring* lu, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t column, Py_ssize_t width) noexcept nogil:
    """Apply the eliminations of columns first..stop to later columns, whose rows are swapped already."""
    cdef View a = lu.a
    stop = min(stop, lu.m)
    solve_tiles(part(a, first, first), stop - first, False, True, part(a, first, column), width)
    subtract_product(part(a, stop, column), part(a, stop, first), part(a, first, column), lu.m - stop, width, stop - first)


cdef void factor_columns(Factoring* lu, Py_ssize_t block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Rows are swapped within the block alone."""
    cdef Py_ssize_t middle = first + padded(stop - first) // LANES // 2 * LANES
    if first >= lu.m:
        return
    if stop - first <= LANES:
        factor_panel(lu, first)
        if lu.pivoting and lu.n - block > LANES:
            swap_rows(part(lu.a, 0, block), min(lu.n - block, <Py_ssize_t>BLOCK), lu.pivots, first, min(stop, lu.m), False)
        store_panel(lu, first)
        return
    factor_columns(lu, block, first, middle)
    update_columns(lu, first, middle, middle, stop - middle)
    factor_columns(lu, block, middle, stop)


cdef void update_part(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Item 0 is the next block, which it also factors while the others update what lies beyond, and then swap behind."""
    cdef Factoring* lu = <Factoring*>context
    cdef Py_ssize_t stop = min(lu.block + BLOCK, lu.m, lu.n), following = lu.block + BLOCK
    cdef Py_ssize_t column = following, width = BLOCK
    if item >= parts_ahead(lu):
        column = (item - parts_ahead(lu)) * lu.update_width
        swap_rows(part(lu.a, 0, column), min(lu.update_width, lu.block - column), lu.pivots, lu.block, stop, False)
        return
    if item:
        column, width = following + BLOCK + (item - 1) * lu.update_width, lu.update_width
    width = min(width, lu.n - column)
    swap_rows(part(lu.a, 0, column), width, lu.pivots, lu.block, stop, False)
    update_columns(lu, lu.block, stop, column, width)
    if item == 0:
        factor_columns(lu, column, column, column + width)


cdef inline Py_ssize_t parts_ahead(const Factoring* lu) noexcept nogil:
    cdef Py_ssize_t columns = lu.n - lu.block - BLOCK
    return (columns > 0) + pieces(max(columns - BLOCK, 0), lu.update_width)


cdef void factor_tiles(Factoring* lu, Crew* crew) noexcept nogil:
    cdef Py_ssize_t block
    memset(part(lu.a, lu.m, 0).data, 0, (padded(lu.m) - lu.m) * lu.a.row)
    lu.update_width = 4 * UPDATE_WIDTH
    if crew != NULL:
        lu.update_width = UPDATE_WIDTH * max(1, min(4, lu.n // (4 * UPDATE_WIDTH * crew.threads)))
    factor_columns(lu, 0, 0, min(lu.n, <Py_ssize_t>BLOCK))
    for block from 0 <= block < min(lu.m, lu.n) by BLOCK:
        lu.block = block
        if lu.n > BLOCK:
            share(crew, update_part, lu, parts_ahead(lu) + pieces(block, lu.update_width))
