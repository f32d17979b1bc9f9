# The lanes without their bookkeeping, for the smallest matrices in dense arrays. The size is a constant, and up to
# UNROLLED_SIZE two groups live in registers from their loads to their stores.

from pyx.cholesky.lanes cimport clear_upper, factor_column, factor_small, first_failure, multiply_inverses
from pyx.drivers.body cimport Interleaved, large_arrays
from pyx.drivers.dense cimport MOST_PAIRED, dense_room, follow_dense, move_square, move_vector, report, store_results
from pyx.drivers.readahead cimport Readahead, plan_readahead, read_ahead
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE, any_failed, conjugate_all, fill_identity, fill_nan, first_zero_lanes
from pyx.simd.numbers cimport COMPLEX
from pyx.simd.vector cimport LANES, PLANES, VECTOR_BYTES, plane, rarely, vec
from pyx.triangular.kernels cimport Triangle, substitute_in_lanes
from pyx.triangular.substitution cimport substitute_lanes

cdef enum:
    SPILLS = COMPLEX * (1 - VECTOR_BYTES // 64)  # a 4 x 4 triangle does not fit the registers

cdef enum Routine:
    POTRF
    POSV
    POTRS
    POINV


cdef inline void substitute_dense(const vec* a, int n, bint transposed, vec* x) noexcept nogil:
    if COMPLEX and n > UNROLLED_SIZE:  # in line, it would take long to build
        substitute_in_lanes(a, n, n, Triangle(transposed, False, transposed), x, 1, 1)
    else:
        substitute_lanes(a, 1 if transposed else n, n if transposed else 1, n, transposed, False, x, 1, 1)


cdef inline void finish_dense(Call* call, Py_ssize_t member, int n, Routine kind, vec* a) noexcept nogil:
    cdef plane info = first_zero_lanes(a, n, n) if kind == POTRS else first_failure(a, n, n)
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] x
    cdef vec[UNROLLED_SIZE] column
    if kind == POSV or kind == POTRS:
        move_vector(False, call, 1, member, n, x)
        conjugate_all(x, n * COMPLEX if call.flags.conjugate else 0)
        substitute_dense(a, n, False, x)
        conjugate_all(x, n * COMPLEX)
        substitute_dense(a, n, True, x)
        conjugate_all(x, 0 if call.flags.conjugate else n * COMPLEX)
        store_results(call, 2, member, n, x, info)
        return
    if n <= UNROLLED_SIZE and kind == POINV:
        fill_identity(x, n, 0, n)
        substitute_lanes(a, n, 1, n, False, False, x, n, n)
        multiply_inverses(a, n, n, x, column, False)
    else:
        clear_upper(a, n, n)
    if rarely(any_failed(info)):
        fill_nan(a, n * n, info)
    move_square(True, call, 1, member, n, a)
    report(call, member, info)


cdef inline Py_ssize_t run_in_registers(
    Call* call, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    cdef vec[2 * UNROLLED_SIZE * UNROLLED_SIZE] a, rows
    cdef bint pair = kind != POTRS and n * n * PLANES <= MOST_PAIRED
    cdef Interleaved matrices = Interleaved(&a[0], &rows[0], 1 + pair, n * n)
    while first + matrices.groups * LANES <= stop:
        move_square(False, call, 0, first, n, a)
        if pair:
            move_square(False, call, 0, first + LANES, n, a + n * n)
        if kind != POTRS:
            factor_small(matrices, n)
        finish_dense(call, first, n, kind, a)
        if pair:
            finish_dense(call, first + LANES, n, kind, a + n * n)
        first += matrices.groups * LANES
    return first


cdef inline Py_ssize_t run_in_memory_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n, Routine kind
) noexcept nogil:
    cdef Interleaved matrices = dense_room(scratch, n)
    cdef Readahead ahead
    cdef int index
    plan_readahead(&ahead, &call.layout, large_arrays(call), matrices.groups * LANES, n)
    while first + matrices.groups * LANES <= stop:
        follow_dense(&ahead, call, first)
        for index in range(matrices.groups):
            move_square(False, call, 0, first + index * LANES, n, matrices.a + index * matrices.spacing)
        for index in range(0 if kind == POTRS else n):
            read_ahead(&ahead)
            factor_column(matrices, n, n, index)
        for index in range(matrices.groups):
            finish_dense(call, first + index * LANES, n, kind, matrices.a + index * matrices.spacing)
        first += matrices.groups * LANES
    return first


cdef Py_ssize_t run_in_memory(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind) noexcept nogil:
    """One build of each size serves all routines."""
    cdef Py_ssize_t n = call.layout.n
    if kind == POINV:
        return first
    if n == 4 and SPILLS:
        return run_in_memory_of(call, scratch, first, stop, 4, kind)
    if n == 5:
        return run_in_memory_of(call, scratch, first, stop, 5, kind)
    if n == 6:
        return run_in_memory_of(call, scratch, first, stop, 6, kind)
    if n == 7:
        return run_in_memory_of(call, scratch, first, stop, 7, kind)
    return run_in_memory_of(call, scratch, first, stop, 8, kind)


cdef inline Py_ssize_t run_dense(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, Routine kind
) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n
    if call.rhs >= 0 and call.layout.columns.count != 1:
        return first
    if n == 2:
        return run_in_registers(call, first, stop, 2, kind)
    if n == 3:
        return run_in_registers(call, first, stop, 3, kind)
    if n == 4 and not (SPILLS or (COMPLEX and kind == POINV)):
        return run_in_registers(call, first, stop, 4, kind)
    return run_in_memory(call, scratch, first, stop, kind)


cdef Py_ssize_t potrf_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, POTRF)


cdef Py_ssize_t posv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, POSV)


cdef Py_ssize_t potrs_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, POTRS)


cdef Py_ssize_t poinv_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return run_dense(call, scratch, first, stop, POINV)
