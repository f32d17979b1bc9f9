# Cholesky of one matrix in a row-major work array. The rows of U = L^H are computed, as the lanes run along them, and
# each is mirrored into L, which the register tiles read as their left factor. So both triangles end up filled.

from libc.string cimport memset

from pyx.core.loops cimport pieces
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.runtime.pool cimport Team, interrupted, share
from pyx.simd.blocks cimport SOLVE_DIVIDING, SUBTRACT_SUM, TILE_VECS, strips, subtract_product
from pyx.simd.numbers cimport conjugate, make, minus_product, pick, spread_vec, within
from pyx.simd.transposes cimport Lines, move_work_block, point_evenly
from pyx.simd.vector cimport LANES, equal, lane, lane_numbers, plane, rarely, splat, spread, square_root, vec
from pyx.simd.views cimport View, load_vec, padded, part, store_vec, vec_rows
from pyx.triangular.kernels cimport solve_tiles

cdef enum:
    BLOCK = 96  # rows that are factored before the rest is updated
    STRIP = TILE_VECS * LANES  # the steps in which products follow the diagonal

cdef struct Factoring:
    View a
    Py_ssize_t n
    Py_ssize_t block, stop  # the rows whose update is under way
    Py_ssize_t share  # columns that one thread of a team takes at a time
    int info
    Readahead* ahead


cdef void mirror(View a, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    """Write the conjugate transpose of these squares across the diagonal."""
    cdef vec[LANES] columns
    cdef Py_ssize_t i, j, k
    cdef Lines rows
    point_evenly(&rows, NULL, a.row, LANES)
    for j from left <= j < right by LANES:
        for i from top <= i < bottom by LANES:
            move_work_block(False, &rows, part(a, i, j), vec_rows(columns, 1))
            for k in range(LANES):
                store_vec(part(a, j + k, i).data, a.imag, conjugate(columns[k]))


cdef int factor_square(View a, Py_ssize_t steps) noexcept nogil:
    """From its upper triangle. Return the order of the first minor that is not positive, or 0."""
    cdef vec[LANES] rows, columns
    cdef plane root
    cdef Py_ssize_t k, i
    cdef Lines lines
    for k in range(LANES):
        rows[k] = load_vec(a.data + k * a.row, a.imag)
    for k in range(LANES):
        if k < steps:
            root = square_root(spread(rows[k].re, k))
            if rarely(not lane(root, 0) > 0):
                return k + 1
            rows[k] = make(rows[k].re / root, rows[k].im / root)
            for i in range(LANES):
                if i > k:
                    rows[i] = minus_product(rows[i], conjugate(spread_vec(rows[k], i)), rows[k])
            rows[k] = pick(equal(lane_numbers(), splat(k)), make(root, splat(0)), rows[k])
        store_vec(a.data + k * a.row, a.imag, rows[k])
    point_evenly(&lines, NULL, a.row, LANES)
    move_work_block(False, &lines, a, vec_rows(columns, 1))
    for k in range(LANES):
        store_vec(a.data + k * a.row, a.imag, pick(within(k), conjugate(columns[k]), rows[k]))
    return 0


cdef void factor_block(Factoring* f, Py_ssize_t block) noexcept nogil:
    """In Crout's order, so that a tile is finished in one visit."""
    cdef Py_ssize_t stop = min(block + BLOCK, f.n), first, steps, depth
    cdef View a = f.a, corner, left
    cdef int failed
    for first from block <= first < stop by LANES:
        corner, left = part(a, first, first), part(a, first, block)
        steps, depth = min(stop - first, <Py_ssize_t>LANES), first - block
        if depth:
            strips(corner, left, part(a, block, first), steps, LANES, depth, SUBTRACT_SUM)
        failed = factor_square(corner, steps)
        if failed:
            f.info = first + failed
            return
        strips(
            part(corner, 0, LANES), left, part(a, block, first + LANES), steps, stop - first - LANES, depth,
            SOLVE_DIVIDING,
        )
        mirror(a, first, first + LANES, first + LANES, stop)
        for depth in range(steps):
            read_ahead(f.ahead)


cdef void solve_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Finish some columns of the block's rows."""
    cdef const Factoring* f = <Factoring*>context
    cdef Py_ssize_t left = f.stop + item * f.share, right = min(left + f.share, f.n)
    solve_tiles(part(f.a, f.block, f.block), BLOCK, False, False, part(f.a, f.block, left), right - left, NULL)
    mirror(f.a, f.block, f.stop, left, right)


cdef inline void update(
    const Factoring* f, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    subtract_product(
        part(f.a, top, left), part(f.a, top, f.block), part(f.a, f.block, left), bottom - top, right - left, BLOCK,
        SUBTRACT_SUM,
    )


cdef void update_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Item 0 updates and factors the next block. The others take columns from the last, which are the tallest."""
    cdef Factoring* f = <Factoring*>context
    cdef Py_ssize_t left = f.stop, right = min(f.stop + BLOCK, f.n), column, end
    if item:
        left = right + (pieces(f.n - right, f.share) - item) * f.share
        right = min(left + f.share, f.n)
    update(f, f.stop, left, left, right)
    for column from left <= column < right by STRIP:
        end = min(column + STRIP, right)
        update(f, left, end, column, end)
    if not item:
        factor_block(f, f.stop)


cdef int factor_tiles(View a, Py_ssize_t n, Readahead* ahead, Team* team) noexcept nogil:
    """From the lower triangle. Return the info."""
    cdef Factoring f = Factoring(a, n, 0, BLOCK, 2 * BLOCK, 0, ahead)
    cdef Py_ssize_t i
    if team != NULL:
        f.share = BLOCK // 2 * max(1, min(4, n // (2 * BLOCK * team.threads)))
    memset(part(a, n, 0).data, 0, (padded(n) - n) * a.row)
    for i from 0 <= i < n by LANES:
        mirror(a, i, i + LANES, 0, i + LANES)
    factor_block(&f, 0)
    while f.stop < n and not f.info and not interrupted():
        share(team, solve_share, &f, pieces(n - f.stop, f.share))
        share(team, update_share, &f, 1 + pieces(max(n - f.stop - BLOCK, 0), f.share))
        f.block, f.stop = f.stop, f.stop + BLOCK
    return f.info
