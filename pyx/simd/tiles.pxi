# Matrix products and triangular solves on one register tile, with no packing. The triangle or left factor is read
# where it lies, one element at a time, so it may have any strides. The other operands are work arrays.

from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, constant, minus_product, plus, quotient
from pyx.simd.vector cimport LANES, PLANES, VECTOR_BYTES, prefetch, vec
from pyx.simd.views cimport View, broadcast, is_work, load_vec, part, store_vec

cdef enum:
    WIDE_REGISTERS = VECTOR_BYTES // 64  # 32 of them, against 16
    TILE_ROWS = 4 + 4 * WIDE_REGISTERS * (1 - COMPLEX)
    MOST_ROWS = 8
    NARROW_ROWS = 8 - 4 * COMPLEX  # of a tile one vector wide
    SHALLOW = 48  # products up to this depth come from within a block, which is in cache
    # Rows of a block of the left factor. At LU's depth of 96 that takes at most 144 KB, and so fits an L2 of 256 KB.
    TILE_HEIGHT = 192 - 96 * (ITEM_BYTES // 16)


cdef struct Tile:
    int height, width  # constants, so that the sums stay in registers
    vec* sums  # row by row
    Py_ssize_t* offsets  # of the rows of the left factor


cdef inline void subtract_column(
    Tile tile, int first, const char* column, Py_ssize_t imag, const vec* across
) noexcept nogil:
    cdef vec factor
    cdef int i, j
    for i in range(tile.height):
        if i >= first:
            factor = broadcast(column + tile.offsets[i], imag)
            for j in range(tile.width):
                tile.sums[i * tile.width + j] = minus_product(tile.sums[i * tile.width + j], factor, across[j])


cdef inline void finish_row(Tile tile, int i, View c, View a, Py_ssize_t rows, Finish finish) noexcept nogil:
    cdef char* target = c.data + i * c.row
    cdef vec* sums = tile.sums + i * tile.width
    cdef int j
    if i >= tile.height or i >= rows:
        return
    if finish == SUBTRACT_SUM:
        for j in range(tile.width):
            sums[j] = plus(sums[j], load_vec(target + j * VECTOR_BYTES, c.imag))
    elif finish == SOLVE_DIVIDING:
        for j in range(tile.width):
            sums[j] = quotient(sums[j], broadcast(a.data + i * a.col + tile.offsets[i], a.imag))
    for j in range(tile.width):
        store_vec(target + j * VECTOR_BYTES, c.imag, sums[j])
    if finish >= SOLVE_UNIT:
        subtract_column(tile, i + 1, a.data + i * a.col, a.imag, sums)


cdef inline void finish_tile(Tile tile, View c, View a, Py_ssize_t rows, Finish finish) noexcept nogil:
    # Compilers would not unroll a loop this large, and would keep the sums in memory for it.
    finish_row(tile, 0, c, a, rows, finish)
    finish_row(tile, 1, c, a, rows, finish)
    finish_row(tile, 2, c, a, rows, finish)
    finish_row(tile, 3, c, a, rows, finish)
    finish_row(tile, 4, c, a, rows, finish)
    finish_row(tile, 5, c, a, rows, finish)
    finish_row(tile, 6, c, a, rows, finish)
    finish_row(tile, 7, c, a, rows, finish)


cdef inline void tile_of(
    int height, int width, View c, View a, View b, Py_ssize_t rows, Py_ssize_t depth, Finish finish
) noexcept nogil:
    """c -= a[:, :depth] b, and then solve with the triangle that follows in a. Rows past `rows` repeat the last."""
    cdef vec[MOST_ROWS * 3] sums
    cdef Py_ssize_t[MOST_ROWS] offsets
    cdef Tile tile
    tile.height, tile.width, tile.sums, tile.offsets = height, width, sums, offsets
    cdef vec[TILE_VECS] across
    cdef Py_ssize_t k
    cdef int i, j
    for i in range(height):
        offsets[i] = min(<Py_ssize_t>i, rows - 1) * a.row
        for j in range(width):
            sums[i * width + j] = constant(0)
    if finish != SUBTRACT_SUM:
        for i in range(height):
            for j in range(width):
                sums[i * width + j] = load_vec(part(c, min(<Py_ssize_t>i, rows - 1), 0).data + j * VECTOR_BYTES, c.imag)
    # No hardware prefetcher follows these strides. Ask for the tile below, and at each step for a row of its a.
    if depth > SHALLOW:
        for i in range(height):
            for j in range(width * PLANES):
                prefetch(c.data + (height + i) * c.row + j // PLANES * VECTOR_BYTES + j % PLANES * c.imag, 1, 3)
    for k in range(depth):
        if not is_work(a):
            prefetch(a.data + (height + <size_t>k % height) * a.row, 0, 3)
        for j in range(width):
            across[j] = load_vec(b.data + j * VECTOR_BYTES, c.imag)
        subtract_column(tile, 0, a.data, a.imag, across)
        a.data += a.col
        b.data += c.row
    if finish == SUBTRACT_TERMS:
        finish_tile(tile, c, a, rows, SUBTRACT_TERMS)
    elif finish == SUBTRACT_SUM:
        finish_tile(tile, c, a, rows, SUBTRACT_SUM)
    elif finish == SOLVE_UNIT:
        finish_tile(tile, c, a, rows, SOLVE_UNIT)
    else:
        finish_tile(tile, c, a, rows, SOLVE_DIVIDING)


cdef inline void strip_of(
    int width, View c, View a, View b, Py_ssize_t m, Py_ssize_t depth, Finish finish
) noexcept nogil:
    """A solve takes in the rows above each tile as further terms."""
    cdef int height = NARROW_ROWS if width == 1 else TILE_ROWS
    cdef Py_ssize_t whole = m // height * height, solving = finish >= SOLVE_UNIT, i
    for i from 0 <= i < whole by height:
        tile_of(height, width, part(c, i, 0), part(a, i, 0), b, height, depth + solving * i, finish)
    for i from whole <= i < m by height // 2:
        tile_of(height // 2, width, part(c, i, 0), part(a, i, 0), b, m - i, depth + solving * i, finish)


cdef void strips_of(const View* views, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, Finish finish) noexcept nogil:
    cdef View c = views[0], a = views[1], b = views[2]
    cdef Py_ssize_t vecs = (n + LANES - 1) // LANES, width
    while vecs > 0:
        width = 2 if vecs == 4 and TILE_VECS == 3 else min(vecs, <Py_ssize_t>TILE_VECS)
        if TILE_VECS == 3 and width == 3:
            strip_of(3, c, a, b, m, depth, finish)
        elif TILE_VECS == 3 and width == 2:
            strip_of(2, c, a, b, m, depth, finish)
        else:
            strip_of(1, c, a, b, m, depth, finish)
        c.data += width * VECTOR_BYTES
        b.data += width * VECTOR_BYTES
        vecs -= width


cdef void subtract_product(
    View c, View a, View b, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, Finish finish
) noexcept nogil:
    cdef Py_ssize_t i, k
    for k from 0 <= k < depth by TILE_DEPTH:
        for i from 0 <= i < m by TILE_HEIGHT:
            strips(
                part(c, i, 0), part(a, i, k), part(b, k, 0), min(m - i, <Py_ssize_t>TILE_HEIGHT), n,
                min(depth - k, <Py_ssize_t>TILE_DEPTH), finish,
            )
