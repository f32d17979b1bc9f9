# What each routine makes of a dense group's factors. A group with a pivot that is in doubt, or not moderate, is done
# again by the general route.
# Uses: determinants.pxi, elimination.pxi, solves.pxi, suspects.pxi, swaps.pxi

from pyx.drivers.dense cimport (
    DENSE_SIZE, dense_member, move_dense_integers, move_square, move_vector, report, store_results,
)
from pyx.drivers.drivers cimport run_groups
from pyx.drivers.readahead cimport LEAST_LEAD
from pyx.lu.diagonal cimport Determinant, determinant_log, determinant_sign, determinant_value
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE
from pyx.simd.numbers cimport COMPLEX
from pyx.simd.transposes cimport Lines, move_contiguous, point_evenly
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, is_constant, lanes_of, plane, prefetch, rarely, splat, store, vec,
)
from pyx.simd.views cimport View, lane_view, vec_rows

cdef enum Routine:
    GETRF
    GESV
    GESV_MANY  # right-hand sides, in C order
    INV
    DET  # or slogdet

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


cdef inline void solve_columns(const vec* a, int n, const plane* pivots, vec* x, Py_ssize_t nrhs) noexcept nogil:
    """One at a time, in registers."""
    cdef vec[UNROLLED_SIZE] column
    cdef Py_ssize_t j
    cdef int i
    for j in range(nrhs):
        for i in range(n):
            column[i] = x[i * nrhs + j]
        solve_lanes(a, n, pivots, column, 1)
        for i in range(n):
            x[i * nrhs + j] = column[i]


cdef void solve_many(Call* call, Py_ssize_t member, const vec* a, const plane* pivots, vec* x) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n, nrhs = call.layout.columns.count
    move_many(False, call, member, x)
    if n == 2:
        solve_columns(a, 2, pivots, x, nrhs)
    elif n == 3:
        solve_columns(a, 3, pivots, x, nrhs)
    elif n == 4:
        solve_columns(a, 4, pivots, x, nrhs)
    else:
        permute_any(x, n, nrhs, pivots, False)
        substitute_any(a, n, x, nrhs)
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


cdef inline bint is_unfit_of(bint ordered, vec* a, Py_ssize_t n, const plane* pivots) noexcept nogil:
    cdef vec[3 * DENSE_SIZE] room
    cdef View factors = lane_view(a, n)
    if lanes_of(out_of_range(factors, n, True, True)):
        return True
    if not has_small_pivot(factors, n):
        return False
    if not ordered:
        swap_multipliers(a, n, n, pivots)
    if is_constant(n) and not may_have_suspects(factors, n, True):  # the same, sooner
        return False
    return lanes_in_doubt(factors, n, True, room) != 0


cdef bint is_unfit(bint ordered, vec* a, Py_ssize_t n, const plane* pivots) noexcept nogil:
    if n == 2:
        return is_unfit_of(ordered, a, 2, pivots)
    if n == 3:
        return is_unfit_of(ordered, a, 3, pivots)
    if n == 4:
        return is_unfit_of(ordered, a, 4, pivots)
    return is_unfit_of(ordered, a, n, pivots)


cdef inline bint is_unfit_in_registers(bint ordered, vec* a, int n, plane* pivots) noexcept nogil:
    """They go to memory and back here, or else the compiler would keep them there for every group."""
    cdef vec[UNROLLED_SIZE * UNROLLED_SIZE] parked
    cdef plane[UNROLLED_SIZE] parked_pivots
    cdef int i, j
    for i in range(n):
        parked_pivots[i] = pivots[i]
        for j in range(n):
            parked[i * n + j] = a[i * n + j]
    cdef bint unfit = is_unfit(ordered, parked, n, parked_pivots)
    for i in range(n):
        pivots[i] = parked_pivots[i]
        for j in range(n):
            a[i * n + j] = parked[i * n + j]
    return unfit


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
        is_unfit_in_registers(e.ordering, a, n, pivots) if small else is_unfit(e.ordering, a, n, pivots)
    ):
        run_groups(call, scratch, member, member + LANES)
    elif kind == DET and small:
        store_determinants(call, member, lane_determinant(a, n, n, pivots))
    elif kind == DET:
        store_determinants_in_memory(call, member, a, pivots)
    elif kind == INV and small:
        fill_permutation(x, n, pivots, rows)
        substitute_both(a, n, x, n)
        store_results(call, 1, member, n * n, x, splat(0))
    elif kind == INV or kind == GETRF:
        if kind == INV:
            invert_lanes(a, n, pivots, scratch, rows)
        move_square(True, call, 1, member, n, scratch if kind == INV else a)
        if kind == GETRF:
            count_from_one(pivots, n)
            move_dense_integers(True, dense_member(call, 2, member, n * sizeof(int)), n, pivots)
        report(call, member, splat(0))
    elif kind == GESV_MANY:
        solve_many(call, member, a, pivots, scratch)
    else:
        store_results(call, 2, member, n, e.x + group * n, splat(0))
