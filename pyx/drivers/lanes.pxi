# The driver for small matrices: it takes groups of them, one to a lane, and keeps them in L1 until they are done.

from pyx.core.loops cimport Layout, Loop, offset_of, pieces
from pyx.drivers.body cimport (
    GROUPS_BYTES, MAX_LANE_SIZE, MOST_GROUPS, SHORT_LINE, Body, Group, Interleaved, SolveInLanes, lane_ld, large_arrays,
)
from pyx.drivers.dense cimport DENSE_SCRATCH_VECS, DENSE_SIZE
from pyx.drivers.readahead cimport Readahead, plan_readahead, read_ahead, restart_readahead
from pyx.runtime.call cimport Call
from pyx.simd.blocks cimport point_lanes, transfer_in_line
from pyx.simd.lanes cimport DOTS, UNROLLED_SIZE, any_failed, conjugate_all, fill_nan, transpose_vecs
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, within
from pyx.simd.transposes cimport Lines, store_integers
from pyx.simd.vector cimport LANES, PLANES, QUAD, VECTOR_BYTES, choose, rarely, splat, vec
from pyx.simd.views cimport vec_rows

cdef enum:
    LANE_COLUMNS = 8  # right-hand sides at a time
    WIDEST_STEP = QUAD * (1 + 3 * (VECTOR_BYTES // 64))  # the reals of a line that one transpose takes


cdef inline Py_ssize_t group_vecs(const Call* call) noexcept nogil:
    """For the extra vecs, and then the matrices or a band of them."""
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    return min(m, n) + 1 + (DOTS * n if call.streaming else m * lane_ld(n))


cdef inline Py_ssize_t groups_at_a_time(const Call* call) noexcept nogil:
    """A body with no `finish` does all in `start`. It iterates, and so gains more from taking turns than from L1."""
    cdef Py_ssize_t groups = 1 if call.streaming else MOST_GROUPS
    if (<Body*>call.body).finish == NULL:
        return groups
    while groups > 1 and groups * group_vecs(call) * <Py_ssize_t>sizeof(vec) > GROUPS_BYTES:
        groups -= 1
    return groups


cdef inline bint is_dense(const Call* call) noexcept nogil:
    cdef const Layout* layout = &call.layout
    return (
        2 <= layout.m == layout.n <= DENSE_SIZE and layout.members.count >= LANES and not call.streaming
        and layout.by_rows | layout.by_columns == (1u << call.roles.count) - 1 and (<Body*>call.body).dense != NULL
    )


cdef void drive_lanes(Call* call) noexcept nogil:
    cdef Py_ssize_t m = call.layout.m, size = min(max(m, call.layout.n), <Py_ssize_t>MAX_LANE_SIZE)
    cdef Py_ssize_t x_vecs = m * (LANE_COLUMNS if call.rhs >= 0 else size)
    if (<Body*>call.body).extra_bytes != NULL:
        x_vecs = max(x_vecs, pieces((<Body*>call.body).extra_bytes(call), sizeof(vec)))
    cdef Py_ssize_t vecs = groups_at_a_time(call) * group_vecs(call) + SHORT_LINE * SHORT_LINE + x_vecs
    call.check, call.work, call.team_bytes = (<Body*>call.body).check, run_lanes, 0
    call.scratch_bytes = (vecs + DENSE_SCRATCH_VECS * is_dense(call)) * sizeof(vec)


cdef inline void move_lanes(
    bint storing, Group* group, int array, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil:
    cdef Py_ssize_t row = group.call.layout.rows[array], col = group.call.layout.cols[array], i, j
    cdef const Lines* lines = &group.lines[array]
    if ld == n and (n == 1 or row == n * col):
        transfer_in_line(storing, lines, offset, row if n == 1 else col, m * n, vec_rows(a, 1))
    elif col == m * row and m <= SHORT_LINE and n <= SHORT_LINE and m * PLANES % WIDEST_STEP:
        if storing:
            transpose_vecs(group.spare, m, a, ld, m, n)
        transfer_in_line(storing, lines, offset, row, m * n, vec_rows(group.spare, 1))
        if not storing:
            transpose_vecs(a, ld, group.spare, m, n, m)
    elif row == ITEM_BYTES:
        for j in range(n):
            transfer_in_line(storing, lines, offset + j * col, row, m, vec_rows(a + j, ld))
    else:
        for i in range(m):
            transfer_in_line(storing, lines, offset + i * row, col, n, vec_rows(a + i * ld, 1))


cdef void load_lanes(
    Group* group, int array, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil:
    move_lanes(False, group, array, offset, m, n, a, ld)


cdef void store_lanes(
    Group* group, int array, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil:
    move_lanes(True, group, array, offset, m, n, a, ld)


cdef inline void load_small_groups(Group* groups, Py_ssize_t count, int n) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        move_lanes(False, groups + index, 0, 0, n, n, groups[index].a, n)


cdef void load_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t m = groups.call.layout.m, n = groups.call.layout.n, index
    if m == n == 2:
        load_small_groups(groups, matrices.groups, 2)
    elif m == n == 3:
        load_small_groups(groups, matrices.groups, 3)
    elif m == n == 4:
        load_small_groups(groups, matrices.groups, 4)
    elif not groups.call.streaming:
        for index in range(matrices.groups):
            load_lanes(groups + index, 0, 0, m, n, groups[index].a, lane_ld(n))


cdef void solve_group(Group* group, SolveInLanes solve) noexcept nogil:
    """conj(A) X = B is A conj(X) = conj(B)."""
    cdef const Call* call = group.call
    cdef const Loop* columns = &call.layout.columns
    cdef Py_ssize_t n = call.layout.n, extent = columns.extents[columns.depth - 1], first = 0, left = extent, nrhs
    while first < columns.count:
        nrhs = min(<Py_ssize_t>LANE_COLUMNS, left)
        load_lanes(group, call.rhs, first and offset_of(columns, call.rhs, first), n, nrhs, group.x, nrhs)
        if COMPLEX and call.flags.conjugate:
            conjugate_all(group.x, n * nrhs)
        solve(group, group.x, nrhs)
        if COMPLEX and call.flags.conjugate:
            conjugate_all(group.x, n * nrhs)
        if rarely(any_failed(group.info)):
            fill_nan(group.x, n * nrhs, group.info)
        store_lanes(group, call.solution, first and offset_of(columns, call.solution, first), n, nrhs, group.x, nrhs)
        first, left = first + nrhs, left - nrhs or extent


cdef inline void point_group(Group* group, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t leap) noexcept nogil:
    """`leap` is how many members further on this group is than last time."""
    cdef const Call* call = group.call
    cdef int array
    group.even, group.info = group.even - leap, splat(0)
    if group.even >= LANES:
        for array in range(call.roles.count):
            group.lines[array].base += group.leaps[array]
        return
    for array in range(call.roles.count):
        group.even = point_lanes(&group.lines[array], call.data[array], &call.layout.members, array, first, stop)
        group.leaps[array] = leap * group.lines[array].stride


cdef void run_groups(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef const Body* body = <Body*>call.body
    cdef Py_ssize_t most = groups_at_a_time(call), leap = most * LANES, steps = min(call.layout.m, call.layout.n), index
    cdef bint body_reads_ahead = body.factors and steps > UNROLLED_SIZE
    cdef Interleaved matrices = Interleaved(scratch + steps + 1, scratch, 0, group_vecs(call))
    cdef Group[MOST_GROUPS] groups
    cdef Group* group
    cdef Readahead ahead
    cdef int stream
    for index in range(min(most, pieces(stop - first, LANES))):
        group = groups + index
        group.call, group.even, group.spare = call, 0, scratch + most * matrices.spacing
        group.a, group.extra = matrices.a + index * matrices.spacing, matrices.extra + index * matrices.spacing
        group.x = group.spare + SHORT_LINE * SHORT_LINE
    cdef unsigned fetched = large_arrays(call) & ~call.streaming  # a stream fetches its own matrix
    plan_readahead(&ahead, &call.layout, fetched, leap, steps if body_reads_ahead else most)
    while first < stop:
        matrices.groups = min(most, pieces(stop - first, LANES))
        for index in range(matrices.groups):
            point_group(groups + index, first + index * LANES, stop, leap)
        for stream in range(ahead.streams):
            restart_readahead(&ahead, stream, groups[0].lines[ahead.arrays[stream]].base)
        body.start(groups, matrices, &ahead if body_reads_ahead else NULL)
        for index in range(matrices.groups):
            group = groups + index
            if not body_reads_ahead:
                read_ahead(&ahead)
            if body.finish != NULL:
                body.finish(group)
            if call.info >= 0:
                store_integers(&group.lines[call.info], 0, group.info)
                if any_failed(group.info) and any_failed(choose(within(stop - first), group.info, splat(0))):
                    call.failed = True
            first += LANES


cdef void run_lanes(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef Py_ssize_t first = item * call.chunk, stop = min(first + call.chunk, call.layout.members.count)
    cdef vec* scratch = <vec*>(call.scratch + worker * call.scratch_bytes)
    if is_dense(call):
        scratch += DENSE_SCRATCH_VECS
        first = (<Body*>call.body).dense(call, scratch, first, stop)
    if first < stop:
        run_groups(call, scratch, first, stop)
