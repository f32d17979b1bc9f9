# Substitution for a few right-hand sides, which is bound by reading the triangle. It is read once, where it lies, in
# squares of LANES x LANES. Each right-hand side is a row of the work array x, so the lanes run along it.
# As many rows again follow them, for partial sums.

cdef enum:
    BAND_VECS = 1 + (LANES <= 8)  # a sum waits on each term, so short ones are built in pairs
    BAND_ROWS = BAND_VECS * LANES
    LONG_LINE = 2048  # bytes; lines that are a multiple of this apart also crowd a few cache sets
    STREAM_SIDES = LANES // 2  # from here on, the tiles fill enough of their lanes

cdef enum Lie:
    IN_ROWS
    IN_COLUMNS
    ANYHOW  # or there are several right-hand sides

cdef struct Streaming:
    # Rows and columns are counted from the end that is solved first, except where they are named i and j.
    View t, x
    Py_ssize_t n, sides, last  # the first row of the square that may be ragged
    bint upper, unit
    Lie lie
    Lines whole, ragged
    Py_ssize_t lead  # from a square to the one that is fetched meanwhile
    Py_ssize_t block  # columns whose terms are summed before they are subtracted
    Py_ssize_t share_rows
    Progress solved  # in rows, if threads divide them


cdef inline void load_square_in_rows(const Lines* rows, View corner, vec* columns) noexcept nogil:
    if COMPLEX and is_work(corner):
        move_work_block(False, rows, corner, vec_rows(columns, 1))
    else:
        move_contiguous(False, rows, corner.data, LANES * PLANES, PLANES, vec_rows(columns, 1))


cdef inline void load_square(Lie lie, const Streaming* s, Py_ssize_t i, Py_ssize_t j, vec* columns) noexcept nogil:
    """Only ANYHOW takes ragged columns, and only it and IN_ROWS ragged rows."""
    cdef View corner = part(s.t, i, j), work = vec_rows(columns, 1)
    cdef const Lines* rows = &s.ragged if i == s.last else &s.whole
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES)
    cdef bint in_planes = COMPLEX and is_work(s.t)
    if lie == IN_COLUMNS:
        move_adjacent(False, corner.data, LANES, corner.col, LANES, work)
    elif lie == IN_ROWS or (in_planes and corner.col == REAL_BYTES):
        load_square_in_rows(rows, corner, columns)
    elif in_planes:
        move_scattered(False, rows, corner.data, corner.col, corner.imag, width, work)
    else:
        load_run(rows, corner.data - rows.base, corner.col, width, work)


cdef inline View side_from(const Streaming* s, Py_ssize_t side, Py_ssize_t j) noexcept nogil:
    cdef View x = s.x
    x.col = REAL_BYTES  # as a constant
    return part(x, side, j)


cdef inline vec subtract_square(bint upper, vec sums, const vec* columns, Py_ssize_t width, View x) noexcept nogil:
    cdef Py_ssize_t step, k
    for step in range(width):
        k = width - 1 - step if upper else step
        sums = minus_product(sums, columns[k], broadcast(x.data + k * REAL_BYTES, x.imag))
    return sums


cdef inline vec solve_square(bint upper, bint unit, vec sums, const vec* columns, Py_ssize_t width) noexcept nogil:
    """Each row waits for the one before, so its sum is spread over the lanes before the last term is known."""
    cdef Py_ssize_t step, k = width - 1 if upper else 0, following
    cdef vec solution = sums, total = spread_vec(sums, k), solved
    for step in range(width):
        solved = total if unit else quotient(total, spread_vec(columns[k], k))
        following = (k + LANES - 1 if upper else k + 1) % LANES
        total = minus_product(spread_vec(sums, following), spread_vec(columns[k], following), solved)
        solution = pick(equal(lane_numbers(), splat(k)), solved, solution)
        # This spoils the lanes that are solved, with what lies in the other triangle, but they are not read again.
        sums, k = minus_product(sums, columns[k], solved), following
    return solution


cdef inline void apply_square(
    Lie lie, bint upper, const Streaming* s, View sums, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """sums[i:] -= t[i:, j:] x[j:], or on the diagonal the solve."""
    cdef vec[LANES] columns
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES) if lie == ANYHOW else LANES, side
    cdef char* target
    cdef vec value
    load_square(lie, s, i, j, columns)
    for side in range(s.sides if lie == ANYHOW else 1):
        target = sums.data + side * sums.row + i * REAL_BYTES
        value = load_vec(target, sums.imag)
        if i == j:
            value = solve_square(upper, s.unit, value, columns, width)
        elif width == LANES:
            value = subtract_square(upper, value, columns, LANES, side_from(s, side, j))
        else:
            value = subtract_square(upper, value, columns, width, side_from(s, side, j))
        store_vec(target, sums.imag, value)


cdef void apply_any_square(const Streaming* s, View sums, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if s.upper:
        apply_square(ANYHOW, True, s, sums, i, j)
    else:
        apply_square(ANYHOW, False, s, sums, i, j)


cdef inline void prefetch_square(const char* corner, const Lines* lines) noexcept nogil:
    cdef Py_ssize_t line, offset
    for line in range(LANES):
        for offset from 0 <= offset < PLANES * VECTOR_BYTES by 64:
            prefetch(corner + lines.offsets[line] + offset, 0, 3)


cdef inline vec subtract_piece(
    bint upper, int piece, vec sums, const Lines* rows, View corner, View x, Py_ssize_t lead
) noexcept nogil:
    """One vector's worth of each row. A whole complex square would not fit the registers."""
    cdef vec[LANES] columns
    cdef Py_ssize_t first = (PLANES - 1 - piece if upper else piece) * LANES // PLANES, line
    cdef char* start = corner.data + first * ITEM_BYTES
    if COMPLEX and is_work(corner):
        if piece:
            return sums
        move_work_block(False, rows, corner, vec_rows(columns, 1))
        return subtract_square(upper, sums, columns, LANES, x)
    for line in range(LANES):
        prefetch(start + lead + rows.offsets[line], 0, 3)
    move_contiguous(False, rows, start, LANES, PLANES, vec_rows(columns, 1))
    return subtract_square(upper, sums, columns, LANES // PLANES, part(x, 0, first))


cdef inline void subtract_band_of(
    bint pair, bint upper, const Streaming* s, char* sums, Py_ssize_t i, Py_ssize_t j, Py_ssize_t squares
) noexcept nogil:
    cdef Lines rows = s.ragged if i == s.last else s.whole
    cdef Py_ssize_t step = -LANES if upper else LANES, square
    cdef View corner = part(s.t, i, j), x = side_from(s, 0, j)
    cdef vec first = load_vec(sums, x.imag), second = load_vec(sums + pair * step * REAL_BYTES, x.imag)
    cdef int piece
    for square in range(squares):
        for piece in range(PLANES):
            first = subtract_piece(upper, piece, first, &rows, corner, x, s.lead)
            if pair:
                second = subtract_piece(upper, piece, second, &rows, part(corner, step, 0), x, s.lead)
        corner, x = part(corner, 0, step), part(x, 0, step)
    store_vec(sums, x.imag, first)
    if pair:
        store_vec(sums + step * REAL_BYTES, x.imag, second)


cdef void subtract_band(
    const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t j, Py_ssize_t squares
) noexcept nogil:
    """Along whole squares that lie in rows, with the sums in registers."""
    cdef Py_ssize_t i
    cdef bint pair
    while top < bottom:
        i = s.last - top if s.upper else top
        pair = BAND_VECS > 1 and top + LANES < bottom and (s.upper or i + 2 * LANES <= s.n)
        if pair and s.upper:
            subtract_band_of(True, True, s, part(sums, 0, i).data, i, j, squares)
        elif pair:
            subtract_band_of(True, False, s, part(sums, 0, i).data, i, j, squares)
        elif s.upper:
            subtract_band_of(False, True, s, part(sums, 0, i).data, i, j, squares)
        else:
            subtract_band_of(False, False, s, part(sums, 0, i).data, i, j, squares)
        top += LANES << pair


cdef inline void sweep_of(
    Lie lie, bint upper, const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left,
    Py_ssize_t right,
) noexcept nogil:
    cdef Py_ssize_t across = left, down, i, j, end = min(top, right)
    cdef Py_ssize_t ragged = s.last if s.n % LANES else -1
    cdef Lines lines
    aim_evenly(&lines, NULL, s.t.row if lie == IN_ROWS or (lie == ANYHOW and lies_by_rows(s.t)) else s.t.col, LANES)
    while across < right:
        j = s.last - across if upper else across
        if lie == IN_ROWS and across < end and j != ragged:
            subtract_band(s, sums, top, bottom, j, (end - across) // LANES)
            across = end
            continue
        for down from max(top, across) <= down < bottom by LANES:
            i = s.last - down if upper else down
            prefetch_square(part(s.t, i, j).data + s.lead, &lines)
            if lie == ANYHOW or j == ragged or (lie == IN_COLUMNS and i == ragged):
                apply_any_square(s, sums, i, j)
            else:
                apply_square(lie, upper, s, sums, i, j)
        across += LANES


cdef void sweep(
    const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Apply the triangle's squares within these bounds."""
    if s.lie == ANYHOW:
        sweep_of(ANYHOW, s.upper, s, sums, top, bottom, left, right)
    elif s.lie == IN_ROWS and s.upper:
        sweep_of(IN_ROWS, True, s, sums, top, bottom, left, right)
    elif s.lie == IN_ROWS:
        sweep_of(IN_ROWS, False, s, sums, top, bottom, left, right)
    elif s.upper:
        sweep_of(IN_COLUMNS, True, s, sums, top, bottom, left, right)
    else:
        sweep_of(IN_COLUMNS, False, s, sums, top, bottom, left, right)


cdef inline void subtract_block(const Streaming* s, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left) noexcept nogil:
    """Rows below a block get its terms as one sum, so that rounding errors grow slowly with the size."""
    cdef Py_ssize_t start = s.last + LANES - bottom if s.upper else top, side, i
    cdef View sums = part(s.x, s.sides, 0)
    cdef char* total
    cdef char* place
    sweep(s, sums, top, bottom, left, left + s.block)
    for side in range(s.sides):
        for i from start <= i < start + bottom - top by LANES:
            total, place = part(sums, side, i).data, part(s.x, side, i).data
            store_vec(place, s.x.imag, plus(load_vec(total, s.x.imag), load_vec(place, s.x.imag)))
            store_vec(total, s.x.imag, constant(0))


cdef void fetch_rows(const Streaming* s, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t sides) noexcept nogil:
    """Ask for all of them at once, since each may have to come from another core."""
    cdef Py_ssize_t start = s.last + LANES - stop if s.upper else first, side, i
    for side in range(sides * PLANES):
        for i from start <= i < start + stop - first by 64 // REAL_BYTES:
            prefetch(part(s.x, side // PLANES, i).data + side % PLANES * s.x.imag, 0, 3)


cdef void solve_bands(
    const Streaming* s, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """Rows first..stop and the blocks of columns in start..end, along the triangle's contiguous axis."""
    cdef Py_ssize_t band = BAND_ROWS if lies_by_rows(s.t) else stop, top, bottom, left, right
    for top from first <= top < stop by band:
        bottom = min(top + band, stop)
        for left from start <= left < min(bottom, end) by s.block:
            right = min(left + s.block, bottom)
            if right > top:
                sweep(s, s.x, max(top, left), right, left, right)
            if right < bottom:
                subtract_block(s, max(top, right), bottom, left)


cdef void stream_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Take in the columns as the other threads solve them."""
    cdef Streaming* s = <Streaming*>context
    cdef Py_ssize_t first = item * s.share_rows, stop = min(first + s.share_rows, s.last + LANES)
    cdef Py_ssize_t start = 0, known = 0, before, end
    fetch_rows(s, first, stop, 2 * s.sides)
    while known < first:
        before, known = known, wait_for(&s.solved, min(start + s.block, first))
        fetch_rows(s, before, known, s.sides)
        end = known // s.block * s.block
        if known < first:
            solve_bands(s, first, stop, start, end)
            start = end
    solve_bands(s, first, stop, start, stop)
    publish(&s.solved, stop)


cdef inline Py_ssize_t lead_of(View t) noexcept nogil:
    """The next band, or a few squares further along this one where the next would push it out of L1."""
    if lies_by_rows(t):
        return BAND_ROWS * t.row if -LONG_LINE < t.row < LONG_LINE else 4 * LANES * t.col
    return LANES * t.col if t.col % LONG_LINE else 4 * LANES * t.row


cdef void solve_streaming(
    View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t sides, Crew* crew
) noexcept nogil:
    """Threads take turns at the rows, and each follows as far as the others have solved."""
    cdef Py_ssize_t size = padded(n)
    cdef Streaming s
    s.t, s.x, s.n, s.sides, s.last, s.upper, s.unit = t, x, n, sides, size - LANES, upper, unit
    s.block, s.lie = size, ANYHOW
    if sides == 1 and t.col == (REAL_BYTES if is_work(t) else ITEM_BYTES):
        s.lie = IN_ROWS
    elif sides == 1 and t.row == ITEM_BYTES and not is_work(t):
        s.lie = IN_COLUMNS
    aim_evenly(&s.whole, t.data, t.row, LANES)
    aim_evenly(&s.ragged, t.data, t.row, n - s.last)
    s.lead = -lead_of(t) if upper else lead_of(t)
    if n > MAX_LANE_STREAM_SIZE:
        s.block = TILE_DEPTH
        fill_work(part(x, sides, 0), sides, n, constant(0))
    if crew == NULL:
        solve_bands(&s, 0, size, 0, size)
        return
    # Short pieces of columns read slowly, and tall shares keep the threads waiting.
    s.share_rows, s.solved.count = 32 if lies_by_rows(t) else 96 * max(1, n // (240 * crew.threads)), 0
    share(crew, stream_share, &s, pieces(size, s.share_rows))


cdef void swap_elements(View x, Py_ssize_t sides, const int* pivots, Py_ssize_t n, bint backwards) noexcept nogil:
    cdef Py_ssize_t index, k, line
    cdef real* values
    for line in range(sides * PLANES):
        values = <real*>(x.data + line // PLANES * x.row + line % PLANES * x.imag)
        for index in range(n):
            k = n - 1 - index if backwards else index
            values[k], values[pivots[k]] = values[pivots[k]], values[k]
