# The bodies of `lu` and `lu_unpack`. P, L and U follow the operands. P is row indices if it has one axis.
# Uses: factors.pxi, swaps.pxi

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport MAX_LANE_SIZE, Group, Member, lane_ld, view_of
from pyx.drivers.drivers cimport copy_matrix, store_lanes
from pyx.lu.pivots cimport BAD_PIVOTS, PIVOTS
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport share
from pyx.simd.blocks cimport store_run
from pyx.simd.lanes cimport any_failed, fill_nan
from pyx.simd.numbers cimport ITEM_BYTES, constant, not_a_number, pick
from pyx.simd.transposes cimport Lines, point_evenly, store_adjacent, store_integers
from pyx.simd.vector cimport LANES, REAL_BYTES, choose, equal, greater, lane_numbers, loose_int, plane, splat, vec
from pyx.simd.views cimport View, load_vec, part, vec_rows

cdef enum Factor:
    PERMUTATION
    LOWER
    UPPER


cdef enum:
    SHARED_ROWS = 64  # that one thread of a team stores at a time


cdef inline int array_of(const Call* call, Factor factor) noexcept nogil:
    return 1 + (call.roles.matrices >> PIVOTS & 1) + <int>factor


cdef inline bint wants_indices(const Call* call) noexcept nogil:
    return call.roles.ranks[array_of(call, PERMUTATION)] == 1


cdef inline vec unpacked(Factor factor, vec packed, plane past) noexcept nogil:
    """An element that lies `past` columns to the right of the diagonal, or of its row's 1 in P."""
    cdef vec identity = pick(equal(past, splat(0)), constant(1), constant(0))
    if factor == UPPER:
        return pick(greater(splat(0), past), constant(0), packed)
    return pick(greater(splat(0), past), packed, identity) if factor == LOWER else identity


cdef inline void store_lane_factor(
    Group* group, Factor factor, Py_ssize_t m, Py_ssize_t n, const vec* places
) noexcept nogil:
    cdef Py_ssize_t ld = lane_ld(group.call.layout.n), i, j
    cdef plane past
    for i in range(m):
        past = -places[i].re if factor == PERMUTATION else splat(-i)
        for j in range(n):
            group.x[i * n + j] = unpacked(factor, group.a[0 if factor == PERMUTATION else i * ld + j], past)
            past = past + splat(1)
    if any_failed(group.info):
        fill_nan(group.x, m * n, group.info)
    store_lanes(group, array_of(group.call, factor), 0, m, n, group.x, n)


cdef void unpack_group(Group* group) noexcept nogil:
    cdef const Call* call = group.call
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n, k = min(m, n), i
    cdef int array = array_of(call, PERMUTATION)
    cdef vec[MAX_LANE_SIZE] places  # where each row of A went
    cdef plane distance
    for i in range(m):
        places[i] = constant(i)
    for i in reversed(range(k)):
        distance = choose(equal(group.info, splat(0)), (<plane*>group.extra)[i] - splat(i), splat(0))
        swap_lane_rows(places + i, 1, m - i, 1, distance)
    if wants_indices(call):
        for i in range(m):
            store_integers(&group.lines[array], i * call.layout.rows[array], places[i].re)
    else:
        store_lane_factor(group, PERMUTATION, m, m, places)
    store_lane_factor(group, LOWER, m, k, places)
    store_lane_factor(group, UPPER, k, n, places)


cdef void lu_unpack_group(Group* group) noexcept nogil:
    load_lane_pivots(group)
    unpack_group(group)


cdef inline void store_row(const Member* member, Factor factor, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    cdef View row = part(view_of(member, array_of(member.call, factor)), i, 0), factors = part(member.work, i, 0)
    cdef Py_ssize_t one_at = room_of(member).rows[i] if factor == PERMUTATION else i, j
    cdef bint failed = member.info == BAD_PIVOTS
    cdef vec value, copy
    cdef Lines lines
    for j from 0 <= j < n by LANES:
        value = constant(0)
        if (factor == LOWER and j <= one_at) or (factor == UPPER and j + LANES > one_at):
            value = load_vec(factors.data + j * REAL_BYTES, factors.imag)
        if j <= one_at < j + LANES:
            value = unpacked(factor, value, lane_numbers() - splat(one_at - j))
        if failed:
            value = not_a_number()
        if row.col == ITEM_BYTES:
            store_adjacent(row.data + j * ITEM_BYTES, min(n - j, <Py_ssize_t>LANES), value)
        else:
            copy = value  # so that `value` itself can stay in registers
            point_evenly(&lines, part(row, 0, j).data, row.col, min(n - j, <Py_ssize_t>LANES))
            store_run(&lines, 0, 0, 1, vec_rows(&copy, 1))


cdef void store_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Member* member = <Member*>context
    cdef Py_ssize_t m = member.call.layout.m, n = member.call.layout.n, i
    for i in range(item * SHARED_ROWS, min((item + 1) * SHARED_ROWS, m)):
        if not wants_indices(member.call):
            store_row(member, PERMUTATION, i, m)
        store_row(member, LOWER, i, min(m, n))
        if i < n:
            store_row(member, UPPER, i, n)


cdef void unpack_member(Member* member) noexcept nogil:
    cdef const Call* call = member.call
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n, i
    cdef int array = array_of(call, PERMUTATION)
    cdef int* pivots = room_of(member).pivots
    cdef int* places = room_of(member).rows  # where each row of A went
    cdef plane distance
    if m and n and member.factors.data != member.work.data:
        copy_matrix(False, member.factors, member.work, m, n, False, member.call.team)
    for i in range(m):
        places[i] = i
    for i in reversed(range(min(m, n))):
        places[i], places[pivots[i]] = places[pivots[i]], places[i]
    for i in range(m if wants_indices(call) else 0):
        (<loose_int*>(member.data[array] + i * call.layout.rows[array]))[0] = places[i]
    share(member.call.team, store_rows, member, pieces(m, SHARED_ROWS))


cdef void lu_member(Member* member) noexcept nogil:
    if factor_member(member, False):
        unpack_member(member)


cdef void lu_unpack_member(Member* member) noexcept nogil:
    load_pivots(member)
    unpack_member(member)
