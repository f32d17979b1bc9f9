# What both drivers' bodies share: the shape of the problem, the test for full rank, and the rank's copies.

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport NAN

from pyx.core.loops cimport Layout, offset_of
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport not_a_number
from pyx.simd.vector cimport FOR_REAL, REAL_BYTES, greater, loose_int, loose_real, mask, plane, real, splat
from pyx.simd.views cimport View, set_element

cdef enum:
    B_ARRAY = 1
    SOLUTION = 2
    RESIDUALS = 3
    RANK = 4
    REACH = 8  # members that are this close to 1 are spared the scaling

cdef struct System:
    Py_ssize_t rows, k  # of F
    Py_ssize_t columns  # of B, or of the identity
    bint inverts, is_wide
    bint adjoint  # R^H is solved with
    int x_array
    real rtol


cdef inline System system_of(const Call* call) noexcept nogil:
    cdef System s
    s.rows, s.k = max(call.layout.m, call.layout.n), min(call.layout.m, call.layout.n)
    s.inverts, s.is_wide = call.rhs < 0, call.layout.m < call.layout.n
    s.columns, s.x_array = s.k if s.inverts else call.layout.columns.count, 1 if s.inverts else SOLUTION
    s.adjoint = s.inverts or s.is_wide
    s.rtol = call.tolerance if call.tolerance >= 0 else s.rows * FOR_REAL(FLT_EPSILON, DBL_EPSILON)
    return s


cdef inline mask has_full_rank(plane squares, plane inverse_squares, real rtol) noexcept nogil:
    """The Frobenius norms of R and of its inverse bound the condition number from above. NaN fails.

    The margin for rounding vanishes with `rtol`: an SVD could judge so small a value no better, and would solve worse.
    """
    cdef real eps = FOR_REAL(FLT_EPSILON, DBL_EPSILON), least = rtol + 4 * min(rtol, eps)
    return greater(splat(0.8), squares * inverse_squares * splat(least * least))


cdef void conclude(const Call* call, char** data, int rank) noexcept nogil:
    """Store the rank for each B that shares the matrix. One whose residuals hold a NaN becomes all NaN."""
    cdef const Layout* layout = &call.layout
    cdef Py_ssize_t each = layout.columns.count // max(layout.repeats.count, 1), repeat, i, j
    cdef bint failed
    cdef real residual
    cdef View x = View(NULL, layout.rows[SOLUTION], 0, REAL_BYTES)
    for repeat in range(layout.repeats.count):
        failed = False
        for j in range(repeat * each, (repeat + 1) * each):
            residual = (<loose_real*>(data[RESIDUALS] + offset_of(&layout.columns, RESIDUALS, j)))[0]
            failed |= residual != residual
        (<loose_int*>(data[RANK] + offset_of(&layout.repeats, RANK, repeat)))[0] = 0 if failed else rank
        for j in range(repeat * each, (repeat + failed) * each):
            (<loose_real*>(data[RESIDUALS] + offset_of(&layout.columns, RESIDUALS, j)))[0] = NAN
            x.data = data[SOLUTION] + offset_of(&layout.columns, SOLUTION, j)
            for i in range(layout.n):
                set_element(x, i, 0, not_a_number())
