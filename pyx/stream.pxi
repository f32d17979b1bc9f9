# Substitution for a few right-hand sides, which is bound by reading the triangle. It is read once, where it lies, in
# squares of LANES x LANES. Each right-hand side is a row of the work array x, so the lanes run along it.
# As many rows again follow them, for partial sums.

cdef enum:
    BAND_ROWS = 2 * LANES  # the sums of one square wait on each other, so two are built side by side
    LEAST_PREFETCHED = 64  # up to this size, the next member is fetched whole instead
    STREAM_SIDES = LANES // 2  # from here on, the tiles fill enough of their lanes

cdef struct Streaming:
    View t, x
    View sums  # what the products are subtracted from: x itself, or a sum that is added to x afterwards
    Py_ssize_t n, sides
    bint upper, unit
    Py_ssize_t left, right  # the columns in hand, counted from the end that is solved first
    Py_ssize_t share_rows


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
    cdef char* target = part(s.sums, side, i).data
    cdef vec sums = load_vec(target, x.imag)
    cdef Py_ssize_t step, k
    for step in range(width):
        k = width - 1 - step if upper else step
        sums = minus_product(sums, columns[k], element(x, 0, j + k))
    store_vec(target, x.imag, sums)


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


cdef inline void apply_square(
    bint upper, const Streaming* s, const Lines* rows, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """x[i:] -= t[i:, j:] x[j:], or on the diagonal the solve."""
    cdef vec[LANES] columns, in_registers
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES), side
    if i != j and s.sides == 1 and width == LANES and rows.count == LANES and s.t.imag == REAL_BYTES:
        if s.t.row == ITEM_BYTES:
            move_adjacent(False, part(s.t, i, j).data, LANES, s.t.col, LANES, vec_rows(in_registers, 1))
            subtract_square(upper, s, in_registers, LANES, 0, i, j)
            return
        if s.t.col == ITEM_BYTES:
            move_contiguous(False, rows, part(s.t, i, j).data, LANES * PLANES, PLANES, vec_rows(in_registers, 1))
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


cdef inline void stream_rows_of(bint upper, const Streaming* s, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Squares are visited along the triangle's contiguous axis, which leaves each sum's order as it is."""
    cdef Py_ssize_t last = padded(s.n) - LANES, top, bottom, down, across, i, j
    cdef bint by_rows = lies_by_rows(s.t)
    cdef Py_ssize_t band = BAND_ROWS if by_rows else stop
    cdef Lines whole, ragged
    aim_evenly(&whole, s.t.data, s.t.row, LANES)
    aim_evenly(&ragged, s.t.data, s.t.row, s.n - last)
    for top from first <= top < stop by band:
        bottom = min(top + band, stop)
        for across from s.left <= across < min(bottom, s.right) by LANES:
            for down from max(top, across) <= down < bottom by LANES:
                i, j = last - down if upper else down, last - across if upper else across
                if s.n > LEAST_PREFETCHED and by_rows:
                    prefetch_square(part(s.t, i, j), -band if upper else band)
                elif s.n > LEAST_PREFETCHED:
                    prefetch_square(transposed(part(s.t, i, j)), -LANES if upper else LANES)
                apply_square(upper, s, &ragged if i == last else &whole, i, j)


cdef void stream_rows(const Streaming* s, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    if s.upper:
        stream_rows_of(True, s, first, stop)
    else:
        stream_rows_of(False, s, first, stop)


cdef void stream_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Rows below the block get its terms as one sum, so that rounding errors grow slowly with the size."""
    cdef Streaming s = (<Streaming*>context)[0]
    cdef Py_ssize_t size = padded(s.n), first = s.right + item * s.share_rows, stop = min(first + s.share_rows, size)
    cdef Py_ssize_t start = size - stop if s.upper else first, side, i
    cdef char* place
    s.sums = part(s.x, s.sides, 0)
    fill_work(part(s.sums, 0, start), s.sides, stop - first, constant(0))
    stream_rows(&s, first, stop)
    for side in range(s.sides):
        for i from start <= i < start + stop - first by LANES:
            place = part(s.x, side, i).data
            store_vec(place, s.x.imag, plus(load_vec(part(s.sums, side, i).data, s.x.imag), load_vec(place, s.x.imag)))


cdef void solve_streaming(
    View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t sides, Crew* crew
) noexcept nogil:
    cdef Py_ssize_t size = padded(n), width = TILE_DEPTH if n > MAX_LANE_STREAM_SIZE else size
    cdef Streaming s
    s.t, s.x, s.sums, s.n, s.sides, s.upper, s.unit, s.right = t, x, x, n, sides, upper, unit, 0
    while s.right < size:
        s.left, s.right = s.right, min(s.right + width, size)
        stream_rows(&s, s.left, s.right)
        if s.right < size:
            s.share_rows = rows_per_share(crew, size - s.right)
            share(crew, stream_share, &s, pieces(size - s.right, s.share_rows))


cdef void swap_elements(View x, Py_ssize_t sides, const int* pivots, Py_ssize_t n, bint backwards) noexcept nogil:
    cdef Py_ssize_t index, k, line
    cdef real* values
    for line in range(sides * PLANES):
        values = <real*>(x.data + line // PLANES * x.row + line % PLANES * x.imag)
        for index in range(n):
            k = n - 1 - index if backwards else index
            values[k], values[pivots[k]] = values[pivots[k]], values[k]
