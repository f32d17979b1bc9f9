# Substitution for a few right-hand sides, which is bound by reading the triangle. It is read once, where it lies, in
# squares of LANES x LANES. Each right-hand side is a row of the work array x, so the lanes run along it.

cdef enum:
    STREAM_SIDES = LANES // 2  # from here on, the tiles fill enough of their lanes

cdef struct Streaming:
    View t, x
    Py_ssize_t n, sides
    bint unit


cdef inline void load_square(const Streaming* s, const Lines* rows, Py_ssize_t i, Py_ssize_t j, vec* columns) noexcept nogil:
    cdef View corner = part(s.t, i, j)
    if s.t.imag != REAL_BYTES and COMPLEX:  # a work array
        if s.t.col == REAL_BYTES:
            move_work_block(False, rows, corner, vec_rows(columns, 1))
        else:
            move_scattered(False, rows, corner.data, s.t.col, s.t.imag, min(s.n - j, <Py_ssize_t>LANES), vec_rows(columns, 1))
    else:
        load_run(rows, corner.data - rows.base, s.t.col, min(s.n - j, <Py_ssize_t>LANES), vec_rows(columns, 1))


cdef inline void apply_square(bint upper, const Streaming* s, const Lines* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """x[i:] -= t[i:, j:] x[j:], or on the diagonal the solve."""
    cdef vec[LANES] columns
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES), side, step, k
    cdef vec sums, solved
    cdef char* place
    cdef mask later
    load_square(s, rows, i, j, columns)
    for side in range(s.sides):
        place = part(s.x, side, i).data
        sums = load_vec(place, s.x.imag)
        if i != j:
            for step in range(width):
                k = width - 1 - step if upper else step
                sums = minus_product(sums, columns[k], element(s.x, side, j + k))
        else:
            for step in range(width):
                k = width - 1 - step if upper else step
                solved = spread_vec(sums, k)
                if not s.unit:
                    solved = quotient(solved, spread_vec(columns[k], k))
                    sums = pick(equal(lane_numbers(), splat(k)), solved, sums)
                later = greater(splat(k), lane_numbers()) if upper else greater(lane_numbers(), splat(k))
                sums = pick(later, minus_product(sums, columns[k], solved), sums)
        store_vec(place, s.x.imag, sums)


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
