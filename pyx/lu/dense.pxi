# The lanes without their bookkeeping, for the smallest square matrices in dense arrays. The size is a constant, and
# the smallest groups live in registers from their loads to their stores.
# Uses: cofactors.pxi, dense_results.pxi, determinants.pxi, elimination.pxi, solves.pxi, swaps.pxi

from pyx.drivers.body cimport MOST_GROUPS, Interleaved, has_one_plain_rhs, large_arrays
from pyx.drivers.dense cimport (
    DENSE_SIZE, DENSE_VECS, MOST_PAIRED, dense_member, dense_room, follow_dense, move_dense_integers, move_square,
    move_vector, store_results,
)
from pyx.drivers.drivers cimport run_groups
from pyx.drivers.readahead cimport Readahead, plan_readahead
from pyx.lu.diagonal cimport Determinant
from pyx.lu.pivots cimport PIVOTS
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE, first_zero_lanes
from pyx.simd.numbers cimport COMPLEX, everywhere
from pyx.simd.vector cimport LANES, PLANES, plane, rarely, vec
from pyx.simd.views cimport lane_view


cdef inline void load_dense(
    const Call* call, Py_ssize_t first, int n, Routine kind, const Elimination* e, int group
) noexcept nogil:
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
    cdef bint pair = n * n * PLANES <= MOST_PAIRED and kind != INV and kind != GESV_MANY  # whose columns overlap
    cdef Interleaved matrices = Interleaved(&a[0], &pivots[0], 1 + pair, n * n)
    cdef Elimination e = Elimination(matrices, n, n, n, &x[0], &sizes[0], True, is_ordered(kind), True)
    if kind != GESV:
        e.x = NULL
    while first + matrices.groups * LANES <= stop:
        load_dense(call, first, n, kind, &e, 0)
        if pair:
            load_dense(call, first, n, kind, &e, 1)
        sizes[0] = sizes[1] = no_sizes()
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
    cdef Elimination e = Elimination(matrices, n, n, n, &x[0], &sizes[0], call.flags.pivot, is_ordered(kind), False)
    cdef Readahead ahead
    cdef int group
    if kind != GESV:
        e.x = NULL
    cdef Elimination shared = e  # so that the sizes in `e` stay constants
    plan_readahead(&ahead, &call.layout, large_arrays(call), matrices.groups * LANES, n)
    while first + LANES <= stop:
        shared.matrices.groups = matrices.groups = min(matrices.groups, (stop - first) // LANES)
        follow_dense(&ahead, call, first)
        for group in range(matrices.groups):
            load_dense(call, first, n, kind, &e, group)
        eliminate(&shared, &ahead)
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


cdef inline Py_ssize_t run_dense(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    """What stays in registers is built for each routine, so that nothing else competes for them."""
    cdef Py_ssize_t n = call.layout.n
    if not call.flags.pivot:
        return first
    if n == 2:
        return factor_in_registers(call, scratch, first, stop, 2, kind)
    if n == 3:
        return factor_in_registers(call, scratch, first, stop, 3, kind)
    if n == 4 and not COMPLEX:
        return factor_in_registers(call, scratch, first, stop, 4, kind)
    return factor_in_memory(call, scratch, first, stop, kind)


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
    cdef Py_ssize_t n = call.layout.n
    if EXPANDS and n <= MAX_EXPANDED:
        if not is_expanded(call):
            return first
        return expand_dense(call, scratch, first, stop, 2) if n == 2 else expand_dense(call, scratch, first, stop, 3)
    if n == 2 and not EXPANDS:
        return factor_in_registers(call, scratch, first, stop, 2, DET)
    if n == 3 and not EXPANDS:
        return factor_in_registers(call, scratch, first, stop, 3, DET)
    if n == 4 and not COMPLEX:
        return factor_in_registers(call, scratch, first, stop, 4, DET)
    return factor_in_memory(call, scratch, first, stop, DET)


cdef Py_ssize_t getrs_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n
    if not has_one_plain_rhs(call) or (COMPLEX and n > UNROLLED_SIZE):  # those would gain too little
        return first
    if n == 2:
        return solve_dense(call, first, stop, 2)
    if n == 3:
        return solve_dense(call, first, stop, 3)
    if n == 4 or COMPLEX:
        return solve_dense(call, first, stop, 4)
    if n == 5:
        return solve_dense(call, first, stop, 5)
    if n == 6:
        return solve_dense(call, first, stop, 6)
    if n == 7:
        return solve_dense(call, first, stop, 7)
    return solve_dense(call, first, stop, 8)
