# Substitution on register tiles, for any number of right-hand sides.

from pyx.core.loops cimport pieces
from pyx.runtime.pool cimport Team, share
from pyx.simd.blocks cimport (
    SOLVE_DIVIDING, SOLVE_UNIT, SUBTRACT_SUM, SUBTRACT_TERMS, TILE_DEPTH, Finish, strips, subtract_product,
)
from pyx.simd.vector cimport LANES
from pyx.simd.views cimport View, lies_by_rows, padded, part, transposed, upside_down

cdef struct Update:
    View c, a, b
    Py_ssize_t m, n, depth, share_rows
    Finish finish


cdef inline Py_ssize_t rows_per_share(const Team* team, Py_ssize_t rows) noexcept nogil:
    return rows if team == NULL else 32 * max(2, pieces(rows, 32 * team.threads))


cdef void update_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Update* u = <Update*>context
    cdef Py_ssize_t first = item * u.share_rows
    cdef Py_ssize_t rows = min(u.m - first, u.share_rows)
    subtract_product(part(u.c, first, 0), part(u.a, first, 0), u.b, rows, u.n, u.depth, u.finish)


cdef void solve_tiles(View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t nrhs, Team* team) noexcept nogil:
    """An upper triangle is a lower one read from its other end."""
    cdef Py_ssize_t first = 0, size, depth = TILE_DEPTH
    cdef Update u
    if upper:
        t, x = upside_down(transposed(upside_down(transposed(t), n)), n), upside_down(x, n)
    u.finish = SUBTRACT_SUM if n > MAX_LANE_STREAM_SIZE else SUBTRACT_TERMS
    if nrhs <= LANES and lies_by_rows(t) and u.finish == SUBTRACT_TERMS:
        depth *= 4  # so narrow an x stays in cache anyway, and long rows stream better
    while first < n:
        size = min(n - first, depth)
        if upper and first == 0:
            size = min(n, depth - (padded(n) - n))  # blocks end where the streaming kernel's do
        u.b, u.m, u.n, u.depth = part(x, first, 0), n - first - size, nrhs, size
        strips(u.b, part(t, first, first), u.b, size, nrhs, 0, SOLVE_UNIT if unit else SOLVE_DIVIDING)
        if u.m:
            u.c, u.a, u.share_rows = part(x, first + size, 0), part(t, first + size, first), rows_per_share(team, u.m)
            share(team, update_share, &u, pieces(u.m, u.share_rows))
        first += size
