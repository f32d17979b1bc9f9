# The two drivers of "fused": a system to each lane, or one system at a time with its right-hand sides in the lanes.
# Uses: sweeps.pxi

from libc.string cimport memset

from pyx.banded.band cimport band_of, width_of
from pyx.banded.elimination cimport row_vecs
from pyx.core.loops cimport Layout, Loop, offset_of, pieces
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport Team, interrupted, share
from pyx.simd.blocks cimport point_lanes
from pyx.simd.lanes cimport Vectors
from pyx.simd.transposes cimport Lines, point_evenly
from pyx.simd.vector cimport LANES, loose_int, vec

cdef struct Shared:
    # One factored system, for the threads that take its right-hand sides.
    const Call* call
    Py_ssize_t member
    Vectors factors
    int info
    char* room


cdef inline Py_ssize_t spacing(Py_ssize_t vecs) noexcept nogil:
    """So that the groups fall on different cache sets."""
    return (vecs + 15) // 16 * 16 + 12


cdef inline Py_ssize_t rows_bytes(const Call* call, Py_ssize_t groups, Py_ssize_t ld) noexcept nogil:
    return groups * spacing(call.layout.m * ld) * sizeof(vec)


cdef inline Py_ssize_t groups_bytes(Py_ssize_t groups) noexcept nogil:
    return pieces(groups * sizeof(Group), 64) * 64


cdef inline Vectors rows_at(const Call* call, char* room, Py_ssize_t ld) noexcept nogil:
    return Vectors(<vec*>room, spacing(call.layout.m * ld), ld)


cdef inline Py_ssize_t factor_vecs(const Call* call, bint carrying) noexcept nogil:
    return row_vecs(band_of(call).lower, width_of(band_of(call)), carrying)


cdef void report(Call* call, Py_ssize_t member, int info) noexcept nogil:
    if call.info >= 0:
        (<loose_int*>(call.data[call.info] + offset_of(&call.layout.members, call.info, member)))[0] = info
        if info:
            call.failed = True


cdef void drive_systems(Call* call) noexcept nogil:
    cdef Py_ssize_t groups = band_of(call).groups
    cdef bint carrying = call.layout.columns.count == 1
    call.check, call.work, call.team_bytes = NULL, run_systems, 0
    call.scratch_bytes = groups_bytes(groups) + rows_bytes(call, groups, factor_vecs(call, carrying))
    call.scratch_bytes += 0 if carrying else rows_bytes(call, groups, 1)


cdef inline void point_group(Group* group, const Call* call, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Its lines were last pointed one block earlier, unless its `even` is 0."""
    cdef Py_ssize_t leap = band_of(call).groups * LANES
    cdef int array
    group.even -= leap
    memset(group.info, 0, sizeof(group.info))
    if group.even >= LANES:
        for array in range(call.roles.count):
            group.lines[array].base += leap * group.lines[array].stride
        return
    for array in range(call.roles.count):
        group.even = point_lanes(&group.lines[array], call.data[array], &call.layout.members, array, first, stop)


cdef inline void store_info(const Group* group, const Lines* lines) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in reversed(range(LANES)):
        (<loose_int*>(lines.base + lines.offsets[lane]))[0] = group.info[lane]


cdef void run_systems(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Loop* columns = &call.layout.columns
    cdef Py_ssize_t first = item * call.chunk, stop = min(first + call.chunk, call.layout.members.count)
    cdef Py_ssize_t most = band_of(call).groups, ld = factor_vecs(call, columns.count == 1), index
    cdef char* room = call.scratch + worker * call.scratch_bytes
    cdef Block block
    block.call, block.groups, block.a = call, <Group*>room, rows_at(call, room + groups_bytes(most), ld)
    block.x = rows_at(call, <char*>block.a.first + rows_bytes(call, most, ld), 1)
    if columns.count == 1:
        block.x = Vectors(block.a.first + ld - 1, block.a.spacing, ld)
    for index in range(most):
        block.groups[index].even = 0
    while first < stop:
        block.count, block.failed = min(most, pieces(stop - first, LANES)), False
        for index in range(block.count):
            point_group(block.groups + index, call, first + index * LANES, stop)
        block.rhs_offset = block.solution_offset = block.streams = 0
        if columns.count == 1:
            plan_fetches(&block, &call.layout.members, 0)
            factor_and_solve(&block)
        else:
            factor(&block)
            for index in range(columns.count):
                block.rhs_offset = offset_of(columns, call.rhs, index)
                block.solution_offset = offset_of(columns, call.solution, index)
                solve(&block)
                if index % call.column_chunk == call.column_chunk - 1 and interrupted():
                    return
        for index in range(block.count if call.info >= 0 else 0):
            store_info(block.groups + index, &block.groups[index].lines[call.info])
        if block.failed:
            call.failed = True
        first += most * LANES


cdef inline Py_ssize_t shared_bytes(const Call* call) noexcept nogil:
    return rows_bytes(call, 1, factor_vecs(call, False))


cdef inline Py_ssize_t column_bytes(const Call* call) noexcept nogil:
    return groups_bytes(band_of(call).groups) + rows_bytes(call, band_of(call).groups, 1)


cdef void drive_columns(Call* call) noexcept nogil:
    call.check, call.work, call.team_bytes = NULL, run_columns, column_bytes(call)
    call.scratch_bytes = shared_bytes(call) + call.team_bytes


cdef void run_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef Py_ssize_t member
    for member in range(item * call.chunk, min((item + 1) * call.chunk, call.layout.members.count)):
        solve_member(call, member, call.scratch + worker * call.scratch_bytes, call.team)


cdef void solve_member(Call* call, Py_ssize_t member, char* room, Team* team) noexcept nogil:
    """Every lane factors it, which leaves the factors ready to meet a vector of right-hand sides."""
    cdef Group group
    cdef Block block
    cdef int array
    block.call, block.groups, block.count, block.a = call, &group, 1, rows_at(call, room, factor_vecs(call, False))
    block.a.spacing = group.even = group.info[0] = block.streams = 0
    for array in range(call.rhs):
        point_evenly(&group.lines[array], call.data[array] + offset_of(&call.layout.members, array, member), 0, 1)
    factor(&block)
    report(call, member, group.info[0])
    cdef Shared shared = Shared(call, member, block.a, group.info[0], room + shared_bytes(call))
    share(team, solve_columns, &shared, pieces(call.layout.columns.count, call.column_chunk))


cdef void solve_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Shared* shared = <Shared*>context
    cdef const Call* call = shared.call
    cdef const Layout* layout = &call.layout
    cdef Py_ssize_t first = item * call.column_chunk, stop = min(first + call.column_chunk, layout.columns.count)
    cdef Py_ssize_t most = band_of(call).groups, index, lane
    cdef char* room = shared.room + worker * call.team_bytes
    cdef Block block
    cdef Group* group
    cdef int array
    block.call, block.groups, block.failed = call, <Group*>room, shared.info != 0
    block.a, block.x = shared.factors, rows_at(call, room + groups_bytes(most), 1)
    block.rhs_offset = offset_of(&layout.members, call.rhs, shared.member)
    block.solution_offset = offset_of(&layout.members, call.solution, shared.member)
    while first < stop:
        block.count = min(most, pieces(stop - first, LANES))
        for index in range(block.count):
            group = block.groups + index
            for array in range(call.rhs, call.solution + 1):
                group.even = point_lanes(&group.lines[array], call.data[array], &layout.columns, array, first, stop)
            for lane in range(LANES):
                group.info[lane] = shared.info
            first += LANES
        plan_fetches(&block, &layout.columns, call.rhs)
        solve(&block)
