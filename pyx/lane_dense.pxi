# The lanes without their bookkeeping, for the smallest square matrices in dense arrays. The size is a constant, and
# up to UNROLLED_SIZE a group lives in registers from its loads to its stores. Every pivot is taken to be moderate: a
# group with one that is not, or that is suspect, is done again by the general route.

cdef enum:
    DENSE_SIZE = 8 // PLANES  # larger ones gain nothing
    DENSE_VECS = DENSE_SIZE * DENSE_SIZE
    DENSE_SCRATCH_VECS = MOST_GROUPS * (DENSE_SIZE + DENSE_VECS)
    MOST_PAIRED = 9 + 9 * (VECTOR_BYTES // 64)  # reals in a matrix of which two groups are factored side by side


cdef bint follow_on(const Task* task, int slot, Py_ssize_t m, Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """Whether the members of an array are m x n elements of that size, by rows, without gaps."""
    return (
        task.members.strides[0][slot] == m * n * size
        and (m == 1 or task.rows[slot] == n * size) and (n == 1 or task.cols[slot] == size)
    )


cdef bint squares_follow_on(const Task* task, int slot) noexcept nogil:
    cdef Py_ssize_t n = task.n
    return follow_on(task, slot, n, n, ITEM_BYTES) or (
        follow_on(task, slot, n * n, 1, ITEM_BYTES) and task.cols[slot] == n * ITEM_BYTES
    )


cdef bint is_dense(const Task* task) noexcept nogil:
    cdef Py_ssize_t n = task.n
    cdef int index, slot
    cdef bint fits = task.kernel == LANE_GROUPS and task.m == n and task.members.depth == 1
    fits &= 2 <= n <= (<int>UNROLLED_SIZE if task.product == INVERSE else <int>DENSE_SIZE)
    if task.product == SOLUTION:
        fits &= task.columns.count == 1 and not task.transpose and not task.conjugate
    else:
        fits &= task.source == MATRIX and task.product != RCOND and task.product != UNPACKED
    for index in range(task.arrays):
        slot = task.slots[index]
        if slot == MATRIX_SLOT or task.product == FACTORS and slot == RESULT:
            fits &= squares_follow_on(task, slot)
        elif slot == PIVOTS or slot == INFO:
            fits &= follow_on(task, slot, n if slot == PIVOTS else 1, 1, sizeof(int))
        elif task.product == SOLUTION or task.product == INVERSE:
            fits &= follow_on(task, slot, n, n if task.product == INVERSE else 1, ITEM_BYTES)
        else:
            fits &= follow_on(task, slot, 1, 1, ITEM_BYTES if slot == RESULT else REAL_BYTES)
    return fits and (task.pivot or task.source != MATRIX)


cdef inline void move_dense_matrix(bint storing, char* base, int n, bint by_columns, vec* a) noexcept nogil:
    cdef vec[DENSE_VECS] columns
    if not by_columns:
        move_dense(storing, base, n * n, a)
    elif storing:
        transpose_vecs(columns, n, a, n, n, n)
        move_dense(True, base, n * n, columns)
    else:
        move_dense(False, base, n * n, columns)
        transpose_vecs(a, n, columns, n, n, n)


cdef inline char* dense_member(const Call* call, int slot, Py_ssize_t member, Py_ssize_t size) noexcept nogil:
    return call.data[slot] + member * size


cdef inline void load_dense_group(const Call* call, Py_ssize_t first, int n, Lot lot, int group) noexcept nogil:
    cdef char* base = dense_member(call, MATRIX_SLOT, first + group * LANES, n * n * ITEM_BYTES)
    move_dense_matrix(False, base, n, call.task.cols[<int>MATRIX_SLOT] != ITEM_BYTES, lot.a + group * lot.spacing)


cdef inline void finish_dense_group(
    Call* call, vec* scratch, Py_ssize_t first, int n, int source, int product, Lot lot, int group
) noexcept nogil:
    cdef Py_ssize_t member = first + group * LANES
    cdef vec* a = lot.a + group * lot.spacing
    cdef plane* pivots = lot.pivots + group * lot.spacing * PLANES
    cdef const Task* task = call.task
    cdef bint by_columns = task.cols[<int>RESULT] != ITEM_BYTES
    cdef bint inverting = n <= UNROLLED_SIZE and product == INVERSE
    cdef int width = n if inverting else 1
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef plane info = splat(0)
    cdef Determinant det
    if source == MATRIX and rarely(has_suspects(lane_view(a, n), n, True, True)):
        run_lots(call, scratch, member, member + LANES)
        return
    if product == DET or product == SLOGDET:
        det = lane_determinant(a, n, n, pivots)
        x[0] = determinant_value(det) if product == DET else determinant_sign(det)
        move_dense(True, dense_member(call, RESULT, member, ITEM_BYTES), 1, x)
        if product == SLOGDET:
            store(dense_member(call, SECOND, member, REAL_BYTES), determinant_log(det))
        return
    if source != MATRIX and task.reports_zeros:
        info = first_zero_lanes(a, n, n)
    if source == GIVEN_FACTORS:
        move_dense_integers(False, dense_member(call, PIVOTS, member, n * sizeof(int)), n, pivots)
        info = accept_pivots(pivots, n, n, info)
    if product == FACTORS:
        move_dense_matrix(True, dense_member(call, RESULT, member, n * n * ITEM_BYTES), n, by_columns, a)
        count_from_one(pivots, n)
        move_dense_integers(True, dense_member(call, PIVOTS, member, n * sizeof(int)), n, pivots)
    else:
        if inverting:
            fill_identity(x, n, 0, n)
        else:
            move_dense(False, dense_member(call, SIDES, member, n * ITEM_BYTES), n, x)
        solve_lanes(source, task.upper, task.unitriangular, a, n, n, pivots, x, width)
        if rarely(any_failed(info)):
            spoil(x, n * width, info)
        move_dense(True, dense_member(call, RESULT, member, n * width * ITEM_BYTES), n * width, x)
    if call.data[<int>INFO] != NULL:
        store_ints(dense_member(call, INFO, member, sizeof(int)), info)
        if rarely(any_failed(info)):
            call.failed = True


cdef inline Py_ssize_t process_dense(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, int source, int product
) noexcept nogil:
    cdef vec[2 * UNROLLED_SIZE * UNROLLED_SIZE] registers
    cdef plane[2 * UNROLLED_SIZE * UNROLLED_SIZE * PLANES] pivot_registers  # spaced as the matrices are
    # Groups in memory take turns in a loop. A pair in registers is spelt out, or the compiler would spill it.
    cdef bint pair = source == MATRIX and n * n * PLANES <= MOST_PAIRED
    cdef int turns = MOST_GROUPS if source == MATRIX and n > UNROLLED_SIZE else 1, index
    cdef Lot lot
    lot.a, lot.pivots, lot.groups, lot.spacing = registers, pivot_registers, 2 if pair else turns, n * n
    if n > UNROLLED_SIZE:
        lot.pivots, lot.spacing = <plane*>(<char*>scratch + lane_scratch_bytes(call.task)), n + n * n
        lot.a = <vec*>lot.pivots + n
    while first + lot.groups * LANES <= stop:
        for index in range(turns):
            load_dense_group(call, first, n, lot, index)
        if pair:
            load_dense_group(call, first, n, lot, 1)
        if source == MATRIX:
            factor_lanes(lot, n, n, n, n <= UNROLLED_SIZE, True, True, NULL)
        for index in range(turns):
            finish_dense_group(call, scratch, first, n, source, product, lot, index)
        if pair:
            finish_dense_group(call, scratch, first, n, source, product, lot, 1)
        first += lot.groups * LANES
    return first


cdef inline Py_ssize_t run_dense_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n
) noexcept nogil:
    """What stays in registers is built for each product, so that nothing else competes for them."""
    cdef const Task* task = call.task
    if n > UNROLLED_SIZE:
        return process_dense(call, scratch, first, stop, n, task.source, task.product)
    if task.source == TRIANGLE:
        return process_dense(call, scratch, first, stop, n, TRIANGLE, SOLUTION)
    if task.source == GIVEN_FACTORS:
        return process_dense(call, scratch, first, stop, n, GIVEN_FACTORS, SOLUTION)
    if task.product == FACTORS:
        return process_dense(call, scratch, first, stop, n, MATRIX, FACTORS)
    if task.product == SOLUTION:
        return process_dense(call, scratch, first, stop, n, MATRIX, SOLUTION)
    if task.product == INVERSE:
        return process_dense(call, scratch, first, stop, n, MATRIX, INVERSE)
    return process_dense(call, scratch, first, stop, n, MATRIX, DET if task.product == DET else SLOGDET)


cdef Py_ssize_t run_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Return the first member that is left over."""
    cdef Py_ssize_t n = call.task.n
    if n == 2:
        return run_dense_of(call, scratch, first, stop, 2)
    if n == 3:
        return run_dense_of(call, scratch, first, stop, 3)
    if n == 4 or DENSE_SIZE == 4:
        return run_dense_of(call, scratch, first, stop, 4)
    if n == 5:
        return run_dense_of(call, scratch, first, stop, 5)
    if n == 6:
        return run_dense_of(call, scratch, first, stop, 6)
    if n == 7:
        return run_dense_of(call, scratch, first, stop, 7)
    return run_dense_of(call, scratch, first, stop, 8)
