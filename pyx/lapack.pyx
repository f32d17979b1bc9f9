"""Thin wrappers over SciPy's LAPACK and BLAS, so that the build links neither. Matrices are column-major."""

from cpython.pycapsule cimport PyCapsule_New
from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack

from gpulinalg._cpu.blas_threads cimport enter_blas, leave_blas
from gpulinalg._cpu.task cimport Factor, Library, Solve, SolveTriangle

ctypedef float complex complex64
ctypedef double complex complex128

ctypedef fused scalar:
    float
    double
    complex64
    complex128


cdef void getrf(int m, int n, scalar* a, int* pivots) noexcept nogil:
    cdef int info
    if scalar is float:
        lapack.sgetrf(&m, &n, a, &m, pivots, &info)
    elif scalar is double:
        lapack.dgetrf(&m, &n, a, &m, pivots, &info)
    elif scalar is complex64:
        lapack.cgetrf(&m, &n, a, &m, pivots, &info)
    else:
        lapack.zgetrf(&m, &n, a, &m, pivots, &info)


cdef void getrs(int n, int nrhs, scalar* lu, int* pivots, scalar* b, bint transpose) noexcept nogil:
    cdef char trans = b"T" if transpose else b"N"
    cdef int info
    if scalar is float:
        lapack.sgetrs(&trans, &n, &nrhs, lu, &n, pivots, b, &n, &info)
    elif scalar is double:
        lapack.dgetrs(&trans, &n, &nrhs, lu, &n, pivots, b, &n, &info)
    elif scalar is complex64:
        lapack.cgetrs(&trans, &n, &nrhs, lu, &n, pivots, b, &n, &info)
    else:
        lapack.zgetrs(&trans, &n, &nrhs, lu, &n, pivots, b, &n, &info)


cdef void trsm(char* side, char* uplo, char* diag, int m, int n, scalar* t, scalar* b, int ld) noexcept nogil:
    """b = inv(t) b, or b inv(t) on the right side. b is m x n."""
    cdef scalar one = 1
    if scalar is float:
        blas.strsm(side, uplo, "N", diag, &m, &n, &one, t, &ld, b, &ld)
    elif scalar is double:
        blas.dtrsm(side, uplo, "N", diag, &m, &n, &one, t, &ld, b, &ld)
    elif scalar is complex64:
        blas.ctrsm(side, uplo, "N", diag, &m, &n, &one, t, &ld, b, &ld)
    else:
        blas.ztrsm(side, uplo, "N", diag, &m, &n, &one, t, &ld, b, &ld)


cdef void gemm(int m, int n, int k, scalar* a, scalar* b, scalar* c, int ld) noexcept nogil:
    """c -= a b."""
    cdef scalar one = 1, minus_one = -1
    if scalar is float:
        blas.sgemm("N", "N", &m, &n, &k, &minus_one, a, &ld, b, &ld, &one, c, &ld)
    elif scalar is double:
        blas.dgemm("N", "N", &m, &n, &k, &minus_one, a, &ld, b, &ld, &one, c, &ld)
    elif scalar is complex64:
        blas.cgemm("N", "N", &m, &n, &k, &minus_one, a, &ld, b, &ld, &one, c, &ld)
    else:
        blas.zgemm("N", "N", &m, &n, &k, &minus_one, a, &ld, b, &ld, &one, c, &ld)


cdef void factor_unpivoted(int m, int n, scalar* a, int ld) noexcept nogil:
    """LAPACK has none. Factor a leading square, solve for the blocks beside and below it, and factor what is left."""
    cdef int half = max(min(m, n) // 2, 1)
    cdef scalar* beside = a + <Py_ssize_t>half * ld
    if half > 1:
        factor_unpivoted(half, half, a, ld)
        trsm("L", "L", "U", half, n - half, a, beside, ld)
    if m > half:
        trsm("R", "U", "N", m - half, half, a, a + half, ld)
    if m > half and n > half:
        gemm(m - half, n - half, half, a + half, beside, beside + half, ld)
        factor_unpivoted(m - half, n - half, beside + half, ld)


cdef void factor(int m, int n, scalar* a, int* pivots, bint pivoting) noexcept nogil:
    cdef int row
    enter_blas()
    if pivoting:
        getrf(m, n, a, pivots)
    else:
        factor_unpivoted(m, n, a, m)
        for row in range(min(m, n)):
            pivots[row] = row + 1
    leave_blas()


cdef void solve(int n, int nrhs, scalar* lu, int* pivots, scalar* b, bint transpose) noexcept nogil:
    enter_blas()
    getrs(n, nrhs, lu, pivots, b, transpose)
    leave_blas()


cdef void solve_triangle(int n, int nrhs, scalar* t, scalar* b, bint upper, bint unit) noexcept nogil:
    cdef char uplo = b"U" if upper else b"L", diag = b"U" if unit else b"N"
    enter_blas()
    trsm("L", &uplo, &diag, n, nrhs, t, b, n)
    leave_blas()


cdef object export(Library* library, scalar* unused):
    cdef void (*factor_one)(int, int, scalar*, int*, bint) noexcept nogil
    cdef void (*solve_one)(int, int, scalar*, int*, scalar*, bint) noexcept nogil
    cdef void (*triangle_one)(int, int, scalar*, scalar*, bint, bint) noexcept nogil
    factor_one = factor
    solve_one = solve
    triangle_one = solve_triangle
    library.factor = <Factor>factor_one
    library.solve = <Solve>solve_one
    library.solve_triangle = <SolveTriangle>triangle_one
    return PyCapsule_New(library, "library", NULL)


cdef Library[4] libraries
LIBRARIES = {
    "float32": export(&libraries[0], <float*>NULL),
    "float64": export(&libraries[1], <double*>NULL),
    "complex64": export(&libraries[2], <complex64*>NULL),
    "complex128": export(&libraries[3], <complex128*>NULL),
}
