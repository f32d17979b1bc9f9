# Substitution with one given triangle in each lane, for a few right-hand sides. The matrices are never held whole:
# the triangle passes through L1 a band of rows or columns at a time, and the other triangle is not used.

from pyx.core.loops cimport Layout, pieces
from pyx.drivers.body cimport Group
from pyx.drivers.readahead cimport LEAST_LEAD, MOST_LEAD, Readahead, read_ahead
from pyx.simd.blocks cimport load_run
from pyx.simd.lanes cimport DOTS, subtract_dots, vectors
from pyx.simd.numbers cimport ITEM_BYTES, minus_product, quotient
from pyx.simd.transposes cimport Lines, move_contiguous
from pyx.simd.vector cimport LANES, PLANES, prefetch, vec
from pyx.simd.views cimport View, lies_by_rows, transposed, upside_down, vec_rows
from pyx.triangular.substitution cimport substitute_lower

cdef struct Banding:
    const Lines* lines
    # A lower triangle; an upper one is read from its other end. A line is a row or a column, whichever lies together.
    Py_ssize_t origin, across, along, n
    bint by_rows, unit
    Py_ssize_t lead  # to the same place in the next group, or else in the next band
    Readahead* ahead  # instead, where all of the next group will be read
    vec* band


cdef inline void prefetch_line(const Banding* b, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t member, offset
    for member in range(LANES if b.ahead.streams == 0 else 0):
        for offset from 0 <= offset < length * ITEM_BYTES + 32 by 64:
            prefetch(b.lines.base + b.lines.offsets[member] + start + b.lead + offset, 0, 2)


cdef void load_band(
    const Banding* b, Py_ssize_t line, Py_ssize_t count, Py_ssize_t first, Py_ssize_t length
) noexcept nogil:
    """Elements `first` onward of some rows or columns. Each takes `n` vecs of the band."""
    cdef Py_ssize_t along = b.along, start = b.origin + line * b.across + first * along, index
    cdef View work = vec_rows(b.band, 1)
    if along < 0:
        start, along, work = start + (length - 1) * along, -along, upside_down(work, length)
    for index in range(count):
        if along == ITEM_BYTES:
            prefetch_line(b, start, length)
        load_run(b.lines, start, along, length, work)
        start += b.across
        work.data += b.n * sizeof(vec)


cdef void solve_band_in_memory(
    const Banding* b, Py_ssize_t first, Py_ssize_t size, vec* x, Py_ssize_t ld, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t n = b.n, rhs
    cdef vec* solving = x + first * ld
    if b.by_rows:
        load_band(b, first, size, 0, first + size)
        for rhs in range(width):
            subtract_dots(
                size, False, vectors(solving + rhs, ld, 0), vectors(x + rhs, 0, ld), vectors(b.band, n, 1), first,
                NULL,
            )
        substitute_lower(b.band + first, n, 1, size, b.unit, solving, ld, width)
    else:
        load_band(b, first, size, first, n - first)
        substitute_lower(b.band, 1, n, size, b.unit, solving, ld, width)
        for rhs in range(width):
            subtract_dots(
                n - first - size, False, vectors(solving + size * ld + rhs, ld, 0), vectors(solving + rhs, 0, ld),
                vectors(b.band + size, 1, n), size, NULL,
            )


cdef inline void apply_line(
    bint by_rows, int step, int line, const Lines* lines, char* start, vec* sums, const vec* x, bint diagonal, bint unit
) noexcept nogil:
    """One row or column of a square of DOTS x DOTS, which starts at its lowest address."""
    cdef vec[DOTS] t
    cdef int index
    move_contiguous(False, lines, start, DOTS * PLANES, PLANES, vec_rows(t + (DOTS - 1) * (step < 0), step))
    if diagonal and not by_rows and not unit:
        sums[line] = quotient(sums[line], t[line])
    for index in range(DOTS):
        if by_rows and (not diagonal or index < line):
            sums[line] = minus_product(sums[line], t[index], sums[index] if diagonal else x[index * step])
        elif not by_rows and (not diagonal or index > line):
            sums[index] = minus_product(sums[index], t[index], sums[line] if diagonal else x[line * step])
    if diagonal and by_rows and not unit:
        sums[line] = quotient(sums[line], t[line])


cdef inline void apply_lines(
    bint by_rows, int step, const Banding* b, const Lines* lines, char* start, vec* sums, const vec* x, bint diagonal
) noexcept nogil:
    apply_line(by_rows, step, 0, lines, start, sums, x, diagonal, b.unit)
    apply_line(by_rows, step, 1, lines, start + b.across, sums, x, diagonal, b.unit)
    apply_line(by_rows, step, 2, lines, start + 2 * b.across, sums, x, diagonal, b.unit)
    apply_line(by_rows, step, 3, lines, start + 3 * b.across, sums, x, diagonal, b.unit)


cdef inline void move_sums(bint storing, vec* sums, vec* x, int step) noexcept nogil:
    cdef int index
    for index in range(DOTS):
        if storing:
            x[index * step] = sums[index]
        else:
            sums[index] = x[index * step]


cdef inline void solve_band_in_registers(
    bint by_rows, int step, const Banding* b, Py_ssize_t first, vec* x
) noexcept nogil:
    """For one right-hand side and a whole band of contiguous lines. `step` is -1 for an upper triangle."""
    cdef Lines lines = b.lines[0]
    cdef Py_ssize_t corner = b.origin + first * b.across, along = step * ITEM_BYTES, k
    cdef Py_ssize_t begin = 0 if by_rows else first, end = first + DOTS if by_rows else b.n
    cdef char* start = lines.base + corner + (DOTS - 1) * min(along, 0)
    cdef vec[DOTS] sums
    for k in range(DOTS):
        prefetch_line(b, corner + k * b.across + min(begin * along, (end - 1) * along), end - begin)
    move_sums(False, sums, x + first * step, step)
    for k from 0 <= k < first * by_rows by DOTS:
        apply_lines(True, step, b, &lines, start + k * along, sums, x + k * step, False)
    apply_lines(by_rows, step, b, &lines, start + first * along, sums, x, True)
    move_sums(True, sums, x + first * step, step)
    for k from first + DOTS <= k < end by DOTS:
        move_sums(False, sums, x + k * step, step)
        apply_lines(False, step, b, &lines, start + k * along, sums, x + first * step, False)
        move_sums(True, sums, x + k * step, step)


cdef void stream_lanes(Banding b, bint upper, bint unit, vec* x, Py_ssize_t width) noexcept nogil:
    """The band that is not whole has the longest lines, so that all other squares are whole."""
    cdef Py_ssize_t n = b.n, ld = width, first = 0, size
    cdef bint fast = width == 1 and b.along == ITEM_BYTES
    b.unit = unit
    if upper:
        b.origin, b.across, b.along = (n - 1) * (b.across + b.along), -b.across, -b.along
        x, ld = x + (n - 1) * ld, -ld
    b.lead = b.lead or DOTS * b.across
    while first < n:
        size = min(n - first, <Py_ssize_t>DOTS) if b.by_rows or first else (n - 1) % DOTS + 1
        read_ahead(b.ahead)
        if size < DOTS or not fast:
            solve_band_in_memory(&b, first, size, x, ld, width)
        elif b.by_rows and upper:
            solve_band_in_registers(True, -1, &b, first, x)
        elif b.by_rows:
            solve_band_in_registers(True, 1, &b, first, x)
        elif upper:
            solve_band_in_registers(False, -1, &b, first, x)
        else:
            solve_band_in_registers(False, 1, &b, first, x)
        first += size


cdef void stream_group(Group* group, Triangle t, bint whole, vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t n = layout.n, span = LANES * group.lines[0].stride
    cdef View a = View(NULL, layout.rows[0], layout.cols[0], 0)
    cdef Readahead ahead
    cdef Banding b
    b.lines, b.band, b.n, b.origin, b.by_rows = group.lines, group.a, n, 0, lies_by_rows(a) != t.transposed
    if not lies_by_rows(a):
        a = transposed(a)
    b.across, b.along, b.lead = a.row, a.col, span if 0 < span <= MOST_LEAD else 0
    # Each of the two triangles fetches half of the next group.
    b.ahead, ahead.streams = &ahead, whole and 0 < b.lead <= 2 * LANES * n * n * ITEM_BYTES
    ahead.next[0] = b.lines.base + max(span, <Py_ssize_t>LEAST_LEAD) + t.upper * span // 2
    ahead.step[0] = span // (2 * pieces(n, DOTS)) + 1
    stream_lanes(b, t.upper, t.unit, x, nrhs)
