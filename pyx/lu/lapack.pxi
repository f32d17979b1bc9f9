# LU by LAPACK, in a column-major copy. It goes wrong on NaN, infinity and pivots at the ends of the range, and reports
# nothing, so a member with any of those is left to the tiles.

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport Gemm, Trsm, call_trsm, is_tame, routine
from pyx.drivers.body cimport Member
from pyx.drivers.drivers cimport copy_band
from pyx.simd.numbers cimport ITEM_BYTES, is_zero
from pyx.simd.vector cimport lanes_of, real
from pyx.simd.views cimport View, element, part

ctypedef void (*Getrf)(int* m, int* n, char* a, int* lda, int* pivots, int* info) noexcept nogil
ctypedef void (*Getrs)(
    const char* trans, int* n, int* nrhs, char* a, int* lda, int* pivots, char* b, int* ldb, int* info
) noexcept nogil

cdef Getrf getrf
cdef Getrs getrs
cdef Trsm trsm
cdef Gemm gemm


def link(dict capsules):
    global getrf, getrs, trsm, gemm
    getrf, getrs = <Getrf>routine(capsules, "getrf"), <Getrs>routine(capsules, "getrs")
    trsm, gemm = <Trsm>routine(capsules, "trsm"), <Gemm>routine(capsules, "gemm")


cdef void factor_unpivoted(int m, int n, View a) noexcept nogil:
    """LAPACK has none. Factor a leading square, solve for the blocks beside and below it, and factor what is left."""
    cdef int half = max(min(m, n) // 2, 1), rows = m - half, columns = n - half, ld = a.col // ITEM_BYTES
    cdef char* beside = part(a, 0, half).data
    cdef char* below = part(a, half, 0).data
    cdef real[2] one = [1, 0], minus_one = [-1, 0]
    if half > 1:
        factor_unpivoted(half, half, a)
        call_trsm(trsm, "L", False, True, half, columns, a.data, beside, ld)
    if rows:
        call_trsm(trsm, "R", True, False, rows, half, a.data, below, ld)
    if rows and columns:
        a = part(a, half, half)
        gemm("N", "N", &rows, &columns, &half, minus_one, below, &ld, beside, &ld, one, a.data, &ld)
        factor_unpivoted(rows, columns, a)


cdef bint is_zero_below(View a, Py_ssize_t m, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k, m):
        if not lanes_of(is_zero(element(a, i, k))):
            return False
    return True


cdef bint factor_by_lapack(Member* member, int* pivots) noexcept nogil:
    """Return whether the factors can be trusted. The pivots count from 1."""
    cdef int m = member.call.layout.m, n = member.call.layout.n, info, i
    cdef bint pivoting = member.call.flags.pivot
    cdef View a = member.library
    if not copy_band(a, member.factors, m, n, -m, n):
        return False
    enter_blas()
    if pivoting:
        getrf(&m, &n, a.data, &m, pivots, &info)
    else:
        factor_unpivoted(m, n, a)
    leave_blas()
    for i in range(min(m, n)):
        pivots[i] = pivots[i] if pivoting else i + 1
        if not (is_tame(element(a, i, i)) or pivoting and is_zero_below(a, m, i)):
            return False
    return True


cdef void solve_by_lapack(const Member* member, int* pivots, View x, int nrhs) noexcept nogil:
    cdef char trans = b"T" if member.call.flags.transpose else b"N"
    cdef int n = member.call.layout.n, info
    enter_blas()
    getrs(&trans, &n, &nrhs, member.library.data, &n, pivots, x.data, &n, &info)
    leave_blas()
