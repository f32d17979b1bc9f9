# The bodies of `lu_factor`. Its arrays are A, LU, the pivots and the info.
# Uses: factors.pxi, swaps.pxi

from pyx.core.loops cimport Layout
from pyx.drivers.body cimport Group, Member, lane_ld, view_of
from pyx.drivers.drivers cimport copy_band, copy_matrix, store_lanes
from pyx.simd.transposes cimport move_integers
from pyx.simd.vector cimport loose_int, plane


cdef void getrf_group(Group* group) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t k = min(layout.m, layout.n)
    store_lanes(group, 1, 0, layout.m, layout.n, group.a, lane_ld(layout.n))
    count_from_one(<plane*>group.extra, k)
    move_integers(True, &group.lines[2], layout.rows[2], k, <plane*>group.extra)


cdef void getrf_member(Member* member) noexcept nogil:
    cdef const Layout* layout = &member.call.layout
    cdef Py_ssize_t m = layout.m, n = layout.n, i
    if not (m and n and factor_member(member, False)):
        return
    if member.by_lapack:
        copy_band(view_of(member, 1), member.factors, m, n, -m, n)
    else:
        copy_matrix(True, view_of(member, 1), member.work, m, n, False, member.call.team)
    for i in range(min(m, n)):
        (<loose_int*>(member.data[2] + i * layout.rows[2]))[0] = room_of(member).pivots[i] + 1
