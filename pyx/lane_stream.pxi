# Substitution with one given triangle in each lane, for a few right-hand sides. The matrices are never held whole:
# the triangle passes through L1 a band of rows or columns at a time, and the other triangle is not read.

cdef struct Banding:
    const Lines* lines
    Py_ssize_t origin, row, col, n  # of a lower triangle; an upper one is read from its other end
    Py_ssize_t lead  # to the same place in the next group, or 0 if that is too far ahead to stay in cache
    vec* band


cdef void load_band(
    const Banding* b, Py_ssize_t line, Py_ssize_t first, Py_ssize_t length, bint by_rows
) noexcept nogil:
    """Elements `first` onward of up to DOTS rows or columns from `line` on. Each takes `n` vecs of the band."""
    cdef Py_ssize_t across = b.row if by_rows else b.col, along = b.col if by_rows else b.row
    cdef Py_ssize_t start = b.origin + line * across + first * along, index, member, offset
    cdef Py_ssize_t lead = b.lead or DOTS * across
    cdef View work = vec_rows(b.band, 1)
    if along < 0:
        start, along, work = start + (length - 1) * along, -along, upside_down(work, length)
    for index in range(min(b.n - line, <Py_ssize_t>DOTS)):
        if along == ITEM_BYTES:
            for member in range(LANES):
                for offset from 0 <= offset < length * ITEM_BYTES + 32 by 64:
                    prefetch(b.lines.base + b.lines.offsets[member] + start + lead + offset, 0, 2)
        load_run(b.lines, start, along, length, work)
        start += across
        work.data += b.n * sizeof(vec)


cdef void stream_lanes(Banding b, bint upper, bint unit, vec* x, Py_ssize_t width) noexcept nogil:
    cdef bint by_rows = max(b.col, -b.col) <= max(b.row, -b.row)
    cdef Py_ssize_t n = b.n, ld = width, first, size, side
    cdef vec* solving
    if upper:
        b.origin, b.row, b.col = (n - 1) * (b.row + b.col), -b.row, -b.col
        x, ld = x + (n - 1) * ld, -ld
    for first from 0 <= first < n by DOTS:
        size, solving = min(n - first, <Py_ssize_t>DOTS), x + first * ld
        if by_rows:
            load_band(&b, first, 0, first + size, True)
            for side in range(width):
                subtract_dots(
                    size, False, vectors(solving + side, ld, 0), vectors(x + side, 0, ld), vectors(b.band, n, 1), first,
                    NULL,
                )
            substitute_lower(b.band + first, n, 1, size, unit, solving, ld, width)
        else:
            load_band(&b, first, first, n - first, False)
            substitute_lower(b.band, 1, n, size, unit, solving, ld, width)
            for side in range(width):
                subtract_dots(
                    n - first - size, False, vectors(solving + DOTS * ld + side, ld, 0), vectors(solving + side, 0, ld),
                    vectors(b.band + DOTS, 1, n), DOTS, NULL,
                )


cdef plane solve_streamed_group(Group* group, Py_ssize_t width, plane info) noexcept nogil:
    """Solve in `group.x`, and return the info with any zero on the diagonal."""
    cdef const Task* task = group.task
    cdef Py_ssize_t n = task.n, span = LANES * group.lines[<int>MATRIX_SLOT].stride, i
    cdef plane total = splat(0)
    cdef Banding b
    b.lines, b.band, b.n, b.origin = &group.lines[MATRIX_SLOT], group.a, n, 0
    b.row, b.col, b.lead = task.rows[<int>MATRIX_SLOT], task.cols[<int>MATRIX_SLOT], span if span <= MOST_LEAD else 0
    if task.transpose:
        b.row, b.col = b.col, b.row
    if task.source == TRIANGLE:
        stream_lanes(b, task.upper, task.unitriangular, group.x, width)
    else:
        if not task.transpose:
            permute_lanes(group.x, n, width, group.pivots, False)
        stream_lanes(b, False, not task.transpose, group.x, width)
        stream_lanes(b, True, task.transpose, group.x, width)
        if task.transpose:
            permute_lanes(group.x, n, width, group.pivots, True)
    # A division by zero leaves something that is not finite, so the diagonal is rarely read again.
    for i in range(n):
        total = total + magnitude(group.x[i * width])
    if not task.reports_zeros or everywhere(greater(splat(INFINITY), total)):
        return info
    load_run(b.lines, 0, b.row + b.col, n, vec_rows(b.band, 1))
    return choose(equal(info, splat(0)), first_zero_lanes(b.band, 0, n), info)
