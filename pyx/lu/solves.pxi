# The bodies of `solve`, `inv` and `lu_solve`. The swaps come before the substitutions, or after them for a transpose.
# Uses: factors.pxi, lapack.pxi, swaps.pxi, tiles.pxi

from pyx.drivers.body cimport MOST_GROUPS, Group, Interleaved, Member, has_one_plain_rhs, lane_ld
from pyx.drivers.drivers cimport load_groups, move_column, solve_group, solve_member, store_lanes
from pyx.drivers.readahead cimport Readahead
from pyx.simd.lanes cimport UNROLLED_SIZE, any_failed, fill_nan
from pyx.simd.numbers cimport COMPLEX, minus_product, quotient, reciprocal, times
from pyx.simd.vector cimport PLANES, plane, rarely, real, vec
from pyx.simd.views cimport View
from pyx.triangular.kernels cimport (
    Triangle, check_given, check_group, check_streamed, offer_to_lapack, substitute_group, substitute_in_lanes,
    substitute_member,
)
from pyx.triangular.substitution cimport substitute_lanes


cdef inline void substitute_both(const vec* a, int n, vec* x, Py_ssize_t nrhs) noexcept nogil:
    """In line, so that constant sizes and strides shorten its loops."""
    substitute_lanes(a, lane_ld(n), 1, n, False, True, x, nrhs, nrhs)
    substitute_lanes(a, lane_ld(n), 1, n, True, False, x, nrhs, nrhs)


cdef inline void solve_lanes(const vec* a, int n, const plane* pivots, vec* x, Py_ssize_t nrhs) noexcept nogil:
    permute_lanes(x, n, nrhs, pivots, False)
    substitute_both(a, n, x, nrhs)


cdef void permute_any(vec* x, Py_ssize_t n, Py_ssize_t nrhs, const plane* pivots, bint backwards) noexcept nogil:
    if nrhs == 1:
        permute_lanes(x, n, 1, pivots, backwards)
    else:
        permute_lanes(x, n, nrhs, pivots, backwards)


cdef inline void substitute_any(const vec* a, Py_ssize_t n, vec* x, Py_ssize_t nrhs) noexcept nogil:
    substitute_in_lanes(a, lane_ld(n), n, Triangle(False, True, False), x, nrhs, nrhs)
    substitute_in_lanes(a, lane_ld(n), n, Triangle(True, False, False), x, nrhs, nrhs)


cdef void solve_in_lanes(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef bint transpose = group.call.flags.transpose
    if group.call.layout.n == 2 and not transpose:
        solve_lanes(group.a, 2, <plane*>group.extra, x, nrhs)
        return
    if group.call.layout.n == 3 and not transpose:
        solve_lanes(group.a, 3, <plane*>group.extra, x, nrhs)
        return
    if not transpose:
        permute_any(x, group.call.layout.n, nrhs, <plane*>group.extra, False)
    substitute_group(group, Triangle(False, not transpose, transpose), True, x, nrhs)
    substitute_group(group, Triangle(True, transpose, transpose), True, x, nrhs)
    if transpose:
        permute_any(x, group.call.layout.n, nrhs, <plane*>group.extra, True)
    if group.call.streaming:
        check_group(group, x, nrhs)


cdef inline void solve_column(Group* group, int n, vec* x) noexcept nogil:
    move_column(False, group, group.call.rhs, n, x)
    solve_lanes(group.a, n, <plane*>group.extra, x, 1)
    move_column(True, group, group.call.solution, n, x)


cdef inline void invert_small_of(Group* group, int n) noexcept nogil:
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef vec[UNROLLED_SIZE] rows
    cdef int index
    fill_permutation(x, n, <plane*>group.extra, rows)
    substitute_both(group.a, n, x, n)
    for index in range(n * n):
        group.x[index] = x[index]


cdef void invert_lanes(const vec* a, Py_ssize_t n, const plane* pivots, vec* x, vec* column) noexcept nogil:
    fill_permutation(x, n, pivots, column)
    substitute_any(a, n, x, n)


cdef void invert_group(Group* group) noexcept nogil:
    """Into `group.x`."""
    cdef Py_ssize_t n = group.call.layout.n
    if n == 2:
        invert_small_of(group, 2)
    elif n == 3:
        invert_small_of(group, 3)
    elif n == 4 and not COMPLEX:
        invert_small_of(group, 4)
    else:
        invert_lanes(group.a, n, <plane*>group.extra, group.x, group.spare)


cdef void inv_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n
    invert_group(group)
    if rarely(any_failed(group.info)):
        fill_nan(group.x, n * n, group.info)
    store_lanes(group, 1, 0, n, n, group.x, n)


cdef inline void substitute_row(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t n, Py_ssize_t i, vec* x, bint moderate
) noexcept nogil:
    cdef const vec* row = matrices.a + i * ld
    cdef Py_ssize_t group, j
    cdef vec total
    for group in range(matrices.groups):
        total = x[i]
        for j in reversed(range(i + 1, n)):
            total = minus_product(total, row[j], x[j])
        x[i] = times(total, reciprocal(row[i])) if COMPLEX and moderate else quotient(total, row[i])
        row, x = row + matrices.spacing, x + n


cdef inline void substitute_back(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t n, vec* x, bint moderate
) noexcept nogil:
    """For the right-hand sides that went through the elimination. Each row waits, so the groups take turns."""
    cdef Py_ssize_t i
    for i in reversed(range(n)):
        substitute_row(matrices, ld, n, i, x, moderate)


cdef inline vec* carried_rhs(const Group* group) noexcept nogil:
    """Beyond the room that a review takes."""
    return group.x + MOST_GROUPS * group.call.layout.n


cdef void factor_for_solve(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t n = groups.call.layout.n, index
    cdef vec* x = carried_rhs(groups)
    if not has_one_plain_rhs(groups.call):
        factor_groups(groups, matrices, ahead)
        return
    load_groups(groups, matrices, ahead)
    for index in range(matrices.groups):
        move_column(False, groups + index, 1, n, x + index * n)
    factor_loaded(groups, matrices, ahead, x, False)
    substitute_back(matrices, lane_ld(n), n, x, False)
    for index in range(matrices.groups):
        move_column(True, groups + index, 2, n, x + index * n)


cdef void gesv_group(Group* group) noexcept nogil:
    if not has_one_plain_rhs(group.call):
        solve_group(group, solve_in_lanes)


cdef void getrs_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n if has_one_plain_rhs(group.call) and not group.call.streaming else 0
    cdef vec[UNROLLED_SIZE] x
    if not group.call.streaming:
        find_zero_pivots(group)
    load_lane_pivots(group)
    if n == 2:
        solve_column(group, 2, x)
    elif n == 3:
        solve_column(group, 3, x)
    elif n:
        solve_column(group, n, group.x)
    else:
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
