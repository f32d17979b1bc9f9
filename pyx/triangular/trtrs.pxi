# The body of `solve_triangular`. Its arrays are A, B, X and the info.

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport Trsm, call_trsm, routine
from pyx.drivers.body cimport Body, Group, Member, export, has_one_plain_rhs, lane_ld
from pyx.drivers.dense cimport DENSE_SIZE, DENSE_VECS, move_square, move_vector, store_results
from pyx.drivers.drivers cimport load_groups, move_column, solve_group, solve_member
from pyx.runtime.call cimport Call, Flags
from pyx.simd.lanes cimport UNROLLED_SIZE, first_zero_lanes
from pyx.simd.numbers cimport COMPLEX
from pyx.simd.vector cimport LANES, splat, vec
from pyx.simd.views cimport View
from pyx.triangular.substitution cimport substitute_lanes

cdef Trsm trsm


def link(dict capsules):
    global trsm
    trsm = <Trsm>routine(capsules, "trsm")


cdef inline Triangle triangle_of(const Call* call) noexcept nogil:
    return Triangle(call.flags.upper, call.flags.unit, False)


cdef void solve_in_lanes(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil:
    substitute_group(group, triangle_of(group.call), False, x, nrhs)
    if group.call.streaming and not group.call.flags.unit:
        check_group(group, x, nrhs)


cdef inline void substitute_column(const Call* call, const vec* a, int n, vec* x) noexcept nogil:
    if call.flags.upper:
        substitute_lanes(a, lane_ld(n), 1, n, True, call.flags.unit, x, 1, 1)
    else:
        substitute_lanes(a, lane_ld(n), 1, n, False, call.flags.unit, x, 1, 1)


cdef inline void solve_column(Group* group, int n, vec* x) noexcept nogil:
    group.info = splat(0) if group.call.flags.unit else first_zero_lanes(group.a, lane_ld(n), n)
    move_column(False, group, 1, n, x)
    substitute_column(group.call, group.a, n, x)
    move_column(True, group, 2, n, x)


cdef void finish_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n if has_one_plain_rhs(group.call) and not group.call.streaming else 0
    cdef vec[UNROLLED_SIZE] x
    if n == 2:
        solve_column(group, 2, x)
    elif n == 3:
        solve_column(group, 3, x)
    elif n:
        solve_column(group, n, group.x)
    else:
        if not (group.call.streaming or group.call.flags.unit):
            check_group(group, NULL, 0)
        solve_group(group, solve_in_lanes)


cdef inline Py_ssize_t solve_dense_of(Call* call, Py_ssize_t first, Py_ssize_t stop, int n) noexcept nogil:
    cdef vec[DENSE_VECS] a
    cdef vec[DENSE_SIZE] x
    while first + LANES <= stop:
        move_square(False, call, 0, first, n, a)
        move_vector(False, call, 1, first, n, x)
        substitute_column(call, a, n, x)
        store_results(call, 2, first, n, x, splat(0) if call.flags.unit else first_zero_lanes(a, n, n))
        first += LANES
    return first


cdef Py_ssize_t solve_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n
    if not has_one_plain_rhs(call):
        return first
    if n == 2:
        return solve_dense_of(call, first, stop, 2)
    if n == 3:
        return solve_dense_of(call, first, stop, 3)
    if n == 4:
        return solve_dense_of(call, first, stop, 4)
    if COMPLEX:  # gains too little
        return first
    if n == 5:
        return solve_dense_of(call, first, stop, 5)
    if n == 6:
        return solve_dense_of(call, first, stop, 6)
    if n == 7:
        return solve_dense_of(call, first, stop, 7)
    return solve_dense_of(call, first, stop, 8)


cdef void solve_alone(Member* member, View x, Py_ssize_t nrhs) noexcept nogil:
    cdef const Call* call = member.call
    cdef int n = call.layout.n
    if member.by_lapack:
        enter_blas()
        call_trsm(trsm, "L", call.flags.upper, call.flags.unit, n, nrhs, member.library.data, x.data, n)
        leave_blas()
        return
    substitute_member(member, triangle_of(call), call.streaming, x, nrhs)
    if not call.flags.unit:
        check_streamed(member, x)


cdef void finish_member(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n
    cdef Flags flags = member.call.flags
    offer_to_lapack(member, flags.unit if flags.upper else -n, n if flags.upper else -flags.unit)
    if not flags.unit:
        check_given(member)
    solve_member(member, solve_alone)


BODIES = {"trtrs": export(Body(NULL, False, load_groups, finish_group, solve_dense, finish_member, False, NULL))}
