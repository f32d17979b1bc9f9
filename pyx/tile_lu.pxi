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
    Readahead* ahead


cdef struct Search:
    # For each lane, the largest magnitude so far and the row that first had it.
    plane best, where


cdef inline vec spread_vec(vec a, Py_ssize_t index) noexcept nogil:
    return make(spread(a.re, index), spread(a.im, index))


cdef inline Search start_search(vec top, Py_ssize_t k) noexcept nogil:
    """Rows above k are out of the running, and so is NaN."""
    cdef Search search
    search.where = lane_numbers()
    search.best = choose(greater(splat(k), lane_numbers()), splat(-1), larger(magnitude(top), splat(-1)))
    return search


cdef inline void continue_search(Search* search, vec values, plane rows) noexcept nogil:
    search.where = choose(greater(magnitude(values), search.best), rows, search.where)
    search.best = larger(magnitude(values), search.best)


cdef inline Py_ssize_t finish_search(Search search) noexcept nogil:
    cdef mask largest = equal(search.best, largest_lane(search.best))
    cdef unsigned lanes = lanes_of(largest)
    cdef int[LANES] rows
    if lanes & (lanes - 1):  # a tie, which the first row wins
        return <Py_ssize_t>(-lane(largest_lane(choose(largest, -search.where, splat(-INFINITY))), 0))
    store_ints(rows, search.where)
    return rows[lowest_bit(lanes)]


cdef inline void swap_in_panel(
    vec* panel, Py_ssize_t vecs, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t k, size_t pivot
) noexcept nogil:
    """By whole vectors: the loads that follow would stall on a narrower store."""
    cdef Py_ssize_t home = pivot // LANES, place = pivot % LANES, j
    cdef mask at_top = equal(lane_numbers(), splat(k)), at_pivot = equal(lane_numbers(), splat(place))
    cdef mask at_top_of_home = equal(lane_numbers(), splat(k - home * LANES))
    cdef vec top, lower, incoming
    cdef vec* column
    for j in range(first, stop):
        column = panel + j * vecs
        top, lower = column[0], column[home]
        incoming = spread_vec(lower, place)
        column[0] = pick(at_top, incoming, top)
        column[home] = pick(at_pivot, spread_vec(top, k), pick(at_top_of_home, incoming, lower))


cdef inline Search eliminate_first(
    vec* multipliers, vec* column, Py_ssize_t vecs, Py_ssize_t k, Divisor by
) noexcept nogil:
    """Divide by the pivot, update the next column and search it in one pass: each step waits for this chain."""
    cdef mask below = greater(lane_numbers(), splat(k))
    cdef plane rows = lane_numbers()
    cdef vec above = spread_vec(column[0], k), multiplier = divided(multipliers[0], by)
    cdef vec value = minus_product(column[0], multiplier, above)
    cdef Search search = start_search(value, k + 1)
    cdef Py_ssize_t index
    multipliers[0], column[0] = pick(below, multiplier, multipliers[0]), pick(below, value, column[0])
    for index in range(1, vecs):
        multiplier, rows = divided(multipliers[index], by), rows + splat(LANES)
        value = minus_product(column[index], multiplier, above)
        multipliers[index], column[index] = multiplier, value
        continue_search(&search, value, rows)
    return search


cdef inline void eliminate_rest(vec* multipliers, Py_ssize_t vecs, Py_ssize_t k, Py_ssize_t columns) noexcept nogil:
    cdef mask below = greater(lane_numbers(), splat(k))
    cdef vec* column
    cdef vec above
    cdef Py_ssize_t index, j
    for j in range(2, columns):
        column = multipliers + j * vecs
        above = spread_vec(column[0], k)
        column[0] = pick(below, minus_product(column[0], multipliers[0], above), column[0])
        for index in range(1, vecs):
            column[index] = minus_product(column[index], multipliers[index], above)


cdef void factor_panel(Factoring* lu, Py_ssize_t first) noexcept nogil:
    """The panel has room for one more column, which takes the last step's update."""
    cdef Py_ssize_t height = lu.m - first, width = min(lu.n - first, <Py_ssize_t>LANES)
    cdef Py_ssize_t vecs = padded(height) // LANES, index, k, pivot
    cdef vec* panel = lu.panel
    cdef vec* multipliers
    cdef vec value
    cdef Divisor by
    cdef Lines rows
    cdef Search search
    aim_evenly(&rows, NULL, lu.a.row, LANES)
    for index in range(vecs):
        move_work_block(False, &rows, part(lu.a, first + index * LANES, first), vec_rows(panel + index, vecs))
        panel[LANES * vecs + index] = constant(0)
    search = start_search(panel[0], 0)
    for index in range(1, vecs):
        continue_search(&search, panel[index], lane_numbers() + splat(index * LANES))
    for k in range(min(height, width)):
        multipliers, pivot = panel + k * vecs, k
        if lu.pivoting:
            pivot = finish_search(search)
            if not k <= pivot < height:  # the column is all NaN
                pivot = k
        lu.pivots[first + k] = first + pivot
        value = element(vec_rows(multipliers, 1), <size_t>pivot // LANES, <size_t>pivot % LANES)
        by = divisor(constant(1)) if lanes_of(is_zero(value)) else divisor(value)
        swap_in_panel(panel, vecs, k, min(k + 2, width), k, pivot)
        search = eliminate_first(multipliers, multipliers + vecs, vecs, k, by)
        swap_in_panel(panel, vecs, k + 2, width, k, pivot)
        eliminate_rest(multipliers, vecs, k, width - k)
        swap_in_panel(panel, vecs, 0, k, k, pivot)
        read_ahead(lu.ahead)


cdef void store_panel(Factoring* lu, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t vecs = padded(lu.m - first) // LANES, index
    cdef Lines rows
    aim_evenly(&rows, NULL, lu.a.row, LANES)
    for index in range(vecs):
        move_work_block(True, &rows, part(lu.a, first + index * LANES, first), vec_rows(lu.panel + index, vecs))


cdef void update_columns(
    Factoring* lu, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """Apply the eliminations of columns first..stop to later columns, whose rows are swapped already."""
    cdef View a = lu.a
    stop = min(stop, lu.m)
    solve_tiles(part(a, first, first), stop - first, False, True, part(a, first, column), width, NULL)
    subtract_product(
        part(a, stop, column), part(a, stop, first), part(a, first, column), lu.m - stop, width, stop - first,
        SUBTRACT_SUM if max(lu.m, lu.n) > MAX_LANE_SIZE else SUBTRACT_TERMS,
    )


cdef void factor_columns(Factoring* lu, Py_ssize_t block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Rows are swapped within the block alone."""
    cdef Py_ssize_t middle = first + padded(stop - first) // LANES // 2 * LANES
    if first >= lu.m:
        return
    if stop - first <= LANES:
        factor_panel(lu, first)
        if lu.pivoting and lu.n - block > LANES:
            swap_rows(
                part(lu.a, 0, block), min(lu.n - block, <Py_ssize_t>BLOCK), lu.pivots, first, min(stop, lu.m), False
            )
        store_panel(lu, first)
        return
    factor_columns(lu, block, first, middle)
    update_columns(lu, first, middle, middle, stop - middle)
    factor_columns(lu, block, middle, stop)


cdef void update_part(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Item 0 updates and factors the next block. Others update what lies beyond it, and the last swap rows behind."""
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
