# The inverse of one matrix, as inv(U) inv(L) with its columns put in order last. Half of inv(L) is zeros, and skipping
# them saves a quarter of the work.
# Uses: factors.pxi, solves.pxi

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport solve_member
from pyx.runtime.pool cimport share
from pyx.simd.numbers cimport COMPLEX
from pyx.simd.vector cimport LANES, loose_real, real
from pyx.simd.views cimport View, load_identity, part, work_array
from pyx.triangular.kernels cimport solve_tiles

cdef enum:
    LEAST_SKIPPING = 16 * LANES // (1 + 2 * COMPLEX)  # the size from which that outweighs storing single elements
    NARROWEST = 24 + 24 * (LANES // 16)  # columns at a time
    WIDEST = 96


cdef inline Py_ssize_t inverse_width(Py_ssize_t n) noexcept nogil:
    """Narrow strips skip more, and wide ones read the factors less often."""
    return min(NARROWEST * max(n // (8 * NARROWEST), 1), <Py_ssize_t>WIDEST)


cdef inline void scatter_columns(
    View result, View x, Py_ssize_t n, Py_ssize_t width, const int* columns
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef loose_real* target
    for i in range(n):
        for j in range(width):
            target = <loose_real*>part(result, i, columns[j]).data
            target[0] = (<real*>(x.data + i * x.row))[j]
            if COMPLEX:
                target[1] = (<real*>(x.data + i * x.row + x.imag))[j]


cdef void invert_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Member* member = <Member*>context
    cdef Py_ssize_t n = member.call.layout.n, first = item * inverse_width(n), width = min(n - first, inverse_width(n))
    cdef View x = work_array(member.rhs + worker * member.call.team_bytes, width)
    load_identity(x, n, first, width)
    solve_tiles(part(member.factors, first, first), n - first, False, True, part(x, first, 0), width, NULL)
    solve_tiles(member.factors, n, True, False, x, width, NULL)
    scatter_columns(view_of(member, 1), x, n, width, room_of(member).rows + first)


cdef void inv_member(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, k
    cdef Room room = room_of(member)
    if not factor_member(member, False):
        return
    if member.by_lapack or member.info or n < LEAST_SKIPPING:
        solve_member(member, solve_alone)
        return
    for k in range(n):
        room.rows[k] = k
    for k in range(n):
        room.rows[k], room.rows[room.pivots[k]] = room.rows[room.pivots[k]], room.rows[k]
    share(member.call.team, invert_columns, member, pieces(n, inverse_width(n)))
