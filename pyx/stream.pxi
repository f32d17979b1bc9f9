# Substitution for a few right-hand sides, which is bound by reading the triangle. It is read once, where it lies, in
# squares of LANES x LANES. Each right-hand side is a row of the work array x, so the lanes run along it.

cdef enum:
    LEAST_PREFETCHED = 64  # up to this size, the next member is fetched whole instead
    STREAM_SIDES = LANES // 2  # from here on, the tiles fill enough of their lanes

cdef struct Streaming:
    View t, x
    Py_ssize_t n, sides
    bint unit


cdef void load_square(const Streaming* s, const Lines* rows, Py_ssize_t i, Py_ssize_t j, vec* columns) noexcept nogil:
    cdef View corner = part(s.t, i, j)
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES)
    if not COMPLEX or s.t.imag == REAL_BYTES:
        move_run(False, rows, corner.data - rows.base, s.t.col, width, vec_rows(columns, 1))
    elif s.t.col == REAL_BYTES:  # a work array
        move_work_block(False, rows, corner, vec_rows(columns, 1))
    else:
        move_scattered(False, rows, corner.data, s.t.col, s.t.imag, width, vec_rows(columns, 1))


cdef inline void subtract_square(
    bint upper, const Streaming* s, const vec* columns, Py_ssize_t width, Py_ssize_t side, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    cdef View x = part(s.x, side, 0)
    x.col = REAL_BYTES  # as a constant
    cdef vec sums = load_vec(part(x, 0, i).data, x.imag)
    cdef Py_ssize_t step, k
    for step in range(width):
        k = width - 1 - step if upper else step
        sums = minus_product(sums, columns[k], element(x, 0, j + k))
    store_vec(part(x, 0, i).data, x.imag, sums)


cdef inline void solve_square(
    bint upper, const Streaming* s, const vec* columns, Py_ssize_t width, Py_ssize_t side, Py_ssize_t i
) noexcept nogil:
    cdef vec sums = load_vec(part(s.x, side, i).data, s.x.imag), solution = sums, solved
    cdef Py_ssize_t step, k
    for step in range(width):
        k = width - 1 - step if upper else step
        solved = spread_vec(sums, k)
        if not s.unit:
            solved = quotient(solved, spread_vec(columns[k], k))
        solution = pick(equal(lane_numbers(), splat(k)), solved, solution)
        # This spoils the lanes that are solved, with what lies in the other triangle, but they are not read again.
        sums = minus_product(sums, columns[k], solved)
    store_vec(part(s.x, side, i).data, s.x.imag, solution)


cdef inline void apply_square(bint upper, const Streaming* s, const Lines* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """x[i:] -= t[i:, j:] x[j:], or on the diagonal the solve."""
    cdef vec[LANES] columns, in_registers
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES), side
    if i != j and s.sides == 1 and width == LANES and s.t.row == ITEM_BYTES and s.t.imag == REAL_BYTES and rows.count == LANES:
        move_adjacent(False, part(s.t, i, j).data, LANES, s.t.col, LANES, vec_rows(in_registers, 1))
        subtract_square(upper, s, in_registers, LANES, 0, i, j)
        return
    load_square(s, rows, i, j, columns)
    for side in range(s.sides):
        if i == j:
            solve_square(upper, s, columns, width, side, i)
        elif width == LANES:
            subtract_square(upper, s, columns, LANES, side, i, j)
        else:
            subtract_square(upper, s, columns, width, side, i, j)


cdef inline void prefetch_square(View corner, Py_ssize_t rows_on) noexcept nogil:
    cdef Py_ssize_t i, offset
    for i in range(LANES):
        for offset from 0 <= offset < PLANES * VECTOR_BYTES by 64:
            prefetch(part(corner, rows_on + i, 0).data + offset, 0, 2)


cdef inline void stream_triangle(bint upper, const Streaming* s) noexcept nogil:
    """Squares are visited along the triangle's contiguous axis. Each element's terms come in the same order either way."""
    cdef Py_ssize_t squares = padded(s.n) // LANES, last = (squares - 1) * LANES, outer, inner, i, j
    cdef bint by_rows = lies_by_rows(s.t)
    cdef Lines whole, ragged
    aim_evenly(&whole, s.t.data, s.t.row, LANES)
    aim_evenly(&ragged, s.t.data, s.t.row, s.n - last)
    for outer in range(squares):
        for inner in range(0 if by_rows else outer, outer + 1 if by_rows else squares):
            i, j = LANES * (outer if by_rows else inner), LANES * (inner if by_rows else outer)
            if upper:
                i, j = last - i, last - j
            if s.n > LEAST_PREFETCHED:
                prefetch_square(part(s.t, i, j) if by_rows else transposed(part(s.t, i, j)), -LANES if upper else LANES)
            apply_square(upper, s, &ragged if i == last else &whole, i, j)


cdef void solve_streaming(View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t sides) noexcept nogil:
    cdef Streaming s = Streaming(t, x, n, sides, unit)
    if upper:
        stream_triangle(True, &s)
    else:
        stream_triangle(False, &s)


cdef void swap_elements(View x, Py_ssize_t sides, const int* pivots, Py_ssize_t n, bint backwards) noexcept nogil:
    cdef Py_ssize_t index, k, line
    cdef real* values
    for line in range(sides * PLANES):
        values = <real*>(x.data + line // PLANES * x.row + line % PLANES * x.imag)
        for index in range(n):
            k = n - 1 - index if backwards else index
            values[k], values[pivots[k]] = values[pivots[k]], values[k]
