# The building blocks that are too large to repeat in every kernel.

from pyx.core.loops cimport Loop
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.transposes cimport Lines, move_adjacent, move_contiguous
from pyx.simd.vector cimport LANES, PLANES, QUAD, VECTOR_BYTES
from pyx.simd.views cimport View

cdef enum:
    TILE_VECS = 3 - 2 * COMPLEX * (1 - VECTOR_BYTES // 64)  # the width of a register tile
    TILE_DEPTH = 96 * 64 // VECTOR_BYTES  # keeps a strip of the right factor in L1

cdef enum Finish:
    SUBTRACT_TERMS  # one by one, as the other kernels do
    SUBTRACT_SUM  # rounds c once, so that errors grow slowly; for sizes that the lanes do not serve
    SOLVE_UNIT
    SOLVE_DIVIDING

# Point the lanes at steps `first` onward of a loop. Return how many steps from there are evenly spaced.
cdef Py_ssize_t point_lanes(
    Lines* lines, char* base, const Loop* loop, int array, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil

# Element `index` of every line, at `offset + index * step`, is row `index` of a work array. That comes in its parts,
# because a struct would pass through memory, and reading it back would cost more than a short run.
cdef void load_rows_of(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, char* data, Py_ssize_t row,
    Py_ssize_t imag,
) noexcept nogil
cdef void store_rows_of(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, char* data, Py_ssize_t row,
    Py_ssize_t imag,
) noexcept nogil

# The same, a real at a time, for imaginary parts that lie `imag` bytes on.
cdef void move_scattered(
    bint storing, const Lines* lines, char* base, Py_ssize_t step, Py_ssize_t imag, Py_ssize_t length, View work
) noexcept nogil

# For `strips`, whose views c, a and b would be copied once more as arguments.
# c -= a b, where c is an m x n work array and b has its strides. A solve goes on with the triangle that follows in a.
cdef void strips_of(const View* views, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, Finish finish) noexcept nogil

# The same in blocks that stay in cache, without a solve.
cdef void subtract_product(
    View c, View a, View b, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, Finish finish
) noexcept nogil


cdef inline void strips(
    View c, View a, View b, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, Finish finish
) noexcept nogil:
    cdef View[3] views
    views[0], views[1], views[2] = c, a, b
    if n > 0:
        strips_of(views, m, n, depth, finish)


cdef inline void load_run(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    load_rows_of(lines, offset, step, length, work.data, work.row, work.imag)


cdef inline void store_run(
    const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    store_rows_of(lines, offset, step, length, work.data, work.row, work.imag)


cdef inline void transfer(
    bint storing, const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    if storing:
        store_run(lines, offset, step, length, work)
    else:
        load_run(lines, offset, step, length, work)


cdef inline void transfer_in_line(
    bint storing, const Lines* lines, Py_ssize_t offset, Py_ssize_t step, Py_ssize_t length, View work
) noexcept nogil:
    """The common cases without a call, so that a constant length unrolls them."""
    if lines.stride == ITEM_BYTES and lines.count == LANES:
        move_adjacent(storing, lines.base + offset, LANES, step, length, work)
    elif step == ITEM_BYTES and length * PLANES >= QUAD:
        move_contiguous(storing, lines, lines.base + offset, length * PLANES, PLANES, work)
    else:
        transfer(storing, lines, offset, step, length, work)
