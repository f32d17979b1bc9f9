# The lanes without their bookkeeping, for the smallest square matrices in dense arrays. The size is a constant, and
# the smallest groups live in registers from their loads to their stores. Every pivot is taken to be moderate: a group
# with one that is not, or that is suspect, is done again by the general route.
# Uses: cofactors.pxi, determinants.pxi, elimination.pxi, solves.pxi, suspects.pxi, swaps.pxi

from pyx.drivers.body cimport MOST_GROUPS, Interleaved, has_one_plain_rhs, large_arrays
from pyx.drivers.dense cimport (
    DENSE_SIZE, DENSE_VECS, MOST_PAIRED, dense_member, dense_room, follow_dense, move_dense_integers, move_square,
    move_vector, report, store_results,
)
from pyx.drivers.drivers cimport run_groups
from pyx.drivers.readahead cimport LEAST_LEAD, Readahead, plan_readahead, read_ahead
from pyx.lu.diagonal cimport Determinant, determinant_log, determinant_sign, determinant_value
from pyx.lu.pivots cimport PIVOTS
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE, first_zero_lanes
from pyx.simd.numbers cimport COMPLEX, everywhere
from pyx.simd.transposes cimport Lines, move_contiguous, point_evenly
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, plane, prefetch, rarely, splat, store, vec
from pyx.simd.views cimport lane_view, vec_rows

cdef enum Routine:
    GETRF
    GESV
    GESV_MANY  # right-hand sides, in C order
    INV
    DET  # or slogdet
    GETRS

cdef enum:
    MOST_IN_REGISTERS = UNROLLED_SIZE - COMPLEX
    MOST_DENSE_RHS = 8  # the lanes' scratch has room for so many


cdef inline bint is_ordered(Routine kind) noexcept nogil:
    return kind != GESV and kind != DET


cdef void move_many(bint storing, const Call* call, Py_ssize_t member, vec* x) noexcept nogil:
    cdef int array = 1 + storing
    cdef Py_ssize_t size = call.layout.sizes[array], offset
    cdef char* base = dense_member(call, array, member, size)
    cdef Lines lines
    point_evenly(&lines, base, size, LANES)
    for offset from 0 <= offset < LANES * size by 64:
        prefetch(base + offset + LEAST_LEAD, 0, 3)
    if storing:
        move_contiguous(True, &lines, base, size // REAL_BYTES, PLANES, vec_rows(x, 1))
    else:
        move_contiguous(False, &lines, base, size // REAL_BYTES, PLANES, vec_rows(x, 1))


cdef inline void solve_many(
    Call* call, Py_ssize_t member, int n, const vec* a, const plane* pivots, vec* x
) noexcept nogil:
    cdef Py_ssize_t nrhs = call.layout.columns.count, j
    cdef vec[UNROLLED_SIZE] column
    cdef int i
    move_many(False, call, member, x)
    if n > MOST_IN_REGISTERS:
        permute_any(x, n, nrhs, pivots, False)
        substitute_any(a, n, x, nrhs)
    for j in range(0 if n > MOST_IN_REGISTERS else nrhs):
        for i in range(n):
            column[i] = x[i * nrhs + j]
        solve_lanes(a, n, pivots, column, 1)
        for i in range(n):
            x[i * nrhs + j] = column[i]
    move_many(True, call, member, x)
    report(call, member, splat(0))


cdef inline void store_determinants(Call* call, Py_ssize_t member, Determinant det) noexcept nogil:
    cdef vec value
    if wants_value(call):
        value = determinant_value(det)
    else:
        value = determinant_sign(det)
        store(dense_member(call, 2, member, REAL_BYTES), determinant_log(det))
    move_vector(True, call, 1, member, 1, &value)


cdef inline bint is_unfit(bint ordered, vec* a, Py_ssize_t n, const plane* pivots) noexcept nogil:
    if not ordered:
        swap_multipliers(a, n, n, pivots)
    return has_suspects(lane_view(a, n), n, True, True)


cdef bint is_unfit_in_memory(bint ordered, vec* a, Py_ssize_t n, const plane* pivots) noexcept nogil:
    return is_unfit(ordered, a, n, pivots)


cdef void store_determinants_in_memory(Call* call, Py_ssize_t member, const vec* a, const plane* pivots) noexcept nogil:
    cdef Determinant det
    multiply_pivots(&det, a, call.layout.n, pivots)
    store_determinants(call, member, det)


cdef inline void finish_dense(
    Call* call, vec* scratch, Py_ssize_t first, int n, Routine kind, const Elimination* e, int group
) noexcept nogil:
    cdef Py_ssize_t member = first + group * LANES
    cdef vec* a = diagonal_of(e, group, 0)
    cdef plane* pivots = pivots_of(e.matrices, group)
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef vec[DENSE_SIZE] rows
    cdef bint small = n <= MOST_IN_REGISTERS
    if rarely(not is_clear(e.sizes[group].least, e.sizes[group].total, n)) and (
        is_unfit(e.ordering, a, n, pivots) if small else is_unfit_in_memory(e.ordering, a, n, pivots)
    ):
        run_groups(call, scratch, member, member + LANES)
    elif kind == DET and small:
        store_determinants(call, member, lane_determinant(a, n, n, pivots))
    elif kind == DET:
        store_determinants_in_memory(call, member, a, pivots)
    elif kind == GETRF:
        move_square(True, call, 1, member, n, a)
        count_from_one(pivots, n)
        move_dense_integers(True, dense_member(call, 2, member, n * sizeof(int)), n, pivots)
        report(call, member, splat(0))
    elif kind == INV and small:
        fill_permutation(x, n, pivots, rows)
        substitute_both(a, n, x, n)
        store_results(call, 1, member, n * n, x, splat(0))
    elif kind == INV:
        fill_permutation(scratch, n, pivots, rows)
        substitute_any(a, n, scratch, n)
        store_results(call, 1, member, n * n, scratch, splat(0))
    elif kind == GESV_MANY:
        solve_many(call, member, n, a, pivots, scratch)
    else:
        store_results(call, 2, member, n, e.x + group * n, splat(0))


cdef inline void load_dense(
    const Call* call, Py_ssize_t first, int n, Routine kind, const Elimination* e, int group
) noexcept nogil:
    e.sizes[group] = no_sizes()
    move_square(False, call, 0, first + group * LANES, n, diagonal_of(e, group, 0))
    if kind == GESV:
        move_vector(False, call, 1, first + group * LANES, n, e.x + group * n)


cdef inline void substitute_small(Interleaved matrices, int n, vec* x) noexcept nogil:
    """Spelt out, as compilers would not unroll a loop this large."""
    if n > 3:
        substitute_row(matrices, n, n, 3, x, True)
    if n > 2:
        substitute_row(matrices, n, n, 2, x, True)
    substitute_row(matrices, n, n, 1, x, True)
    substitute_row(matrices, n, n, 0, x, True)


cdef inline Py_ssize_t factor_in_registers(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    cdef vec[2 * UNROLLED_SIZE * UNROLLED_SIZE] a, pivots
    cdef vec[2 * UNROLLED_SIZE] x
    cdef Sizes[2] sizes
    cdef bint pair = n * n * PLANES <= MOST_PAIRED
    cdef Interleaved matrices = Interleaved(&a[0], &pivots[0], 1 + pair, n * n)
    cdef Elimination e = Elimination(matrices, n, n, n, &x[0], &sizes[0], True, is_ordered(kind), True)
    if kind != GESV:
        e.x = NULL
    while first + matrices.groups * LANES <= stop:
        load_dense(call, first, n, kind, &e, 0)
        if pair:
            load_dense(call, first, n, kind, &e, 1)
        eliminate_in_registers(4, &e)
        eliminate_in_registers(3, &e)
        eliminate_in_registers(2, &e)
        eliminate_last(&e)
        if kind == GESV:
            substitute_small(matrices, n, x)
        finish_dense(call, scratch, first, n, kind, &e, 0)
        if pair:
            finish_dense(call, scratch, first, n, kind, &e, 1)
        first += matrices.groups * LANES
    return first


cdef inline Py_ssize_t factor_in_memory_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    cdef vec[MOST_GROUPS * DENSE_SIZE] x
    cdef Sizes[MOST_GROUPS] sizes
    cdef Interleaved matrices = dense_room(scratch, n)
    cdef Elimination e = Elimination(matrices, n, n, n, &x[0], &sizes[0], True, is_ordered(kind), True)
    cdef Readahead ahead
    cdef int group, k
    if kind != GESV:
        e.x = NULL
    cdef Elimination shared = e  # so that the sizes in `e` stay constants
    plan_readahead(&ahead, &call.layout, large_arrays(call), matrices.groups * LANES, n)
    while first + matrices.groups * LANES <= stop:
        follow_dense(&ahead, call, first)
        for group in range(matrices.groups):
            load_dense(call, first, n, kind, &e, group)
        for k in range(n):
            read_ahead(&ahead)
            eliminate_step(&shared, k)
        if kind == GESV:
            substitute_back(matrices, n, n, x, True)
        for group in range(matrices.groups):
            finish_dense(call, scratch, first, n, kind, &e, group)
        first += matrices.groups * LANES
    return first


cdef Py_ssize_t factor_in_memory(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    """One build of each size serves all routines, and it shares the steps with the general route."""
    cdef Py_ssize_t n = call.layout.n
    if n == 4 and COMPLEX:
        return factor_in_memory_of(call, scratch, first, stop, 4, kind)
    if n == 5:
        return factor_in_memory_of(call, scratch, first, stop, 5, kind)
    if n == 6:
        return factor_in_memory_of(call, scratch, first, stop, 6, kind)
    if n == 7:
        return factor_in_memory_of(call, scratch, first, stop, 7, kind)
    return factor_in_memory_of(call, scratch, first, stop, 8, kind)


cdef inline Py_ssize_t expand_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n) noexcept nogil:
    cdef vec[MAX_EXPANDED * MAX_EXPANDED] a
    cdef Determinant det
    while first + LANES <= stop:
        move_square(False, call, 0, first, n, a)
        if rarely(not everywhere(expand(&det, lane_view(a, n), n, True))):
            run_groups(call, scratch, first, first + LANES)
        else:
            store_determinants(call, first, det)
        first += LANES
    return first


cdef inline Py_ssize_t solve_dense(Call* call, Py_ssize_t first, Py_ssize_t stop, int n) noexcept nogil:
    cdef vec[DENSE_VECS] a
    cdef vec[DENSE_SIZE] x
    cdef plane[DENSE_SIZE] pivots
    cdef plane info
    while first + LANES <= stop:
        move_square(False, call, 0, first, n, a)
        move_dense_integers(False, dense_member(call, PIVOTS, first, n * sizeof(int)), n, pivots)
        info = accept_pivots(pivots, n, n, first_zero_lanes(a, n, n))
        move_vector(False, call, 2, first, n, x)
        solve_lanes(a, n, pivots, x, 1)
        store_results(call, 3, first, n, x, info)
        first += LANES
    return first


cdef inline Py_ssize_t run_dense_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    if kind == GETRS:
        return solve_dense(call, first, stop, n)
    if kind == DET and n <= MAX_EXPANDED:
        return expand_dense(call, scratch, first, stop, n)
    return factor_in_registers(call, scratch, first, stop, n, kind)


cdef inline Py_ssize_t run_dense(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    """Built for each routine, so that nothing else competes for the registers."""
    cdef Py_ssize_t n = call.layout.n
    if not call.flags.pivot:
        return first
    if n == 2:
        return run_dense_of(call, scratch, first, stop, 2, kind)
    if n == 3:
        return run_dense_of(call, scratch, first, stop, 3, kind)
    if n == 4 and (n <= MOST_IN_REGISTERS or kind == GETRS):
        return run_dense_of(call, scratch, first, stop, 4, kind)
    if kind != GETRS:
        return factor_in_memory(call, scratch, first, stop, kind)
    if COMPLEX:  # gains too little
        return first
    if n == 5:
        return solve_dense(call, first, stop, 5)
    if n == 6:
        return solve_dense(call, first, stop, 6)
    if n == 7:
        return solve_dense(call, first, stop, 7)
    return solve_dense(call, first, stop, 8)


cdef Py_ssize_t getrf_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, GETRF)


cdef Py_ssize_t gesv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    if has_one_plain_rhs(call):
        return run_dense(call, scratch, first, stop, GESV)
    if call.flags.transpose or call.flags.conjugate or not 1 < call.layout.columns.count <= MOST_DENSE_RHS:
        return first
    return run_dense(call, scratch, first, stop, GESV_MANY) if call.layout.by_rows >> 1 & 3 == 3 else first


cdef Py_ssize_t inv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, INV) if call.layout.by_rows >> 1 & 1 else first


cdef Py_ssize_t det_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, DET)


cdef Py_ssize_t getrs_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, GETRS) if has_one_plain_rhs(call) else first
