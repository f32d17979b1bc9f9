# The bodies of `det`, `slogdet` and `lu_slogdet`. Their results follow the operands: det, or the sign and logabsdet.
# Uses: cofactors.pxi, factors.pxi

from pyx.core.loops cimport Layout
from pyx.drivers.body cimport MOST_GROUPS, Group, Interleaved, Member, lane_ld, view_of
from pyx.drivers.drivers cimport load_groups
from pyx.drivers.readahead cimport Readahead
from pyx.lu.diagonal cimport Determinant, determinant_log, determinant_sign, determinant_value, multiply_diagonal
from pyx.lu.pivots cimport BAD_PIVOTS, PIVOTS
from pyx.runtime.call cimport Call
from pyx.simd.blocks cimport load_run, store_run
from pyx.simd.numbers cimport not_a_number, pick
from pyx.simd.transposes cimport store_reals
from pyx.simd.vector cimport choose, equal, lane, loose_real, plane, splat, vec
from pyx.simd.views cimport View, lane_view, set_element, vec_rows


cdef inline Determinant lane_determinant(const vec* a, Py_ssize_t ld, Py_ssize_t n, const plane* pivots) noexcept nogil:
    cdef plane sign = splat(1)
    cdef Py_ssize_t i
    for i in range(n - 1):
        sign = choose(equal(pivots[i], splat(i)), sign, -sign)
    return multiply_diagonal(vec_rows(<vec*>a, ld + 1), n, True, sign)


cdef inline bint is_expanded(const Call* call) noexcept nogil:
    """A cautious call must find the pivots that elimination would round to zero."""
    return EXPANDS and 2 <= call.layout.n <= MAX_EXPANDED and not (call.by_lapack or call.tolerance)


cdef inline bint wants_value(const Call* call) noexcept nogil:
    return call.roles.count == 2


cdef inline int sign_array(const Call* call) noexcept nogil:
    return 1 + (call.roles.matrices >> PIVOTS & 1)


cdef void store_group(const Group* group, const Determinant* det) noexcept nogil:
    cdef vec value = determinant_value(det[0]) if wants_value(group.call) else determinant_sign(det[0])
    store_run(&group.lines[sign_array(group.call)], 0, 0, 1, vec_rows(&value, 1))
    if not wants_value(group.call):
        store_reals(&group.lines[sign_array(group.call) + 1], determinant_log(det[0]))


cdef void multiply_pivots(Determinant* det, const vec* a, Py_ssize_t n, const plane* pivots) noexcept nogil:
    det[0] = lane_determinant(a, lane_ld(n), n, pivots)


cdef void det_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t n = groups.call.layout.n, index
    cdef bint expanding = is_expanded(groups.call), factoring = not expanding
    cdef Determinant[MOST_GROUPS] expanded
    cdef Determinant det
    load_groups(groups, matrices, ahead)
    for index in range(matrices.groups if expanding else 0):
        factoring |= not expand_at_any_scale(expanded + index, lane_view(groups[index].a, n), n, True)
    if factoring:
        factor_loaded(groups, matrices, ahead, NULL, True)
    for index in range(matrices.groups):
        if factoring:
            multiply_pivots(&det, groups[index].a, n, <plane*>groups[index].extra)
        if factoring and expanding:
            fill_in(expanded + index, &det)
        store_group(groups + index, &expanded[index] if expanding else &det)


cdef void nothing_left(Group* group) noexcept nogil:
    pass


cdef void load_diagonals(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef const Layout* layout = &groups.call.layout
    cdef Py_ssize_t n = layout.n, index
    for index in range(matrices.groups):
        load_run(groups[index].lines, 0, layout.rows[0] + layout.cols[0], n, vec_rows(groups[index].a, lane_ld(n) + 1))
        load_lane_pivots(groups + index)


cdef void lu_slogdet_group(Group* group) noexcept nogil:
    cdef Determinant det
    multiply_pivots(&det, group.a, group.call.layout.n, <plane*>group.extra)
    det.fraction = pick(equal(group.info, splat(0)), det.fraction, not_a_number())
    store_group(group, &det)


cdef Determinant member_determinant(const Member* member) noexcept nogil:
    cdef View diagonal = member.factors
    cdef Py_ssize_t n = member.call.layout.n, swaps = 0, i
    for i in range(n):
        swaps += room_of(member).pivots[i] != i
    diagonal.row += diagonal.col
    return multiply_diagonal(diagonal, n, False, splat(1 - 2 * (swaps & 1)))


cdef void store_member(const Member* member, const Determinant* det) noexcept nogil:
    cdef vec value = determinant_value(det[0]) if wants_value(member.call) else determinant_sign(det[0])
    set_element(view_of(member, sign_array(member.call)), 0, 0, value)
    if not wants_value(member.call):
        (<loose_real*>member.data[sign_array(member.call) + 1])[0] = lane(determinant_log(det[0]), 0)


cdef void det_member(Member* member) noexcept nogil:
    cdef Determinant det
    if not (is_expanded(member.call) and expand_at_any_scale(&det, member.factors, member.call.layout.n, False)):
        if not factor_member(member, True):
            return
        det = member_determinant(member)
    store_member(member, &det)


cdef void lu_slogdet_member(Member* member) noexcept nogil:
    load_pivots(member)
    cdef Determinant det = member_determinant(member)
    if member.info == BAD_PIVOTS:
        det.fraction = not_a_number()
    store_member(member, &det)
