# The kernel for small matrices: load a group, one to a lane, and make the product while the factors are in L1.

cdef enum:
    LOT_BYTES = 20 << 10  # stays in L1 beside what streams through
    LANE_COLUMNS = 8  # right-hand sides at a time
    SHORT_LINE = 8  # up to here, rows are not padded, and a dense matrix moves as one run

cdef struct Group:
    const Task* task
    Lines lines[SLOTS]
    Py_ssize_t even  # members from this group's first on that the lines reach by stepping
    Py_ssize_t leaps[SLOTS]  # in bytes, from one lot to the next
    vec* a
    plane* pivots
    plane norm
    vec* x  # this and `spare` serve each group in turn
    vec* spare


cdef inline Py_ssize_t lane_ld(Py_ssize_t n) noexcept nogil:
    """Odd, so that a column does not crowd a few cache sets."""
    return n if n <= SHORT_LINE else n | 1


cdef inline bint streams(const Task* task, Py_ssize_t n) noexcept nogil:
    return n > UNROLLED_SIZE and task.kernel == LANE_STREAM


cdef inline Py_ssize_t group_vecs(const Task* task, Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    """For the pivots, and then the matrices or a band of them."""
    return min(m, n) + (DOTS * n if streams(task, n) else m * lane_ld(n))


cdef inline Py_ssize_t groups_in_lot(const Task* task, Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    if streams(task, n):
        return 1
    return max(1, min(<Py_ssize_t>MOST_GROUPS, LOT_BYTES // (group_vecs(task, m, n) * <Py_ssize_t>sizeof(vec))))


cdef Py_ssize_t lane_scratch_bytes(const Task* task) noexcept nogil:
    cdef Py_ssize_t m = task.m, n = task.n
    cdef Py_ssize_t x_vecs = m * (LANE_COLUMNS if task.product == SOLUTION else max(m, n))
    return (groups_in_lot(task, m, n) * group_vecs(task, m, n) + SHORT_LINE * SHORT_LINE + x_vecs) * sizeof(vec)


cdef inline void move_matrix(
    bint storing, Group* group, int slot, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil:
    """The common case in line, so that a constant size unrolls it."""
    cdef Py_ssize_t row = group.task.rows[slot], col = group.task.cols[slot]
    if ld == n and (n == 1 or row == n * col):
        move_run(storing, &group.lines[slot], offset, row if n == 1 else col, m * n, vec_rows(a, 1))
    else:
        move_matrix_by_lines(storing, group, slot, offset, m, n, a, ld)


cdef void move_matrix_by_lines(
    bint storing, Group* group, int slot, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil:
    cdef Py_ssize_t row = group.task.rows[slot], col = group.task.cols[slot], i, j
    cdef const Lines* lines = &group.lines[slot]
    if col == m * row and m <= SHORT_LINE and n <= SHORT_LINE and m * PLANES % QUAD:
        if storing:
            transpose_vecs(group.spare, m, a, ld, m, n)
        transfer(storing, lines, offset, row, m * n, vec_rows(group.spare, 1))
        if not storing:
            transpose_vecs(a, ld, group.spare, m, n, m)
    elif row == ITEM_BYTES:
        for j in range(n):
            transfer(storing, lines, offset + j * col, row, m, vec_rows(a + j, ld))
    else:
        for i in range(m):
            transfer(storing, lines, offset + i * row, col, n, vec_rows(a + i * ld, 1))


cdef void conjugate_all(vec* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        values[index] = conjugate(values[index])


cdef inline plane solve_columns(
    Group* group, Py_ssize_t n, Py_ssize_t width, Py_ssize_t sides, Py_ssize_t result, plane info
) noexcept nogil:
    """`sides` and `result` are the offsets of the first column. conj(A) X = B is A conj(X) = conj(B)."""
    cdef const Task* task = group.task
    if task.product == INVERSE:
        fill_identity(group.x, n, 0, width)
    else:
        move_matrix(False, group, SIDES, sides, n, width, group.x, width)
    if COMPLEX and task.conjugate:
        conjugate_all(group.x, n * width)
    if streams(task, n):
        info = solve_streamed_group(group, width, info)
    elif task.transpose:
        solve_lanes_transposed(group.a, lane_ld(n), n, group.pivots, group.x, width)
    elif not is_constant(n):
        solve_lanes_of_any_size(task, group.a, lane_ld(n), group.pivots, group.x, width)
    else:
        solve_lanes(task.source, task.upper, task.unitriangular, group.a, lane_ld(n), n, group.pivots, group.x, width)
    if COMPLEX and task.conjugate:
        conjugate_all(group.x, n * width)
    if any_failed(info):
        spoil(group.x, n * width, info)
    move_matrix(True, group, RESULT, result, n, width, group.x, width)
    return info


cdef plane solve_all_columns(Group* group, plane info) noexcept nogil:
    cdef const Loop* columns = &group.task.columns
    cdef Py_ssize_t extent = columns.extents[columns.depth - 1], first = 0, width, sides, result
    while first < columns.count:
        width = min(<Py_ssize_t>LANE_COLUMNS, extent - first % extent)
        sides, result = offset_of(columns, SIDES, first), offset_of(columns, RESULT, first)
        info = solve_columns(group, group.task.n, width, sides, result, info)
        first += width
    return info


cdef inline void store_lane_determinant(Group* group, Py_ssize_t n, plane info) noexcept nogil:
    cdef Determinant det = lane_determinant(group.a, lane_ld(n), n, group.pivots)
    cdef vec value
    if group.task.product == DET:
        value = determinant_value(det)
    else:
        det.fraction = pick(equal(info, splat(0)), det.fraction, not_a_number())
        value = determinant_sign(det)
        store_reals(&group.lines[SECOND], determinant_log(det))
    move_run(True, &group.lines[RESULT], 0, 0, 1, vec_rows(&value, 1))


cdef plane lane_norm(const vec* a, Py_ssize_t ld, Py_ssize_t n) noexcept nogil:
    cdef plane norm = splat(0), total
    cdef Py_ssize_t i, j
    for j in range(n):
        total = splat(0)
        for i in range(n):
            total = total + modulus(a[i * ld + j])
        norm = widen_norm(norm, total)
    return norm


cdef plane normalise_lanes(vec* a, Py_ssize_t n) noexcept nogil:
    """Scale to a largest element near 1, so that neither norm overflows needlessly. Return the norm then."""
    cdef plane largest = splat(0)
    cdef Py_ssize_t i, j, ld = lane_ld(n)
    for i in range(n):
        for j in range(n):
            largest = larger(magnitude(a[i * ld + j]), largest)
    for i in range(n):
        for j in range(n):
            a[i * ld + j] = scaled(a[i * ld + j], unit_scale(largest))
    return lane_norm(a, ld, n)


cdef void store_lane_rcond(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.task.n
    fill_identity(group.x, n, 0, n)
    solve_lanes(MATRIX, False, False, group.a, lane_ld(n), n, group.pivots, group.x, n)
    store_reals(&group.lines[RESULT], reciprocal_condition(group.norm, lane_norm(group.x, n, n)))


cdef void store_lanes_unpacked(Group* group, plane info) noexcept nogil:
    cdef const Task* task = group.task
    cdef Py_ssize_t m = task.m, n = task.n, k = min(m, n), ld = lane_ld(n), i, j
    cdef vec[MAX_LANE_SIZE] places  # where each row of A went
    if task.source == MATRIX:
        info = splat(0)
    for i in range(m):
        places[i] = constant(i)
    for i in reversed(range(k)):
        swap_lane_rows(places, 1, m, 1, i, choose(equal(info, splat(0)), group.pivots[i], splat(i)))
    for i in range(m):
        if task.p_indices:
            store_integers(&group.lines[RESULT], i * task.rows[<int>RESULT], places[i].re)
        for j in range(m):
            group.x[i * m + j] = pick(equal(places[i].re, splat(j)), constant(1), constant(0))
    if not task.p_indices:
        store_lane_part(group, RESULT, m, m, info)
    for i in range(m):
        for j in range(k):
            group.x[i * k + j] = group.a[i * ld + j] if j < i else constant(i == j)
    store_lane_part(group, SECOND, m, k, info)
    for i in range(k):
        for j in range(n):
            group.x[i * n + j] = group.a[i * ld + j] if j >= i else constant(0)
    store_lane_part(group, THIRD, k, n, info)


cdef void store_lane_part(Group* group, int slot, Py_ssize_t m, Py_ssize_t n, plane info) noexcept nogil:
    if any_failed(info):
        spoil(group.x, m * n, info)
    move_matrix(True, group, slot, 0, m, n, group.x, n)


cdef inline void load_group(
    Call* call, Group* group, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t leap, Py_ssize_t m, Py_ssize_t n
) noexcept nogil:
    """`leap` is how many members further on this group is than last time."""
    cdef const Task* task = call.task
    cdef Py_ssize_t diagonal_step
    cdef int index, slot
    group.even -= leap
    if group.even >= LANES:
        for slot in range(SLOTS):
            group.lines[slot].base += group.leaps[slot]
    else:
        for index in range(task.arrays):
            slot = task.slots[index]
            group.even = aim(&group.lines[slot], call.data[slot], &task.members, slot, first, stop)
            group.leaps[slot] = leap * group.lines[slot].stride
    if task.source == GIVEN_FACTORS and task.product == SLOGDET:
        diagonal_step = task.rows[<int>MATRIX_SLOT] + task.cols[<int>MATRIX_SLOT]
        load_run(&group.lines[MATRIX_SLOT], 0, diagonal_step, n, vec_rows(group.a, lane_ld(n) + 1))
    elif not streams(task, n):
        move_matrix(False, group, MATRIX_SLOT, 0, m, n, group.a, lane_ld(n))
    if task.product == RCOND:
        group.norm = normalise_lanes(group.a, n)


cdef inline plane finish_group(Group* group, Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    """Make the product, and return the info."""
    cdef const Task* task = group.task
    cdef Py_ssize_t ld = lane_ld(n), k = min(m, n)
    cdef plane info = splat(0)
    cdef vec* a = group.a
    if task.reports_zeros and not streams(task, n):
        info = first_zero_lanes(a, ld, k)
    if task.source == GIVEN_FACTORS:
        move_integers(False, &group.lines[PIVOTS], task.rows[<int>PIVOTS], k, group.pivots)
        info = accept_pivots(group.pivots, m, k, info)

    if task.product == FACTORS:
        move_matrix(True, group, RESULT, 0, m, n, a, ld)
        count_from_one(group.pivots, k)
        move_integers(True, &group.lines[PIVOTS], task.rows[<int>PIVOTS], k, group.pivots)
    elif task.product == SOLUTION and task.columns.count == 1:
        info = solve_columns(group, n, 1, 0, 0, info)
    elif task.product == SOLUTION:
        info = solve_all_columns(group, info)
    elif task.product == INVERSE:
        solve_columns(group, n, n, 0, 0, info)
    elif task.product == DET or task.product == SLOGDET:
        store_lane_determinant(group, n, info)
    elif task.product == RCOND:
        store_lane_rcond(group)
    else:
        store_lanes_unpacked(group, info)
    return info


cdef inline void process_lots(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t m, Py_ssize_t n, bint unrolled
) noexcept nogil:
    cdef const Task* task = call.task
    cdef Py_ssize_t most = groups_in_lot(task, m, n), leap = most * LANES, index
    cdef bint factoring = task.source == MATRIX
    cdef Group[MOST_GROUPS] groups
    cdef Readahead ahead
    cdef Lot lot
    cdef View factors
    cdef plane info
    cdef int slot
    lot.pivots, lot.a, lot.spacing = <plane*>scratch, scratch + min(m, n), group_vecs(task, m, n)
    for index in range(min(most, pieces(stop - first, LANES))):
        groups[index].task, groups[index].even = task, 0
        groups[index].a, groups[index].pivots = lot.a + index * lot.spacing, lot.pivots + index * lot.spacing * PLANES
        groups[index].spare = scratch + most * lot.spacing
        groups[index].x = groups[index].spare + SHORT_LINE * SHORT_LINE
        for slot in range(SLOTS):
            groups[index].lines[slot].base, groups[index].leaps[slot] = NULL, 0
    plan_readahead(&ahead, task, leap, min(m, n) if factoring and not unrolled else most)
    while first < stop:
        lot.groups = min(most, pieces(stop - first, LANES))
        for index in range(lot.groups):
            load_group(call, &groups[index], first + index * LANES, stop, leap, m, n)
        for slot in range(ahead.streams):
            restart_readahead(&ahead, slot, groups[0].lines[ahead.slots[slot]].base)
        if factoring and unrolled:
            factor_lanes(lot, n, n, n, True, task.pivot, False, NULL)
        elif factoring:
            factor_lanes_of_any_size(lot, lane_ld(n), task, &ahead)
        for index in range(lot.groups):
            if unrolled or not factoring:
                read_ahead(&ahead)
            factors = lane_view(groups[index].a, lane_ld(n))
            if task.first_dependent_column != NULL and rarely(has_suspects(factors, n, True, False)):
                review_lanes(call, &groups[index].lines[MATRIX_SLOT], factors, groups[index].pivots, groups[0].spare)
            info = finish_group(&groups[index], m, n)
            if call.data[<int>INFO] != NULL:
                store_integers(&groups[index].lines[INFO], 0, info)
                if any_failed(info) and any_failed(choose(within(stop - first), info, splat(0))):
                    call.failed = True
            first += LANES


cdef void run_lots(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef const Task* task = call.task
    cdef Py_ssize_t square = task.n if task.m == task.n else 0
    # The smallest sizes are constants, so that their loops unroll.
    if square == 2:
        process_lots(call, scratch, first, stop, 2, 2, True)
    elif square == 3:
        process_lots(call, scratch, first, stop, 3, 3, True)
    elif square == 4:
        process_lots(call, scratch, first, stop, 4, 4, True)
    else:
        process_lots(call, scratch, first, stop, task.m, task.n, False)


cdef void run_lanes(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Task* task = call.task
    cdef Py_ssize_t first = item * task.chunk, stop = min(first + task.chunk, task.members.count)
    cdef vec* scratch = <vec*>(call.scratch + worker * task.scratch_bytes)
    if task.dense and stop - first >= LANES:
        first = run_dense(call, scratch, first, stop)
    run_lots(call, scratch, first, stop)
