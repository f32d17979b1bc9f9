# The bodies of `solve`, `inv` and `lu_solve`. The swaps come before the substitutions, or after them for a transpose.
# Uses: elimination.pxi, factors.pxi, lapack.pxi, tiles.pxi

from pyx.drivers.body cimport Group, Member, has_one_plain_rhs, lane_ld
from pyx.drivers.drivers cimport move_column, solve_group, solve_member, store_lanes
from pyx.simd.lanes cimport UNROLLED_SIZE, any_failed, fill_identity, fill_nan
from pyx.simd.vector cimport PLANES, plane, rarely, real, vec
from pyx.simd.views cimport View
from pyx.triangular.kernels cimport (
    Triangle, check_given, check_group, check_streamed, offer_to_lapack, substitute_group, substitute_member,
)
from pyx.triangular.substitution cimport substitute_lanes


cdef inline void solve_lanes(const vec* a, int n, const plane* pivots, vec* x, Py_ssize_t nrhs) noexcept nogil:
    """In line, so that constant sizes and strides shorten its loops."""
    permute_lanes(x, n, nrhs, pivots, False)
    substitute_lanes(a, lane_ld(n), 1, n, False, True, x, nrhs, nrhs)
    substitute_lanes(a, lane_ld(n), 1, n, True, False, x, nrhs, nrhs)


cdef void permute_group(const Group* group, vec* x, Py_ssize_t nrhs, bint backwards) noexcept nogil:
    if nrhs == 1:
        permute_lanes(x, group.call.layout.n, 1, <plane*>group.extra, backwards)
    else:
        permute_lanes(x, group.call.layout.n, nrhs, <plane*>group.extra, backwards)


cdef void solve_in_lanes(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef bint transpose = group.call.flags.transpose
    if group.call.layout.n == 2 and not transpose:
        solve_lanes(group.a, 2, <plane*>group.extra, x, nrhs)
        return
    if group.call.layout.n == 3 and not transpose:
        solve_lanes(group.a, 3, <plane*>group.extra, x, nrhs)
        return
    if not transpose:
        permute_group(group, x, nrhs, False)
    substitute_group(group, Triangle(False, not transpose, transpose), True, x, nrhs)
    substitute_group(group, Triangle(True, transpose, transpose), True, x, nrhs)
    if transpose:
        permute_group(group, x, nrhs, True)
    if group.call.streaming:
        check_group(group, x, nrhs)


cdef inline void solve_column(Group* group, int n, vec* x) noexcept nogil:
    move_column(False, group, group.call.rhs, n, x)
    solve_lanes(group.a, n, <plane*>group.extra, x, 1)
    move_column(True, group, group.call.solution, n, x)


cdef void solve_factored(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n if has_one_plain_rhs(group.call) and not group.call.streaming else 0
    cdef vec[UNROLLED_SIZE] x
    if n == 2:
        solve_column(group, 2, x)
    elif n == 3:
        solve_column(group, 3, x)
    elif n == 4:
        solve_column(group, 4, x)
    elif n:
        solve_column(group, n, group.x)
    else:
        solve_group(group, solve_in_lanes)


cdef inline void invert_small_of(Group* group, int n) noexcept nogil:
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef int index
    fill_identity(x, n, 0, n)
    solve_lanes(group.a, n, <plane*>group.extra, x, n)
    for index in range(n * n):
        group.x[index] = x[index]


cdef void invert_group(Group* group) noexcept nogil:
    """Into `group.x`."""
    cdef Py_ssize_t n = group.call.layout.n
    if n == 2:
        invert_small_of(group, 2)
    elif n == 3:
        invert_small_of(group, 3)
    elif n == 4:
        invert_small_of(group, 4)
    else:
        fill_identity(group.x, n, 0, n)
        solve_in_lanes(group, group.x, n)


cdef void inv_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n
    find_zero_pivots(group)
    invert_group(group)
    if rarely(any_failed(group.info)):
        fill_nan(group.x, n * n, group.info)
    store_lanes(group, 1, 0, n, n, group.x, n)


cdef void gesv_group(Group* group) noexcept nogil:
    find_zero_pivots(group)
    solve_factored(group)


cdef void getrs_group(Group* group) noexcept nogil:
    if not group.call.streaming:
        find_zero_pivots(group)
    load_lane_pivots(group)
    solve_factored(group)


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
