# How each driver's bodies come by the factors: they factor the matrix, or are given them.
# Uses: elimination.pxi, lapack.pxi, review.pxi, suspects.pxi, swaps.pxi, tiles.pxi

from pyx.core.loops cimport Layout, pieces
from pyx.drivers.body cimport MOST_GROUPS, Group, Interleaved, Member, lane_ld
from pyx.drivers.drivers cimport copy_matrix, load_groups
from pyx.drivers.readahead cimport Readahead
from pyx.lu.pivots cimport BAD_PIVOTS, PIVOTS
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport interrupted
from pyx.simd.lanes cimport first_zero_lanes
from pyx.simd.transposes cimport move_integers
from pyx.simd.vector cimport LANES, lanes_of, loose_int, plane, rarely, real, vec
from pyx.simd.views cimport View, first_zero, lane_view, padded

cdef struct Room:
    # A member's extra memory.
    int* pivots  # 0-based
    int* rows  # LAPACK's pivots, or anything else with one int for each row
    vec* vecs  # the panel, and afterwards whatever needs it


cdef void screen_group(Group* group, bint ordered, bint for_det) noexcept nogil:
    cdef Py_ssize_t m = group.call.layout.m, n = group.call.layout.n, ld = lane_ld(n)
    cdef View a = lane_view(group.a, ld)
    if group.call.flags.pivot and m == n > 1 and (lanes_of(out_of_range(a, n, True, False)) or has_small_pivot(a, n)):
        if not ordered:
            swap_multipliers(group.a, ld, n, <plane*>group.extra)
        review_lanes(group, for_det)
    if group.call.info >= 0:
        find_zero_pivots(group)


cdef void factor_loaded(Group* groups, Interleaved matrices, Readahead* ahead, vec* x, bint for_det) noexcept nogil:
    """It sets any info. For a determinant, or with right-hand sides, L is left out of order."""
    cdef const Call* call = groups.call
    cdef Py_ssize_t n = call.layout.n, index
    cdef Sizes[MOST_GROUPS] sizes
    cdef bint ordering = not for_det and x == NULL
    cdef Elimination e = Elimination(
        matrices, lane_ld(n), call.layout.m, n, x, &sizes[0], call.flags.pivot, ordering, False
    )
    eliminate(&e, ahead)
    for index in range(matrices.groups):
        if rarely(not is_clear(sizes[index].least, sizes[index].total, n)):
            screen_group(groups + index, ordering, for_det)


cdef void factor_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    load_groups(groups, matrices, ahead)
    factor_loaded(groups, matrices, ahead, NULL, False)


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
    if n > LANES and not member.by_lapack:
        if not work_needs_review(a, n, <real*>room.vecs):
            return
    elif not (lanes_of(out_of_range(a, n, False, False)) or may_have_suspects(a, n, False)):
        return
    # To a cautious call, a suspect costs less than the estimates that might clear it.
    cdef bint in_doubt = member.call.tolerance or lanes_in_doubt(a, n, False, room.vecs)
    if in_doubt and review(member.call, member.data[0], a, for_det, room.vecs):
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
