# LU of a panel one vector wide. It is transposed, so that the lanes run down its columns. Each step waits for the one
# before, so no row moves meanwhile: a pivot row is copied out, and what remains of it becomes NaN, which never wins.

from libc.math cimport INFINITY, NAN

from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.simd.numbers cimport (
    COMPLEX, Divisor, constant, divided, divisor, largest_lane, magnitude, minus_product, pick, pivot_divisor,
    spread_vec, within,
)
from pyx.simd.transposes cimport Lines, move_work_block, point_evenly
from pyx.simd.vector cimport (
    LANES, REAL_BYTES, VECTOR_BYTES, choose, equal, greater, lane, lane_numbers, lanes_of, larger, lowest_bit, mask,
    plane, rarely, splat, spread, store_ints, vec,
)
from pyx.simd.views cimport View, broadcast, load_vec, padded, part, set_element, store_vec, vec_rows

cdef struct Panel:
    vec* columns  # with room for one more, which takes the last step's update
    Py_ssize_t vecs  # in a column
    plane order  # for the rows in the first vec, the only ones that swaps displace: where each belongs now
    vec* pivot_rows


cdef struct Search:
    # For each lane: the largest magnitude so far, the element that has it, and the row that holds that.
    plane best, row
    vec value


cdef struct Pivot:
    Py_ssize_t row, position  # where it lies, and where the swaps so far would have left it
    Divisor by
    bint found  # or the column has only zeros and NaN


cdef inline Search start_search() noexcept nogil:
    cdef Search search
    search.best, search.row, search.value = splat(-1), splat(0), constant(0)
    return search


cdef inline void continue_search(Search* search, vec values, plane rows) noexcept nogil:
    cdef mask better = greater(magnitude(values), search.best)
    search.row, search.value = choose(better, rows, search.row), pick(better, values, search.value)
    search.best = larger(magnitude(values), search.best)


cdef inline Pivot finish_search(Search search, vec top, plane order) noexcept nogil:
    """Add the first vec, and choose. Every lane divides by its own candidate while they are still being compared."""
    cdef plane size = magnitude(top), best = larger(size, search.best), most = largest_lane(best), positions
    cdef mask better = greater(size, search.best), largest = equal(best, most)
    cdef unsigned lanes = lanes_of(largest)
    cdef int[LANES] rows, places
    cdef Pivot pivot
    cdef unsigned tied_across = lanes & (lanes - 1), tied_within = lanes & lanes_of(equal(size, search.best))
    if rarely(tied_across | tied_within):  # the first wins
        better |= equal(size, search.best) & greater(search.row, order)
        positions = -choose(largest & greater(most, splat(0)), choose(better, order, search.row), splat(INFINITY))
        lanes = lanes_of(equal(positions, largest_lane(positions)))
    cdef Divisor by = divisor(pick(better, top, search.value))
    cdef int winner = lowest_bit(lanes)
    store_ints(rows, choose(better, lane_numbers(), search.row))
    store_ints(places, choose(better, order, search.row))
    pivot.row, pivot.position, pivot.found = rows[winner], places[winner], lane(most, 0) > 0
    pivot.by.scale, pivot.by.inverse = spread(by.scale, winner), spread_vec(by.inverse, winner)
    return pivot


cdef inline vec panel_element(const vec* column, size_t row) noexcept nogil:
    return broadcast(<char*>column + (row + COMPLEX * (row // LANES * LANES)) * REAL_BYTES, VECTOR_BYTES)


cdef inline vec take_from_pivot_row(const Panel* panel, Py_ssize_t k, Py_ssize_t j, size_t row) noexcept nogil:
    cdef vec value = panel_element(panel.columns + j * panel.vecs, row)
    set_element(vec_rows(panel.pivot_rows, 1), k, j, value)
    return value


cdef inline vec eliminate_vec(vec* multipliers, vec* column, mask at_pivot, Divisor by, vec above) noexcept nogil:
    cdef vec multiplier = divided(multipliers[0], by)
    multiplier.re = choose(at_pivot, splat(NAN), multiplier.re)
    cdef vec value = minus_product(column[0], multiplier, above)
    multipliers[0], column[0] = multiplier, value
    return value


cdef inline Pivot eliminate_next(const Panel* panel, Py_ssize_t k, Pivot pivot) noexcept nogil:
    """Divide by the pivot, update the next column and search it, in one pass."""
    cdef vec* multipliers = panel.columns + k * panel.vecs
    cdef vec* column = multipliers + panel.vecs
    cdef vec above = panel_element(column, pivot.row), value
    cdef plane rows = lane_numbers(), chosen = splat(pivot.row)
    cdef Search search = start_search()
    cdef Py_ssize_t index
    take_from_pivot_row(panel, k, k, pivot.row)
    if k + 1 < LANES:
        take_from_pivot_row(panel, k, k + 1, pivot.row)
    cdef vec top = eliminate_vec(multipliers, column, equal(rows, chosen), pivot.by, above)
    for index in range(1, panel.vecs):
        rows = rows + splat(LANES)
        value = eliminate_vec(multipliers + index, column + index, equal(rows, chosen), pivot.by, above)
        continue_search(&search, value, rows)
    return finish_search(search, top, panel.order)


cdef inline void eliminate_columns(
    int count, const Panel* panel, Py_ssize_t k, Py_ssize_t first, size_t row
) noexcept nogil:
    cdef const vec* multipliers = panel.columns + k * panel.vecs
    cdef vec* columns = panel.columns + first * panel.vecs
    cdef vec[4] above
    cdef vec multiplier
    cdef Py_ssize_t index
    cdef int j
    for j in range(count):
        above[j] = take_from_pivot_row(panel, k, first + j, row)
    for index in range(panel.vecs):
        multiplier = multipliers[index]
        for j in range(count):
            columns[j * panel.vecs + index] = minus_product(columns[j * panel.vecs + index], multiplier, above[j])


cdef inline void eliminate_rest(const Panel* panel, Py_ssize_t k, Py_ssize_t width, size_t row) noexcept nogil:
    cdef Py_ssize_t first = k + 2
    while first + 4 <= width:
        eliminate_columns(4, panel, k, first, row)
        first += 4
    if first + 2 <= width:
        eliminate_columns(2, panel, k, first, row)
        first += 2
    if first < width:
        eliminate_columns(1, panel, k, first, row)


cdef void factor_panel(
    View a, Py_ssize_t height, Py_ssize_t columns, bint pivoting, vec* room, int* pivots, Py_ssize_t first,
    Readahead* ahead,
) noexcept nogil:
    """The pivots count from `first`. `finish_panel` follows once the rows are swapped."""
    cdef Py_ssize_t vecs = padded(height) // LANES, width = min(columns, <Py_ssize_t>LANES), index, k
    cdef Panel panel = Panel(room + LANES, vecs, lane_numbers(), room)
    cdef Search search = start_search()
    cdef Pivot pivot, following
    cdef Lines rows
    point_evenly(&rows, NULL, a.row, LANES)
    for index in range(vecs):
        move_work_block(False, &rows, part(a, index * LANES, 0), vec_rows(panel.columns + index, vecs))
        panel.columns[LANES * vecs + index] = constant(0)
    for index in range(1, vecs):
        continue_search(&search, panel.columns[index], lane_numbers() + splat(index * LANES))
    pivot = finish_search(search, panel.columns[0], panel.order)
    for k in range(min(height, width)):
        if rarely(not (pivoting and pivot.found)):
            pivot.row, pivot.position = lowest_bit(lanes_of(equal(panel.order, splat(k)))), k
            pivot.by = pivot_divisor(panel_element(panel.columns + k * vecs, pivot.row))
        pivots[k] = first + pivot.position
        panel.order = choose(equal(panel.order, splat(k)), splat(pivot.position), panel.order)
        panel.order = choose(equal(lane_numbers(), splat(pivot.row)), splat(-1), panel.order)
        following = eliminate_next(&panel, k, pivot)
        eliminate_rest(&panel, k, width, pivot.row)
        pivot = following
        read_ahead(ahead)
    for index in range(vecs):
        move_work_block(True, &rows, part(a, index * LANES, 0), vec_rows(panel.columns + index, vecs))


cdef inline void finish_panel(View a, Py_ssize_t steps, const vec* room) noexcept nogil:
    """Put the pivot rows back."""
    cdef Py_ssize_t k
    for k in range(steps):
        store_vec(a.data + k * a.row, a.imag, pick(within(k), load_vec(a.data + k * a.row, a.imag), room[k]))
