# The lanes without their bookkeeping, for the smallest square matrices in dense arrays. The size is a constant, and
# up to UNROLLED_SIZE a group lives in registers from its loads to its stores. Every pivot is taken to be moderate: a
# group with one that is not, or that is suspect, is done again by the general route.
# Uses: determinants.pxi, elimination.pxi, solves.pxi, suspects.pxi

from pyx.drivers.body cimport MOST_GROUPS, Interleaved, has_one_plain_rhs
from pyx.drivers.dense cimport (
    DENSE_SIZE, MOST_PAIRED, dense_member, dense_room, move_dense_integers, move_square, move_vector, report,
    store_results,
)
from pyx.drivers.drivers cimport run_groups
from pyx.lu.diagonal cimport Determinant, determinant_log, determinant_sign, determinant_value
from pyx.lu.pivots cimport PIVOTS
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE, fill_identity, first_zero_lanes
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, plane, rarely, splat, store, vec
from pyx.simd.views cimport lane_view

cdef enum Routine:
    GETRF
    GESV
    INV
    DET
    SLOGDET
    GETRS


cdef inline void finish_dense(
    Call* call, vec* scratch, Py_ssize_t first, int n, Routine kind, Interleaved matrices, int group
) noexcept nogil:
    cdef Py_ssize_t member = first + group * LANES
    cdef vec* a = matrices.a + group * matrices.spacing
    cdef plane* pivots = pivots_of(matrices, group)
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef plane info = splat(0)
    cdef Determinant det
    if kind != GETRS and rarely(has_suspects(lane_view(a, n), n, True, True)):
        run_groups(call, scratch, member, member + LANES)
    elif kind == DET or kind == SLOGDET:
        det = lane_determinant(a, n, n, pivots)
        x[0] = determinant_value(det) if kind == DET else determinant_sign(det)
        move_vector(True, call, 1, member, 1, x)
        if kind == SLOGDET:
            store(dense_member(call, 2, member, REAL_BYTES), determinant_log(det))
    elif kind == GETRF:
        move_square(True, call, 1, member, n, a)
        count_from_one(pivots, n)
        move_dense_integers(True, dense_member(call, 2, member, n * sizeof(int)), n, pivots)
        report(call, member, info)
    elif n <= UNROLLED_SIZE and kind == INV:
        fill_identity(x, n, 0, n)
        solve_lanes(a, n, pivots, x, n)
        store_results(call, 1, member, n * n, x, info)
    else:
        if kind == GETRS:
            move_dense_integers(False, dense_member(call, PIVOTS, member, n * sizeof(int)), n, pivots)
            info = accept_pivots(pivots, n, n, first_zero_lanes(a, n, n))
        move_vector(False, call, 1 + (kind == GETRS), member, n, x)
        solve_lanes(a, n, pivots, x, 1)
        store_results(call, 2 + (kind == GETRS), member, n, x, info)


cdef inline Py_ssize_t run_dense_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    cdef vec[2 * UNROLLED_SIZE * UNROLLED_SIZE] registers, pivot_registers
    # Groups in memory take turns in a loop. A pair in registers is spelt out, or the compiler would spill it.
    cdef bint pair = kind != GETRS and n * n * PLANES <= MOST_PAIRED
    cdef int turns = MOST_GROUPS if kind != GETRS and n > UNROLLED_SIZE else 1, index
    cdef Interleaved matrices
    matrices.a, matrices.extra, matrices.spacing = registers, pivot_registers, n * n
    if n > UNROLLED_SIZE:
        matrices = dense_room(scratch, n)
    matrices.groups = 2 if pair else turns
    while first + matrices.groups * LANES <= stop:
        for index in range(turns):
            move_square(False, call, 0, first + index * LANES, n, matrices.a + index * matrices.spacing)
        if pair:
            move_square(False, call, 0, first + LANES, n, matrices.a + matrices.spacing)
        if kind != GETRS:
            factor_lanes(matrices, n, n, n, n <= UNROLLED_SIZE, True, True, NULL)
        for index in range(turns):
            finish_dense(call, scratch, first, n, kind, matrices, index)
        if pair:
            finish_dense(call, scratch, first, n, kind, matrices, 1)
        first += matrices.groups * LANES
    return first


cdef Py_ssize_t run_dense_in_memory(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    """One build of each size serves all routines."""
    cdef Py_ssize_t n = call.layout.n
    if <int>DENSE_SIZE == <int>UNROLLED_SIZE or kind == INV:
        return first
    if n == 5:
        return run_dense_of(call, scratch, first, stop, 5, kind)
    if n == 6:
        return run_dense_of(call, scratch, first, stop, 6, kind)
    if n == 7:
        return run_dense_of(call, scratch, first, stop, 7, kind)
    return run_dense_of(call, scratch, first, stop, 8, kind)


cdef inline Py_ssize_t run_dense(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    """What stays in registers is built for each routine, so that nothing else competes for them."""
    cdef Py_ssize_t n = call.layout.n
    if not call.flags.pivot or (call.rhs >= 0 and not has_one_plain_rhs(call)):
        return first
    if n == 2:
        return run_dense_of(call, scratch, first, stop, 2, kind)
    if n == 3:
        return run_dense_of(call, scratch, first, stop, 3, kind)
    if n == 4:
        return run_dense_of(call, scratch, first, stop, 4, kind)
    return run_dense_in_memory(call, scratch, first, stop, kind)


cdef Py_ssize_t getrf_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, GETRF)


cdef Py_ssize_t gesv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, GESV)


cdef Py_ssize_t inv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, INV) if call.layout.by_rows >> 1 & 1 else first


cdef Py_ssize_t det_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, DET if call.roles.count == 2 else SLOGDET)


cdef Py_ssize_t getrs_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, GETRS)
