# Copies one matrix to and from a work array, or the column-major array that LAPACK gets.

from pyx.core.loops cimport pieces
from pyx.runtime.pool cimport Team, share
from pyx.simd.blocks cimport transfer
from pyx.simd.numbers cimport ITEM_BYTES
from pyx.simd.transposes cimport Lines, move_adjacent, point_evenly
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, VECTOR_BYTES, loose_real, real
from pyx.simd.views cimport View, lies_by_rows, part

cdef enum:
    COPY_ROWS = 16
    SHARED_LINES = 64  # that one thread of a team copies at a time
    LIBRARY_BAND = 64  # rows that are copied at a time, so that a transposing copy stays in cache


cdef struct Copying:
    bint storing, lower
    View array, work
    Py_ssize_t m, n


cdef inline void move_rows(bint storing, const Copying* copy, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    """Memory is fastest from one end of a row to the other."""
    cdef View across = View(NULL, VECTOR_BYTES, REAL_BYTES, copy.work.imag)
    cdef Py_ssize_t whole = copy.n // LANES, rest = copy.n % LANES, count, i
    cdef char* row
    for i in range(top, bottom):
        row, across.data = part(copy.array, i, 0).data, part(copy.work, i, 0).data
        count = min(i // LANES + 1, whole) if copy.lower else whole
        move_adjacent(storing, row, LANES, LANES * ITEM_BYTES, count, across)
        move_adjacent(storing, row + whole * LANES * ITEM_BYTES, rest, 0, rest > 0, part(across, whole, 0))


cdef void copy_lines(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Some rows or some columns, whichever lie together in the array."""
    cdef Copying* copy = <Copying*>context
    cdef View array = copy.array
    cdef bint by_rows = lies_by_rows(array)
    cdef Py_ssize_t first = item * SHARED_LINES, start, i, j, height = COPY_ROWS if by_rows else copy.m
    cdef Py_ssize_t top = first if by_rows else 0, bottom = min(first + SHARED_LINES, copy.m) if by_rows else copy.m
    cdef Py_ssize_t left = 0 if by_rows else first, right = copy.n if by_rows else min(first + SHARED_LINES, copy.n)
    cdef Lines whole, ragged
    if by_rows and array.col == ITEM_BYTES:
        if copy.storing:
            move_rows(True, copy, top, bottom)
        else:
            move_rows(False, copy, top, bottom)
        return
    point_evenly(&whole, array.data, array.col, LANES)
    point_evenly(&ragged, array.data, array.col, (copy.n - 1) % LANES + 1)
    for i from top <= i < bottom by height:
        for j from left <= j < right by LANES:
            start = max(i, j) if copy.lower else i
            transfer(
                copy.storing, &whole if j + LANES <= copy.n else &ragged, start * array.row + j * array.col, array.row,
                max(min(i + height, bottom) - start, 0), part(copy.work, start, j),
            )


cdef void copy_matrix(
    bint storing, View array, View work, Py_ssize_t m, Py_ssize_t n, bint lower, Team* team
) noexcept nogil:
    cdef Copying copy = Copying(storing, lower, array, work, m, n)
    cdef Py_ssize_t lines = m if lies_by_rows(array) else n
    share(team if lines > SHARED_LINES else NULL, copy_lines, &copy, pieces(lines, SHARED_LINES))


cdef inline bint copy_column(
    View target, View source, Py_ssize_t first, Py_ssize_t stop, real imag_sign
) noexcept nogil:
    """Return whether all is finite."""
    cdef Py_ssize_t i
    cdef real value
    cdef int component
    cdef bint finite = True
    for i in range(first, stop):
        for component in range(PLANES):
            value = (<loose_real*>(source.data + i * source.row + component * source.imag))[0]
            if component:
                value *= imag_sign
            (<loose_real*>(target.data + i * target.row + component * target.imag))[0] = value
            finite &= value - value == 0
    return finite


cdef bint copy_band(
    View target, View source, Py_ssize_t m, Py_ssize_t n, Py_ssize_t lowest, Py_ssize_t highest
) noexcept nogil:
    cdef Py_ssize_t top, j, first, stop, height = m if source.row == target.row else LIBRARY_BAND
    cdef bint finite = True
    for top from 0 <= top < m by height:
        for j in range(n):
            first, stop = max(top, j - highest), min(top + height, m, j - lowest + 1)
            finite &= copy_column(part(target, 0, j), part(source, 0, j), first, stop, 1)
    return finite
