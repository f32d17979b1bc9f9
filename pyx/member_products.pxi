# The pipeline of one member: get its factors, and make the product of them.

cdef void store_factors(const Member* member) noexcept nogil:
    cdef const Task* task = member.task
    cdef Py_ssize_t i
    if member.by_library:
        copy_elements(slot_view(member, RESULT), member.factors, task.m, task.n, NULL)
    else:
        copy_matrix(True, member, slot_view(member, RESULT))
    for i in range(min(task.m, task.n)):
        (<loose_int*>(member.data[<int>PIVOTS] + i * task.rows[<int>PIVOTS]))[0] = member.pivots[i] + 1


cdef void store_determinant(const Member* member) noexcept nogil:
    cdef View diagonal = member.factors
    cdef Py_ssize_t swaps = 0, i
    for i in range(member.task.n):
        swaps += member.pivots[i] != i
    diagonal.row += diagonal.col
    cdef Determinant det = multiply_diagonal(diagonal, member.task.n, False, splat(1 - 2 * (swaps & 1)))
    if member.info:
        det.fraction = not_a_number()
    if member.task.product == DET:
        set_element(slot_view(member, RESULT), 0, 0, determinant_value(det))
    else:
        set_element(slot_view(member, RESULT), 0, 0, determinant_sign(det))
        (<loose_real*>member.data[<int>SECOND])[0] = lane(determinant_log(det), 0)


cdef inline void store_unpacked_row(const Member* member, int slot, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """Left of the vector that holds its 1 or its diagonal, a row of P or U is zero; right of it, one of P or L."""
    cdef View row = part(slot_view(member, slot), i, 0), factors = part(member.work, i, 0)
    cdef Py_ssize_t one_at = member.library_pivots[i] if slot == RESULT else i, j
    cdef bint spoilt = member.info == BAD_PIVOTS
    cdef plane past
    cdef vec value, identity
    cdef Lines lines
    for j from 0 <= j < n by LANES:
        value = constant(0)
        if (slot == SECOND and j <= one_at) or (slot == THIRD and j + LANES > one_at):
            value = load_vec(factors.data + j * REAL_BYTES, factors.imag)
        if j <= one_at < j + LANES:
            past = lane_numbers() - splat(one_at - j)
            identity = pick(equal(past, splat(0)), constant(1), constant(0))
            if slot == THIRD:
                value = pick(greater(splat(0), past), constant(0), value)
            else:
                value = pick(greater(splat(0), past), value, identity)
        if spoilt:
            value = not_a_number()
        if row.col == ITEM_BYTES:
            store_adjacent(row.data + j * ITEM_BYTES, min(n - j, <Py_ssize_t>LANES), value)
        else:
            identity = value  # so that `value` itself can stay in registers
            aim_evenly(&lines, part(row, 0, j).data, row.col, min(n - j, <Py_ssize_t>LANES))
            store_run(&lines, 0, 0, 1, vec_rows(&identity, 1))


cdef void store_unpacked_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Member* member = <Member*>context
    cdef Py_ssize_t m = member.task.m, n = member.task.n, i
    for i in range(item * SHARED_ROWS, min((item + 1) * SHARED_ROWS, m)):
        if not member.task.p_indices:
            store_unpacked_row(member, RESULT, i, m)
        store_unpacked_row(member, SECOND, i, min(m, n))
        if i < n:
            store_unpacked_row(member, THIRD, i, n)


cdef void store_unpacked(Member* member) noexcept nogil:
    cdef const Task* task = member.task
    cdef Py_ssize_t m = task.m, k = min(m, task.n), i
    cdef int* places = member.library_pivots  # now free, and holds where each row of A went
    if member.factors.data != member.work.data:
        copy_matrix(False, member, member.factors)
    for i in range(m):
        places[i] = i
    for i in reversed(range(k)):
        places[i], places[member.pivots[i]] = places[member.pivots[i]], places[i]
    if task.p_indices:
        for i in range(m):
            (<loose_int*>(member.data[<int>RESULT] + i * task.rows[<int>RESULT]))[0] = places[i]
    share(member.call.crew, store_unpacked_rows, member, pieces(m, SHARED_ROWS))


cdef void screen_factors(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.task.n, k
    cdef View a = member.factors
    if not (has_suspects(a, n, False, False) if member.by_library or n <= LANES else work_has_suspects(a, n)):
        return
    if not lanes_in_doubt(a, n, False, member.panel):
        return
    if review(member.call, member.data[<int>MATRIX_SLOT], a, member.panel):
        for k in range(n):
            member.pivots[k] = k


cdef void process_member(Member* member) noexcept nogil:
    cdef const Task* task = member.task
    cdef View a = slot_view(member, MATRIX_SLOT)
    cdef bint empty = task.m == 0 or task.n == 0
    cdef bint valid = task.source != GIVEN_FACTORS or load_pivots(member)
    cdef plane norm = splat(0)
    if task.product == RCOND and not empty:
        copy_matrix(False, member, a)
        a, norm = member.work, normalise_work(member.work, task.n)
    member.factors, member.info = a, 0
    member.by_library = task.library != NULL and not empty and prepare_by_library(member, a)
    if task.source == MATRIX and not member.by_library and not empty:
        if task.product != RCOND:
            copy_matrix(False, member, a)
        factor_work(member)
        if interrupted():  # the pivots are not all there
            return
    if task.first_dependent_column != NULL:
        screen_factors(member)
    if task.reports_zeros and not streams_sides(task):
        member.info = first_zero(member.factors, min(task.m, task.n))
    if not valid:
        member.info = BAD_PIVOTS

    if task.product == FACTORS and not empty:
        store_factors(member)
    elif (task.product == SOLUTION or task.product == INVERSE) and not empty:
        store_solution(member)
    elif task.product == DET or task.product == SLOGDET:
        store_determinant(member)
    elif task.product == RCOND:
        (<loose_real*>member.data[<int>RESULT])[0] = member_rcond(member, norm)
    elif task.product == UNPACKED:
        store_unpacked(member)


cdef void run_members(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Task* task = call.task
    cdef char* scratch = call.scratch + worker * task.scratch_bytes
    cdef Py_ssize_t first = item * task.chunk, stop = min(first + task.chunk, task.members.count), index
    cdef int position, slot
    cdef Member member
    member.call, member.task = call, task
    member.sides = scratch + lay_out_scratch(&member, task, scratch)
    plan_readahead(&member.ahead, task, 1, min(task.m, task.n) if task.source == MATRIX else 1)
    for index in range(first, stop):
        for position in range(task.arrays):
            slot = task.slots[position]
            member.data[slot] = call.data[slot] + offset_of(&task.members, slot, index)
        for position in range(member.ahead.streams):
            restart_readahead(&member.ahead, position, member.data[member.ahead.slots[position]])
        if task.source != MATRIX and task.product == SOLUTION and task.kernel != STREAM:
            read_ahead(&member.ahead)
        process_member(&member)
        if call.data[<int>INFO] != NULL:
            (<loose_int*>member.data[<int>INFO])[0] = member.info
            if member.info:
                call.failed = True
