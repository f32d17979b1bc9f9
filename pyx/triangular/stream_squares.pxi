# The steps of streaming substitution: squares of LANES x LANES, read where the triangle lies. Each right-hand side is a
# row of the work array x, so the lanes run along it. As many rows again follow them, for partial sums.

from pyx.runtime.pool cimport Progress
from pyx.simd.blocks cimport load_run, move_scattered
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, minus_product, pick, quotient, spread_vec
from pyx.simd.transposes cimport Lines, load_adjacent, move_adjacent, move_contiguous, move_work_block
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, VECTOR_BYTES, equal, lane_numbers, prefetch, splat, vec
from pyx.simd.views cimport View, broadcast, is_work, load_vec, part, store_vec, vec_rows

cdef enum:
    BAND_VECS = 1 + (LANES <= 8)  # a sum waits on each term, so short ones are built in pairs
    BAND_ROWS = BAND_VECS * LANES
    COLUMNS_AT_A_TIME = 2 + 2 * (LANES > 2)
    LONG_LINE = 2048  # bytes; lines that are a multiple of this apart also crowd a few cache sets

cdef enum Order:
    IN_ROWS
    IN_COLUMNS
    ANYHOW  # or there are several right-hand sides

cdef struct Streaming:
    # Rows and columns are counted from the end that is solved first, except where they are named i and j.
    View t, x
    Py_ssize_t n, nrhs
    Py_ssize_t last  # the first row of the square that may be ragged
    bint upper, unit
    Order order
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


cdef inline void load_square(Order order, const Streaming* s, Py_ssize_t i, Py_ssize_t j, vec* columns) noexcept nogil:
    """Only ANYHOW takes ragged columns, and only it and IN_ROWS ragged rows."""
    cdef View corner = part(s.t, i, j), work = vec_rows(columns, 1)
    cdef const Lines* rows = &s.ragged if i == s.last else &s.whole
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES)
    cdef bint in_planes = COMPLEX and is_work(s.t)
    if order == IN_COLUMNS:
        move_adjacent(False, corner.data, LANES, corner.col, LANES, work)
    elif order == IN_ROWS or (in_planes and corner.col == REAL_BYTES):
        load_square_in_rows(rows, corner, columns)
    elif in_planes:
        move_scattered(False, rows, corner.data, corner.col, corner.imag, width, work)
    else:
        load_run(rows, corner.data - rows.base, corner.col, width, work)


cdef inline View rhs_from(const Streaming* s, Py_ssize_t rhs, Py_ssize_t j) noexcept nogil:
    cdef View x = s.x
    x.col = REAL_BYTES  # as a constant
    return part(x, rhs, j)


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
    Order order, bint upper, const Streaming* s, View sums, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """sums[i:] -= t[i:, j:] x[j:], or on the diagonal the solve."""
    cdef vec[LANES] columns
    cdef Py_ssize_t width = min(s.n - j, <Py_ssize_t>LANES) if order == ANYHOW else LANES, rhs
    cdef char* target
    cdef vec value
    load_square(order, s, i, j, columns)
    for rhs in range(s.nrhs if order == ANYHOW else 1):
        target = sums.data + rhs * sums.row + i * REAL_BYTES
        value = load_vec(target, sums.imag)
        if i == j:
            value = solve_square(upper, s.unit, value, columns, width)
        elif width == LANES:
            value = subtract_square(upper, value, columns, LANES, rhs_from(s, rhs, j))
        else:
            value = subtract_square(upper, value, columns, width, rhs_from(s, rhs, j))
        store_vec(target, sums.imag, value)


cdef void apply_any_square(const Streaming* s, View sums, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if s.upper:
        apply_square(ANYHOW, True, s, sums, i, j)
    else:
        apply_square(ANYHOW, False, s, sums, i, j)


cdef inline void prefetch_lines(const char* start, const Lines* lines, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t line, offset
    for line in range(LANES):
        for offset from 0 <= offset < length by 64:
            prefetch(start + lines.offsets[line] + offset, 0, 3)


cdef inline void subtract_columns(
    bint upper, const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t j
) noexcept nogil:
    """Down whole squares that lie in columns. Only a few are read at a time, as more could crowd one cache set."""
    cdef vec[COLUMNS_AT_A_TIME] solved
    cdef Py_ssize_t col = -s.t.col if upper else s.t.col, lead = s.lead, done, first, i, offset
    cdef char* source
    cdef vec value
    cdef int k
    for done from 0 <= done < LANES * (top < bottom) by COLUMNS_AT_A_TIME:
        first = j + LANES - 1 - done if upper else j + done
        for k in range(COLUMNS_AT_A_TIME):
            solved[k] = broadcast(rhs_from(s, 0, first - k if upper else first + k).data, s.x.imag)
        source = part(s.t, top, first).data
        for i from top <= i < bottom by LANES:
            value = load_vec(sums.data + i * REAL_BYTES, sums.imag)
            for k in range(COLUMNS_AT_A_TIME):
                for offset from 0 <= offset < LANES * ITEM_BYTES by 64:
                    prefetch(source + k * col + lead + offset, 0, 2)
                value = minus_product(value, load_adjacent(source + k * col, LANES), solved[k])
            store_vec(sums.data + i * REAL_BYTES, sums.imag, value)
            source += LANES * ITEM_BYTES


cdef inline vec subtract_piece(
    bint upper, int piece, vec sums, const Lines* rows, View corner, View x, Py_ssize_t lead
) noexcept nogil:
    """One vector's worth of each row. A whole complex square would not fit the registers."""
    cdef vec[LANES] columns
    cdef Py_ssize_t first = (PLANES - 1 - piece if upper else piece) * LANES // PLANES
    cdef char* start = corner.data + first * ITEM_BYTES
    if COMPLEX and is_work(corner):
        if piece:
            return sums
        load_square_in_rows(rows, corner, columns)
        return subtract_square(upper, sums, columns, LANES, x)
    prefetch_lines(start + lead, rows, VECTOR_BYTES)
    move_contiguous(False, rows, start, LANES, PLANES, vec_rows(columns, 1))
    return subtract_square(upper, sums, columns, LANES // PLANES, part(x, 0, first))


cdef inline void subtract_band_of(
    bint pair, bint upper, const Streaming* s, char* sums, Py_ssize_t i, Py_ssize_t j, Py_ssize_t squares
) noexcept nogil:
    cdef Lines rows = s.ragged if i == s.last else s.whole
    cdef Py_ssize_t step = -LANES if upper else LANES, square
    cdef View corner = part(s.t, i, j), x = rhs_from(s, 0, j)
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
