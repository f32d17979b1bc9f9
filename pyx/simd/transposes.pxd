# Moves numbers between arrays and vectors. Each lane follows its own line through the array: a member of the batch, or
# a row or column of one matrix. `storing` gives the direction, so each walk is written once.

from pyx.simd.numbers cimport COMPLEX, make
from pyx.simd.vector cimport (
    LANES, PLANES, QUAD, REAL_BYTES, VECTOR_BYTES, even_quads, evens, lane, load, load_first, load_ints, load_quads,
    loose_int, loose_real, odd_quads, odds, plane, splat, store, store_first, store_ints, store_quads, vec, weave_high,
    weave_low, zip_high, zip_low,
)
from pyx.simd.views cimport View, load_vec, part, store_vec

cdef struct Lines:
    char* base
    # Lanes past `count` repeat the first line. They need no mask, because every store writes lane 0 last.
    Py_ssize_t offsets[LANES]
    Py_ssize_t count
    Py_ssize_t stride  # between lines, or 0 if they are not evenly spaced


cdef inline void point_evenly(Lines* lines, char* base, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t line
    lines.base, lines.stride, lines.count = base, stride, count
    if count == LANES:
        for line in range(LANES):
            lines.offsets[line] = line * stride
    else:
        for line in range(LANES):
            lines.offsets[line] = line * stride if line < count else 0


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
