# Substitution for a few right-hand sides, which is bound by reading the triangle. It is read once, along its contiguous
# axis, which leaves the order of each sum as it is.
# Uses: stream_squares.pxi

from pyx.core.loops cimport pieces
from pyx.runtime.pool cimport Team, publish, share, wait_for
from pyx.simd.blocks cimport TILE_DEPTH
from pyx.simd.numbers cimport ITEM_BYTES, constant, plus
from pyx.simd.transposes cimport Lines, point_evenly
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, VECTOR_BYTES, prefetch
from pyx.simd.views cimport View, fill_work, is_work, lies_by_rows, load_vec, padded, part, store_vec

# The rows that a thread takes at a time. Tall shares keep the others waiting, but short pieces of columns read slowly.
cdef enum:
    SHARE_OF_ROWS = 32
    SHARE_OF_COLUMNS = 96  # or a multiple that leaves two threads this many:
    SHARES_FOR_TWO = 5


cdef inline void sweep_of(
    Order order, bint upper, const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left,
    Py_ssize_t right,
) noexcept nogil:
    cdef Py_ssize_t across = left, down, below, i, j, end = min(top, right)
    cdef Py_ssize_t ragged = s.last if s.n % LANES else -1
    cdef Lines lines
    point_evenly(&lines, NULL, s.t.row if lies_by_rows(s.t) else s.t.col, LANES)
    while across < right:
        j = s.last - across if upper else across
        if order == IN_ROWS and across < end and j != ragged:
            subtract_band(s, sums, top, bottom, j, (end - across) // LANES)
            across = end
            continue
        for down from max(top, across) <= down < bottom by LANES:
            i = s.last - down if upper else down
            if order == IN_COLUMNS and down > across and ragged != i and ragged != j:
                continue
            prefetch_lines(part(s.t, i, j).data + s.lead, &lines, PLANES * VECTOR_BYTES)
            if order == ANYHOW or j == ragged or (order == IN_COLUMNS and i == ragged):
                apply_any_square(s, sums, i, j)
            else:
                apply_square(order, upper, s, sums, i, j)
        if order == IN_COLUMNS and j != ragged:
            down = max(top, across + LANES)
            i, below = (s.last + LANES - bottom, s.last + LANES - down) if upper else (down, bottom)
            subtract_columns(upper, s, sums, i, min(below, s.n // LANES * LANES), j)
        across += LANES


cdef void sweep(
    const Streaming* s, View sums, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Apply the triangle's squares within these bounds."""
    if s.order == ANYHOW:
        sweep_of(ANYHOW, s.upper, s, sums, top, bottom, left, right)
    elif s.order == IN_ROWS and s.upper:
        sweep_of(IN_ROWS, True, s, sums, top, bottom, left, right)
    elif s.order == IN_ROWS:
        sweep_of(IN_ROWS, False, s, sums, top, bottom, left, right)
    elif s.upper:
        sweep_of(IN_COLUMNS, True, s, sums, top, bottom, left, right)
    else:
        sweep_of(IN_COLUMNS, False, s, sums, top, bottom, left, right)


cdef inline void subtract_block(const Streaming* s, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left) noexcept nogil:
    """Rows below a block get its terms as one sum, so that rounding errors grow slowly with the size."""
    cdef Py_ssize_t start = s.last + LANES - bottom if s.upper else top, rhs, i
    cdef View sums = part(s.x, s.nrhs, 0)
    cdef char* total
    cdef char* place
    sweep(s, sums, top, bottom, left, left + s.block)
    for rhs in range(s.nrhs):
        for i from start <= i < start + bottom - top by LANES:
            total, place = part(sums, rhs, i).data, part(s.x, rhs, i).data
            store_vec(place, s.x.imag, plus(load_vec(total, s.x.imag), load_vec(place, s.x.imag)))
            store_vec(total, s.x.imag, constant(0))


cdef void fetch_rows(const Streaming* s, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t nrhs) noexcept nogil:
    """Ask for all of them at once, since each may have to come from another core."""
    cdef Py_ssize_t start = s.last + LANES - stop if s.upper else first, rhs, i
    for rhs in range(nrhs * PLANES):
        for i from start <= i < start + stop - first by 64 // REAL_BYTES:
            prefetch(part(s.x, rhs // PLANES, i).data + rhs % PLANES * s.x.imag, 0, 3)


cdef void solve_bands(
    const Streaming* s, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """Rows first..stop and the blocks of columns in start..end."""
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
    """Take in whole blocks of columns as other threads solve them: `known` are solved, and `start` taken in."""
    cdef Streaming* s = <Streaming*>context
    cdef Py_ssize_t first = item * s.share_rows, stop = min(first + s.share_rows, s.last + LANES)
    cdef Py_ssize_t start = 0, known = 0, before, end
    fetch_rows(s, first, stop, 2 * s.nrhs)
    while known < first:
        before, known = known, wait_for(&s.solved, min(start + s.block, first))
        fetch_rows(s, before, known, s.nrhs)
        end = known // s.block * s.block
        if known < first:
            solve_bands(s, first, stop, start, end)
            start = end
    solve_bands(s, first, stop, start, stop)
    publish(&s.solved, stop)


cdef inline Py_ssize_t lead_of(View t) noexcept nogil:
    """The next band, or a few squares further along rows so long that the next would push it out of L1."""
    if lies_by_rows(t):
        return BAND_ROWS * t.row if -LONG_LINE < t.row < LONG_LINE else 4 * LANES * t.col
    return LANES * t.col


cdef void solve_streaming(
    View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t nrhs, Team* team
) noexcept nogil:
    """Threads take turns at the rows, and each follows as far as the others have solved."""
    cdef Py_ssize_t size = padded(n)
    cdef Streaming s
    s.t, s.x, s.n, s.nrhs, s.last, s.upper, s.unit = t, x, n, nrhs, size - LANES, upper, unit
    s.block, s.order = size, ANYHOW
    if nrhs == 1 and t.col == (REAL_BYTES if is_work(t) else ITEM_BYTES):
        s.order = IN_ROWS
    elif nrhs == 1 and t.row == ITEM_BYTES and not is_work(t):
        s.order = IN_COLUMNS
    point_evenly(&s.whole, t.data, t.row, LANES)
    point_evenly(&s.ragged, t.data, t.row, n - s.last)
    s.lead = -lead_of(t) if upper else lead_of(t)
    if n > MAX_LANE_STREAM_SIZE:
        s.block = TILE_DEPTH
        fill_work(part(x, nrhs, 0), nrhs, n, constant(0))
    if team == NULL:
        solve_bands(&s, 0, size, 0, size)
        return
    s.share_rows, s.solved.count = SHARE_OF_ROWS, 0
    if not lies_by_rows(t):
        s.share_rows = max(1, 2 * n // (SHARES_FOR_TWO * team.threads * SHARE_OF_COLUMNS)) * SHARE_OF_COLUMNS
    share(team, stream_share, &s, pieces(size, s.share_rows))
