# The bodies of `solve`, `inv` and `lu_solve`. The swaps come before the substitutions, or after them for a transpose.
# Uses: elimination.pxi, factors.pxi, lapack.pxi, tiles.pxi

from pyx.drivers.body cimport Group, Member
from pyx.drivers.drivers cimport solve_group, solve_member
from pyx.simd.vector cimport PLANES, plane, real, vec
from pyx.simd.views cimport View
from pyx.triangular.kernels cimport (
    Triangle, check_given, check_group, check_streamed, offer_to_lapack, substitute_group, substitute_member,
)
from pyx.triangular.substitution cimport substitute_lanes


cdef inline void solve_lanes(const vec* a, int n, const plane* pivots, vec* x, Py_ssize_t nrhs) noexcept nogil:
    """For a constant size."""
    permute_lanes(x, n, nrhs, pivots, False)
    substitute_lanes(a, n, 1, n, False, True, x, nrhs, nrhs)
    substitute_lanes(a, n, 1, n, True, False, x, nrhs, nrhs)


cdef void permute_group(const Group* group, vec* x, Py_ssize_t nrhs, bint backwards) noexcept nogil:
    if nrhs == 1:
        permute_lanes(x, group.call.layout.n, 1, <plane*>group.extra, backwards)
    else:
        permute_lanes(x, group.call.layout.n, nrhs, <plane*>group.extra, backwards)


cdef void solve_in_lanes(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef bint transpose = group.call.flags.transpose
    if not transpose:
        permute_group(group, x, nrhs, False)
    substitute_group(group, Triangle(False, not transpose, transpose), True, x, nrhs)
    substitute_group(group, Triangle(True, transpose, transpose), True, x, nrhs)
    if transpose:
        permute_group(group, x, nrhs, True)
    if group.call.streaming:
        check_group(group, x, nrhs)


cdef void gesv_group(Group* group) noexcept nogil:
    find_zero_pivots(group)
    solve_group(group, solve_in_lanes)


cdef void getrs_group(Group* group) noexcept nogil:
    if not group.call.streaming:
        find_zero_pivots(group)
    load_lane_pivots(group)
    solve_group(group, solve_in_lanes)


cdef void swap_elements(View x, Py_ssize_t nrhs, const int* pivots, Py_ssize_t n, bint backwards) noexcept nogil:
    cdef Py_ssize_t index, k, line
    cdef real* values
    for line in range(nrhs * PLANES):
        values = <real*>(x.data + line // PLANES * x.row + line % PLANES * x.imag)
        for index in range(n):
            k = n - 1 - index if backwards else index
            values[k], values[pivots[k]] = values[pivots[k]], values[k]


cdef inline void permute(const Member* member, bint streaming, bint backwards, View x, Py_ssize_t nrhs) noexcept nogil:
    if streaming:
        swap_elements(x, nrhs, room_of(member).pivots, member.call.layout.n, backwards)
    else:
        swap_rows(x, nrhs, room_of(member).pivots, 0, member.call.layout.n, backwards)


cdef void solve_in_place(const Member* member, bint streaming, bint transpose, View x, Py_ssize_t nrhs) noexcept nogil:
    if not transpose:
        permute(member, streaming, False, x, nrhs)
    substitute_member(member, Triangle(False, not transpose, transpose), streaming, x, nrhs)
    substitute_member(member, Triangle(True, transpose, transpose), streaming, x, nrhs)
    if transpose:
        permute(member, streaming, True, x, nrhs)


cdef void solve_alone(Member* member, View x, Py_ssize_t nrhs) noexcept nogil:
    if member.by_lapack:
        solve_by_lapack(member, room_of(member).rows, x, nrhs)
    else:
        solve_in_place(member, member.call.streaming, member.call.flags.transpose, x, nrhs)
        check_streamed(member, x)


cdef void gesv_member(Member* member) noexcept nogil:
    if factor_member(member, False):
        solve_member(member, solve_alone)


cdef void getrs_member(Member* member) noexcept nogil:
    load_pivots(member)
    offer_to_lapack(member, -member.call.layout.n, member.call.layout.n)
    check_given(member)
    solve_member(member, solve_alone)
