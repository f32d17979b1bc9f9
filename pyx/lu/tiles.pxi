# LU of one matrix in a row-major work array. A block of columns is factored a panel at a time, and then updates the
# rest. All but the panels is register tiles. Rows are padded with zeros to a whole number of vectors.
# Uses: panel.pxi

from libc.string cimport memset

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport MAX_LANE_SIZE
from pyx.drivers.readahead cimport Readahead
from pyx.runtime.pool cimport Team, share
from pyx.simd.blocks cimport SOLVE_UNIT, SUBTRACT_SUM, SUBTRACT_TERMS, Finish, strips, subtract_product
from pyx.simd.vector cimport LANES, REAL_BYTES, VECTOR_BYTES, vec
from pyx.simd.views cimport View, load_vec, padded, part, store_vec
from pyx.triangular.kernels cimport solve_tiles

cdef enum:
    BLOCK = 96  # columns that are factored before the rest is updated
    UPDATE_WIDTH = 48  # columns that one thread of a team updates at a time

cdef struct Factoring:
    View a
    Py_ssize_t m, n
    int* pivots  # 0-based
    vec* panel
    bint pivoting
    Py_ssize_t block  # the first column of the block whose update is under way
    Py_ssize_t update_width
    Readahead* ahead


cdef void swap_rows(
    View a, Py_ssize_t width, const int* pivots, Py_ssize_t first, Py_ssize_t stop, bint backwards
) noexcept nogil:
    cdef Py_ssize_t index, k, offset
    cdef char* upper
    cdef char* lower
    cdef vec kept
    for index in range(first, stop):
        k = first + stop - 1 - index if backwards else index
        upper, lower = a.data + k * a.row, a.data + pivots[k] * a.row
        for offset from 0 <= offset < width * REAL_BYTES by VECTOR_BYTES:
            kept = load_vec(upper + offset, a.imag)
            store_vec(upper + offset, a.imag, load_vec(lower + offset, a.imag))
            store_vec(lower + offset, a.imag, kept)


cdef inline Finish summing(const Factoring* lu) noexcept nogil:
    return SUBTRACT_SUM if max(lu.m, lu.n) > MAX_LANE_SIZE else SUBTRACT_TERMS


cdef void update_columns(
    Factoring* lu, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """Apply the eliminations of columns first..stop to later columns, whose rows are swapped already."""
    cdef View a = lu.a
    stop = min(stop, lu.m)
    solve_tiles(part(a, first, first), stop - first, False, True, part(a, first, column), width, NULL)
    subtract_product(
        part(a, stop, column), part(a, stop, first), part(a, first, column), lu.m - stop, width, stop - first,
        summing(lu),
    )


cdef void factor_block(Factoring* lu, Py_ssize_t block, Py_ssize_t stop) noexcept nogil:
    """In Crout's order, so that a tile is finished in one visit. Rows are swapped within the block alone."""
    cdef View a = lu.a, corner
    cdef Py_ssize_t first, height, steps, end = min(stop, lu.m)
    for first from block <= first < end by LANES:
        corner, height, steps = part(a, first, first), lu.m - first, min(end - first, <Py_ssize_t>LANES)
        if first > block:
            strips(corner, part(a, first, block), part(a, block, first), height, LANES, first - block, summing(lu))
        factor_panel(corner, height, stop - first, lu.pivoting, lu.panel, lu.pivots + first, first, lu.ahead)
        if lu.pivoting:
            swap_rows(part(a, 0, block), stop - block, lu.pivots, first, first + steps, False)
        finish_panel(corner, steps, lu.panel)
        strips(
            part(corner, 0, LANES), part(a, first, block), part(a, block, first + LANES), steps, stop - first - LANES,
            first - block, SOLVE_UNIT,
        )


cdef void update_part(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Item 0 updates and factors the next block. Others update what lies beyond it, and the last swap rows behind."""
    cdef Factoring* lu = <Factoring*>context
    cdef Py_ssize_t stop = min(lu.block + BLOCK, lu.m, lu.n), following = lu.block + BLOCK
    cdef Py_ssize_t column = following, width = BLOCK
    if item >= parts_ahead(lu):
        column = (item - parts_ahead(lu)) * lu.update_width
        swap_rows(part(lu.a, 0, column), min(lu.update_width, lu.block - column), lu.pivots, lu.block, stop, False)
        return
    if item:
        column, width = following + BLOCK + (item - 1) * lu.update_width, lu.update_width
    width = min(width, lu.n - column)
    swap_rows(part(lu.a, 0, column), width, lu.pivots, lu.block, stop, False)
    update_columns(lu, lu.block, stop, column, width)
    if item == 0:
        factor_block(lu, column, column + width)


cdef inline Py_ssize_t parts_ahead(const Factoring* lu) noexcept nogil:
    cdef Py_ssize_t columns = lu.n - lu.block - BLOCK
    return (columns > 0) + pieces(max(columns - BLOCK, 0), lu.update_width)


cdef void factor_tiles(Factoring* lu, Team* team) noexcept nogil:
    cdef Py_ssize_t block
    memset(part(lu.a, lu.m, 0).data, 0, (padded(lu.m) - lu.m) * lu.a.row)
    lu.update_width = 4 * UPDATE_WIDTH
    if team != NULL:
        lu.update_width = UPDATE_WIDTH * max(1, min(4, lu.n // (4 * UPDATE_WIDTH * team.threads)))
    factor_block(lu, 0, min(lu.n, <Py_ssize_t>BLOCK))
    for block from 0 <= block < min(lu.m, lu.n) by BLOCK:
        lu.block = block
        if lu.n > BLOCK:
            share(team, update_part, lu, parts_ahead(lu) + pieces(block, lu.update_width))
