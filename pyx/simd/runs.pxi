# Moves runs of elements between the lanes and arrays of any layout.

from pyx.core.loops cimport Loop, offset_of
from pyx.simd.numbers cimport ITEM_BYTES
from pyx.simd.transposes cimport Lines, move_adjacent, move_contiguous, move_step, point_evenly
from pyx.simd.vector cimport LANES, PLANES, QUAD, REAL_BYTES, VECTOR_BYTES, loose_real, real, vec
from pyx.simd.views cimport View, part, store_vec, vec_rows

cdef Py_ssize_t point_lanes(
    Lines* lines, char* base, const Loop* loop, int array, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t count = min(<Py_ssize_t>LANES, stop - first), line
    cdef Py_ssize_t stride = loop.strides[loop.depth - 1][array], extent = loop.extents[loop.depth - 1]
    cdef Py_ssize_t left = min(stop - first, extent - first % extent) if loop.depth > 1 else stop - first
    cdef Py_ssize_t offset = offset_of(loop, array, first)
    if left >= count:
        point_evenly(lines, base + offset, stride, count)
        return left
    cdef Py_ssize_t runs = loop.extents[loop.depth - 2] - first // extent % loop.extents[loop.depth - 2]
    cdef Py_ssize_t jump = loop.strides[loop.depth - 2][array] - extent * stride
    lines.base, lines.stride, lines.count = base, 0, count
    for line in range(LANES):
        lines.offsets[line] = offset if line < count else lines.offsets[0]
        if line + 1 < count:
            left -= 1
            offset += stride
            if left == 0:
                left, runs, offset = extent, runs - 1, offset + jump
                if runs == 0:
                    runs, offset = loop.extents[loop.depth - 2], offset_of(loop, array, first + line + 1)
    return 0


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
    cdef char* base = lines.base + offset
    if lines.stride == ITEM_BYTES and lines.count == LANES:
        move_adjacent(storing, base, LANES, step, length, work)
    elif lines.stride == ITEM_BYTES:
        move_adjacent(storing, base, lines.count, step, length, work)
    elif step == ITEM_BYTES and length * PLANES >= QUAD:
        move_contiguous(storing, lines, base, length * PLANES, PLANES, work)
    else:
        move_spaced(storing, lines, base, step, length, work)


cdef void load_rows_of(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, char* data, Py_ssize_t row,
    Py_ssize_t imag,
) noexcept nogil:
    move_run(False, lines, offset, step, length, View(data, row, REAL_BYTES, imag))


cdef void store_rows_of(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, char* data, Py_ssize_t row,
    Py_ssize_t imag,
) noexcept nogil:
    move_run(True, lines, offset, step, length, View(data, row, REAL_BYTES, imag))
