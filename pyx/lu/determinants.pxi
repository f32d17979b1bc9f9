# The bodies of `det`, `slogdet` and `lu_slogdet`. Their results follow the operands: det, or the sign and logabsdet.
# Uses: factors.pxi

from pyx.core.loops cimport Layout
from pyx.drivers.body cimport Group, Interleaved, Member, lane_ld, view_of
from pyx.drivers.drivers cimport load_groups
from pyx.drivers.readahead cimport Readahead
from pyx.lu.diagonal cimport Determinant, determinant_log, determinant_sign, determinant_value, multiply_diagonal
from pyx.lu.pivots cimport BAD_PIVOTS, PIVOTS
from pyx.runtime.call cimport Call
from pyx.simd.blocks cimport load_run, store_run
from pyx.simd.numbers cimport not_a_number, pick
from pyx.simd.transposes cimport store_reals
from pyx.simd.vector cimport choose, equal, lane, loose_real, plane, splat, vec
from pyx.simd.views cimport View, set_element, vec_rows


cdef inline Determinant lane_determinant(const vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots) noexcept nogil:
    cdef plane sign = splat(1)
    cdef Py_ssize_t i
    for i in range(n - 1):
        sign = choose(equal(pivots[i], splat(i)), sign, -sign)
    return multiply_diagonal(vec_rows(<vec*>a, ld + 1), n, True, sign)


cdef void factor_for_det(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    load_groups(groups, matrices, ahead)
    factor_loaded(groups, matrices, ahead, True)


cdef void load_diagonals(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef const Layout* layout = &groups.call.layout
    cdef Py_ssize_t n = layout.n, index
    for index in range(matrices.groups):
        load_run(groups[index].lines, 0, layout.rows[0] + layout.cols[0], n, vec_rows(groups[index].a, lane_ld(n) + 1))
        load_lane_pivots(groups + index)


cdef inline int sign_array(const Call* call) noexcept nogil:
    return 1 + (call.roles.matrices >> PIVOTS & 1)


cdef inline Determinant group_determinant(const Group* group) noexcept nogil:
    return lane_determinant(group.a, lane_ld(group.call.layout.n), group.call.layout.n, <plane*>group.extra)


cdef void det_group(Group* group) noexcept nogil:
    cdef vec value = determinant_value(group_determinant(group))
    store_run(&group.lines[1], 0, 0, 1, vec_rows(&value, 1))


cdef void slogdet_group(Group* group) noexcept nogil:
    cdef Determinant det = group_determinant(group)
    det.fraction = pick(equal(group.info, splat(0)), det.fraction, not_a_number())
    cdef vec sign = determinant_sign(det)
    store_run(&group.lines[sign_array(group.call)], 0, 0, 1, vec_rows(&sign, 1))
    store_reals(&group.lines[sign_array(group.call) + 1], determinant_log(det))


cdef Determinant member_determinant(const Member* member) noexcept nogil:
    cdef View diagonal = member.factors
    cdef Py_ssize_t n = member.call.layout.n, swaps = 0, i
    for i in range(n):
        swaps += room_of(member).pivots[i] != i
    diagonal.row += diagonal.col
    return multiply_diagonal(diagonal, n, False, splat(1 - 2 * (swaps & 1)))


cdef void store_slogdet(const Member* member) noexcept nogil:
    cdef Determinant det = member_determinant(member)
    if member.info == BAD_PIVOTS:
        det.fraction = not_a_number()
    set_element(view_of(member, sign_array(member.call)), 0, 0, determinant_sign(det))
    (<loose_real*>member.data[sign_array(member.call) + 1])[0] = lane(determinant_log(det), 0)


cdef void det_member(Member* member) noexcept nogil:
    if factor_member(member, True):
        set_element(view_of(member, 1), 0, 0, determinant_value(member_determinant(member)))


cdef void slogdet_member(Member* member) noexcept nogil:
    if factor_member(member, True):
        store_slogdet(member)


cdef void lu_slogdet_member(Member* member) noexcept nogil:
    load_pivots(member)
    store_slogdet(member)
