# How each driver's bodies come by the factors: they factor the matrix, or are given them.
# Uses: elimination.pxi, lapack.pxi, review.pxi, suspects.pxi, tiles.pxi

from pyx.core.loops cimport Layout, pieces
from pyx.drivers.body cimport Group, Interleaved, Member, lane_ld
from pyx.drivers.drivers cimport copy_matrix, load_groups
from pyx.drivers.readahead cimport Readahead
from pyx.lu.pivots cimport BAD_PIVOTS, PIVOTS
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport interrupted
from pyx.simd.lanes cimport first_zero_lanes
from pyx.simd.transposes cimport move_integers
from pyx.simd.vector cimport LANES, loose_int, plane, rarely, real, vec
from pyx.simd.views cimport View, first_zero, lane_view, padded

cdef struct Room:
    # A member's extra memory.
    int* pivots  # 0-based
    int* rows  # LAPACK's pivots, or anything else with one int for each row
    vec* vecs  # the panel, and afterwards whatever needs it


cdef void factor_groups_of_any_size(Interleaved matrices, const Call* call, Readahead* ahead) noexcept nogil:
    """Out of line, so that its loops have the registers to themselves."""
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    factor_lanes(matrices, lane_ld(n), m, n, False, call.flags.pivot, False, ahead)


cdef inline void screen_groups(Group* groups, Py_ssize_t count, Py_ssize_t n, bint for_det) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count if groups.call.flags.pivot else 0):
        if rarely(has_suspects(lane_view(groups[index].a, lane_ld(n)), n, True, False)):
            review_lanes(groups + index, for_det)


cdef inline void factor_small_groups(Group* groups, Interleaved matrices, int n, bint for_det) noexcept nogil:
    factor_lanes(matrices, n, n, n, True, groups.call.flags.pivot, False, NULL)
    screen_groups(groups, matrices.groups, n, for_det)


cdef void factor_loaded(Group* groups, Interleaved matrices, Readahead* ahead, bint for_det) noexcept nogil:
    cdef const Layout* layout = &groups.call.layout
    cdef Py_ssize_t square = layout.n if layout.m == layout.n else 0
    if square == 2:
        factor_small_groups(groups, matrices, 2, for_det)
    elif square == 3:
        factor_small_groups(groups, matrices, 3, for_det)
    elif square == 4:
        factor_small_groups(groups, matrices, 4, for_det)
    else:
        factor_groups_of_any_size(matrices, groups.call, ahead)
        if square > 1:
            screen_groups(groups, matrices.groups, square, for_det)


cdef void factor_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    load_groups(groups, matrices, ahead)
    factor_loaded(groups, matrices, ahead, False)


cdef inline void find_zero_pivots(Group* group) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    group.info = first_zero_lanes(group.a, lane_ld(layout.n), min(layout.m, layout.n))


cdef void load_lane_pivots(Group* group) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t k = min(layout.m, layout.n)
    move_integers(False, &group.lines[PIVOTS], layout.rows[<int>PIVOTS], k, <plane*>group.extra)
    group.info = accept_pivots(<plane*>group.extra, layout.m, k, group.info)


cdef Py_ssize_t pivot_bytes(const Call* call) noexcept nogil:
    return pieces(2 * call.layout.m * sizeof(int), 64) * 64


cdef Py_ssize_t factoring_bytes(const Call* call) noexcept nogil:
    cdef Py_ssize_t m = call.layout.m, panel_vecs = padded(m) // LANES * (LANES + 1) + LANES
    return pivot_bytes(call) + max(panel_vecs, doubt_vecs(m) if m == call.layout.n else 0) * sizeof(vec)


cdef inline Room room_of(const Member* member) noexcept nogil:
    cdef int* pivots = <int*>member.extra
    return Room(pivots, pivots + member.call.layout.m, <vec*>(member.extra + pivot_bytes(member.call)))


cdef void screen_member(Member* member, bint for_det) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, k
    cdef View a = member.factors
    cdef Room room = room_of(member)
    cdef bint by_vectors = n > LANES and not member.by_lapack
    if not (work_has_suspects(a, n, <real*>room.vecs) if by_vectors else has_suspects(a, n, False, False)):
        return
    if lanes_in_doubt(a, n, False, room.vecs) and review(member.call, member.data[0], a, for_det, room.vecs):
        for k in range(n):
            room.pivots[k] = k


cdef bint factor_member(Member* member, bint for_det) noexcept nogil:
    """Factor what `member.factors` points to, and point it to the factors. Return whether they are all there."""
    cdef const Call* call = member.call
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n, i
    cdef Room room = room_of(member)
    cdef Factoring lu
    if not (m and n):
        return True
    member.by_lapack = call.by_lapack and factor_by_lapack(member, room.rows)
    if member.by_lapack:
        member.factors = member.library
        for i in range(min(m, n)):
            room.pivots[i] = room.rows[i] - 1
    else:
        if member.factors.data != member.work.data:
            copy_matrix(False, member.factors, member.work, m, n, False, member.call.team)
        lu.a, lu.m, lu.n, lu.pivoting = member.work, m, n, call.flags.pivot
        lu.pivots, lu.panel, lu.ahead = room.pivots, room.vecs, &member.ahead
        factor_tiles(&lu, member.call.team)
        member.factors = member.work
        if interrupted():
            return False
    if call.flags.pivot and m == n > 1:
        screen_member(member, for_det)
    member.info = first_zero(member.factors, min(m, n))
    return True


cdef void load_pivots(Member* member) noexcept nogil:
    """If one is out of range, they all become no swaps."""
    cdef const Layout* layout = &member.call.layout
    cdef Py_ssize_t k = min(layout.m, layout.n), i, pivot
    cdef Room room = room_of(member)
    cdef bint valid = True
    for i in range(k):
        pivot = (<loose_int*>(member.data[<int>PIVOTS] + i * layout.rows[<int>PIVOTS]))[0]
        valid &= (pivot > i) & (pivot <= layout.m)
        room.pivots[i], room.rows[i] = pivot - 1, pivot
    if not valid:
        member.info = BAD_PIVOTS
        for i in range(k):
            room.pivots[i] = i
