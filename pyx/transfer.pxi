# Moves numbers between arrays of any layout and vectors. Each lane follows its own line through the array: a member
# of the batch, or a row or column of one matrix. `storing` gives the direction, so each walk is written once.

cdef struct View:
    # A matrix, with strides in bytes. The caller's arrays interleave real and imaginary parts; work arrays keep the
    # real parts of a row together, so that a `vec` loads without shuffles.
    char* data
    Py_ssize_t row, col, imag

cdef struct Lines:
    char* base
    # Lanes past `count` repeat the first line. They need no mask, because every store writes lane 0 last.
    Py_ssize_t offsets[LANES]
    Py_ssize_t count
    Py_ssize_t stride  # between lines, or 0 if they are not evenly spaced


cdef inline View part(View a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    a.data += i * a.row + j * a.col
    return a


cdef inline View transposed(View a) noexcept nogil:
    a.row, a.col = a.col, a.row
    return a


cdef inline View upside_down(View a, Py_ssize_t rows) noexcept nogil:
    a = part(a, rows - 1, 0)
    a.row = -a.row
    return a


cdef inline bint is_work(View a) noexcept nogil:
    """Only a work array keeps its planes apart."""
    return a.imag != REAL_BYTES


cdef inline bint lies_by_rows(View a) noexcept nogil:
    return max(a.col, -a.col) <= max(a.row, -a.row)


cdef inline vec broadcast(const char* address, Py_ssize_t imag) noexcept nogil:
    return make(splat((<loose_real*>address)[0]), splat((<loose_real*>(address + COMPLEX * imag))[0]))


cdef inline vec element(View a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """In every lane."""
    return broadcast(part(a, i, j).data, a.imag)


cdef inline void set_element(View a, Py_ssize_t i, Py_ssize_t j, vec value) noexcept nogil:
    cdef char* address = part(a, i, j).data
    (<loose_real*>address)[0] = lane(value.re, 0)
    if COMPLEX:
        (<loose_real*>(address + a.imag))[0] = lane(value.im, 0)


cdef inline vec load_vec(const char* address, Py_ssize_t imag) noexcept nogil:
    return make(load(address), load(address + COMPLEX * imag))


cdef inline vec entry(View a, Py_ssize_t i, Py_ssize_t j, bint in_lanes) noexcept nogil:
    """Of the matrices that lie one to a lane, or else of a single one."""
    return load_vec(part(a, i, j).data, a.imag) if in_lanes else element(a, i, j)


cdef inline View lane_view(const vec* a, Py_ssize_t ld) noexcept nogil:
    return View(<char*>a, ld * <Py_ssize_t>sizeof(vec), sizeof(vec), VECTOR_BYTES)


cdef inline void store_vec(char* address, Py_ssize_t imag, vec value) noexcept nogil:
    store(address, value.re)
    if COMPLEX:
        store(address + imag, value.im)


cdef inline View vec_rows(vec* first, Py_ssize_t step) noexcept nogil:
    """Every `step`th of an array of vecs, as the rows of a work array."""
    return View(<char*>first, step * <Py_ssize_t>sizeof(vec), REAL_BYTES, VECTOR_BYTES)


cdef inline void aim_evenly(Lines* lines, char* base, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t line
    lines.base, lines.stride, lines.count = base, stride, count
    if count == LANES:
        for line in range(LANES):
            lines.offsets[line] = line * stride
    else:
        for line in range(LANES):
            lines.offsets[line] = line * stride if line < count else 0


cdef Py_ssize_t aim(
    Lines* lines, char* base, const Loop* loop, int slot, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Point the lanes at steps `first` onward of a loop. Return how many steps from there are evenly spaced."""
    cdef Py_ssize_t count = min(<Py_ssize_t>LANES, stop - first), line
    cdef Py_ssize_t stride = loop.strides[loop.depth - 1][slot], extent = loop.extents[loop.depth - 1]
    cdef Py_ssize_t left = min(stop - first, extent - first % extent) if loop.depth > 1 else stop - first
    cdef Py_ssize_t offset = offset_of(loop, slot, first)
    if left >= count:
        aim_evenly(lines, base + offset, stride, count)
        return left
    cdef Py_ssize_t runs = loop.extents[loop.depth - 2] - first // extent % loop.extents[loop.depth - 2]
    cdef Py_ssize_t jump = loop.strides[loop.depth - 2][slot] - extent * stride
    lines.base, lines.stride, lines.count = base, 0, count
    for line in range(LANES):
        lines.offsets[line] = offset if line < count else lines.offsets[0]
        if line + 1 < count:
            left -= 1
            offset += stride
            if left == 0:
                left, runs, offset = extent, runs - 1, offset + jump
                if runs == 0:
                    runs, offset = loop.extents[loop.depth - 2], offset_of(loop, slot, first + line + 1)
    return 0


cdef inline void transpose_quads(plane* block) noexcept nogil:
    """Transpose each QUAD x QUAD square of QUAD planes."""
    cdef plane[4] before
    cdef int stage, index
    for stage in range(QUAD // 2):
        for index in range(QUAD):
            before[index] = block[index]
        for index in range(QUAD // 2):
            block[2 * index] = zip_low(before[index], before[index + QUAD // 2])
            block[2 * index + 1] = zip_high(before[index], before[index + QUAD // 2])


cdef inline void exchange_quads(plane* square) noexcept nogil:
    """Transpose four 64-byte planes, QUAD apart, in pieces of 16 bytes."""
    cdef plane[4] before
    cdef int stage, index
    for stage in range(2):
        for index in range(4):
            before[index] = square[index * QUAD]
        for index in range(2):
            square[index * QUAD] = even_quads(before[2 * index], before[2 * index + 1])
            square[(index + 2) * QUAD] = odd_quads(before[2 * index], before[2 * index + 1])


cdef inline void move_step(
    bint storing, int reals, const Lines* lines, char* base, int planes, View work
) noexcept nogil:
    """Transpose QUAD reals of each line, which loads and stores can put in place, or else 64 bytes of each."""
    cdef plane[16] square
    cdef int index
    for index in range(reals):
        if storing:
            square[index] = load(work.data + index // planes * work.row + index % planes * work.imag)
        elif reals == QUAD:
            square[index] = load_quads(base, lines.offsets + index)
        else:
            square[index] = load(base + lines.offsets[index])
    for index in range(reals // QUAD):
        transpose_quads(square + index * QUAD)
    for index in range(QUAD if reals > QUAD else 0):
        exchange_quads(square + index)
    for index in reversed(range(reals)):
        if not storing:
            store(work.data + index // planes * work.row + index % planes * work.imag, square[index])
        elif reals == QUAD:
            store_quads(base, lines.offsets + index, square[index])
        else:
            store(base + lines.offsets[index], square[index])


cdef inline void move_contiguous(
    bint storing, const Lines* lines, char* base, Py_ssize_t reals, int planes, View work
) noexcept nogil:
    """Each line holds at least QUAD reals in a row. The last step overlaps the one before, and reads nothing beyond."""
    cdef Py_ssize_t whole = reals // LANES * LANES if VECTOR_BYTES == 64 else 0, start, first
    for first from 0 <= first < whole by LANES:
        move_step(storing, LANES, lines, base + first * REAL_BYTES, planes, part(work, first // planes, 0))
    for start from whole <= start < reals by QUAD:
        first = min(start, reals - QUAD)
        move_step(storing, QUAD, lines, base + first * REAL_BYTES, planes, part(work, first // planes, 0))


cdef inline vec load_adjacent(const char* address, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t reals = count * PLANES
    cdef plane low = load(address) if reals >= LANES else load_first(address, reals), high = splat(0)
    if not COMPLEX:
        return make(low, low)
    if reals > LANES:
        high = load(address + VECTOR_BYTES) if count == LANES else load_first(address + VECTOR_BYTES, reals - LANES)
    return make(evens(low, high), odds(low, high))


cdef inline void store_adjacent(char* address, Py_ssize_t count, vec value) noexcept nogil:
    cdef plane low = weave_low(value.re, value.im) if COMPLEX else value.re, high = weave_high(value.re, value.im)
    store_some(address, low, count * PLANES)
    if count * PLANES > LANES and COMPLEX:
        store_some(address + VECTOR_BYTES, high, count * PLANES - LANES)


cdef inline void store_some(char* address, plane value, Py_ssize_t count) noexcept nogil:
    if count >= LANES:
        store(address, value)
    else:
        store_first(address, value, count)


cdef inline void move_adjacent(
    bint storing, char* base, Py_ssize_t lines, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(length):
        if storing:
            store_adjacent(base + index * step, lines, load_vec(work.data + index * work.row, work.imag))
        else:
            store_vec(work.data + index * work.row, work.imag, load_adjacent(base + index * step, lines))


cdef void move_scattered(
    bint storing, const Lines* lines, char* base, Py_ssize_t step, Py_ssize_t imag, Py_ssize_t length, View work
) noexcept nogil:
    cdef Py_ssize_t index, line
    cdef int component
    cdef char* source
    cdef real* place
    for index in range(length):
        for component in range(PLANES):
            source = base + index * step + component * imag
            place = <real*>(work.data + index * work.row + component * work.imag)
            if storing:
                for line in reversed(range(LANES)):
                    (<loose_real*>(source + lines.offsets[line]))[0] = place[line]
            else:
                for line in range(LANES):
                    place[line] = (<loose_real*>(source + lines.offsets[line]))[0]


cdef inline Py_ssize_t load_alternate(
    int reals, const Lines* lines, char* base, Py_ssize_t first, Py_ssize_t length, View work
) noexcept nogil:
    """Transpose the gaps too, and drop them. Return the first element left; the last has no gap after it."""
    cdef vec[16] both
    cdef int count = reals // (2 * PLANES), index
    while first + count < length:
        move_step(False, reals, lines, base + 2 * first * ITEM_BYTES, PLANES, vec_rows(both, 1))
        for index in range(count):
            store_vec(part(work, first + index, 0).data, work.imag, both[2 * index])
        first += count
    return first


cdef void move_spaced(
    bint storing, const Lines* lines, char* base, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    cdef Py_ssize_t done = 0
    if step == 2 * ITEM_BYTES and VECTOR_BYTES == 64 and not storing:  # such as the real parts of an array
        done = load_alternate(LANES, lines, base, done, length, work)
    if ITEM_BYTES == 16:
        while done < length:
            move_step(storing, QUAD, lines, base + done * step, PLANES, part(work, done, 0))
            done += 1
    elif step == 2 * ITEM_BYTES and ITEM_BYTES == 4 and not storing:
        done = load_alternate(QUAD, lines, base, done, length, work)
    move_scattered(storing, lines, base + done * step, step, REAL_BYTES, length - done, part(work, done, 0))


cdef inline void move_run(
    bint storing, const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    """Element `index` of every line, at `offset + index * step`, is row `index` of the work array."""
    cdef char* base = lines.base + offset
    if lines.stride == ITEM_BYTES and lines.count == LANES:
        move_adjacent(storing, base, LANES, step, length, work)
    elif lines.stride == ITEM_BYTES:
        move_adjacent(storing, base, lines.count, step, length, work)
    elif step == ITEM_BYTES and length * PLANES >= QUAD:
        move_contiguous(storing, lines, base, length * PLANES, PLANES, work)
    else:
        move_spaced(storing, lines, base, step, length, work)


cdef void load_run(const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work) noexcept nogil:
    move_run(False, lines, offset, step, length, work)


cdef void store_run(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    move_run(True, lines, offset, step, length, work)


cdef inline void transfer(
    bint storing, const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    """`move_run`, out of line."""
    if storing:
        store_run(lines, offset, step, length, work)
    else:
        load_run(lines, offset, step, length, work)


cdef inline void move_work_block(bint storing, const Lines* rows, View block, View columns) noexcept nogil:
    """Transpose LANES x LANES elements of a work array, whose rows `rows` is spaced for."""
    cdef int component
    for component in range(PLANES):
        move_contiguous(storing, rows, block.data + component * block.imag, LANES, 1, columns)
        columns.data += columns.imag


cdef inline void store_reals(const Lines* lines, plane values) noexcept nogil:
    cdef Py_ssize_t line
    if lines.stride == REAL_BYTES:
        store_some(lines.base, values, lines.count)
        return
    for line in reversed(range(LANES)):
        (<loose_real*>(lines.base + lines.offsets[line]))[0] = lane(values, line)


cdef inline void store_integers(const Lines* lines, Py_ssize_t offset, plane values) noexcept nogil:
    cdef int[LANES] integers
    cdef Py_ssize_t line
    if lines.stride == sizeof(int) and lines.count == LANES:
        store_ints(lines.base + offset, values)
        return
    store_ints(integers, values)
    for line in reversed(range(LANES)):
        (<loose_int*>(lines.base + offset + lines.offsets[line]))[0] = integers[line]


cdef inline void move_integers(
    bint storing, const Lines* lines, Py_ssize_t step, Py_ssize_t count, plane* values
) noexcept nogil:
    cdef Py_ssize_t index, line
    for index in range(count):
        if storing:
            store_integers(lines, index * step, values[index])
        else:
            for line in range(LANES):
                (<int*>(values + index))[line] = (<loose_int*>(lines.base + index * step + lines.offsets[line]))[0]
    # All are gathered before any is read back as a vector, which has to wait for the narrow stores.
    for index in range(0 if storing else count):
        values[index] = load_ints(values + index)
