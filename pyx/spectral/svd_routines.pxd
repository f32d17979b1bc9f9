# LAPACK's two drivers for the SVD, on a finite column-major matrix. They can hang on an infinity.

from libc.limits cimport INT_MAX

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport routine
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.vector cimport real

# The complex routines take real work space before the last arguments. The real ones never look at the one to spare.
ctypedef void (*Gesdd)(
    const char* job, int* m, int* n, char* a, int* lda, real* s, char* u, int* ldu, char* vh, int* ldvh, char* work,
    int* lwork, void* third_last, void* second_last, int* last,
) noexcept nogil
ctypedef void (*Gesvd)(
    const char* jobu, const char* jobvh, int* m, int* n, char* a, int* lda, real* s, char* u, int* ldu, char* vh,
    int* ldvh, char* work, int* lwork, void* second_last, int* last,
) noexcept nogil

cdef enum:
    LAPACK_BLOCK = 64  # at least what it chooses

cdef struct Workspace:
    char* u
    char* vh
    char* work
    real* s
    real* rwork
    int* iwork
    Py_ssize_t lwork

cdef struct SvdRoutines:
    Gesdd gesdd
    Gesvd gesvd


cdef inline int link_svd(SvdRoutines* routines, dict capsules) except -1:
    routines.gesdd, routines.gesvd = <Gesdd>routine(capsules, "gesdd"), <Gesvd>routine(capsules, "gesvd")
    return 0


cdef inline Py_ssize_t lay_out_workspace(
    Workspace* w, Py_ssize_t m, Py_ssize_t n, Py_ssize_t u_columns, Py_ssize_t vh_rows, char* start
) noexcept nogil:
    """Return its bytes. The sizes are gesdd's documented ones, with room for blocks, and cover gesvd's."""
    cdef Py_ssize_t k = min(m, n), rotated = k if u_columns else 0
    w.lwork = (1 if COMPLEX else 4) * k * rotated + 10 * k + max(m, n) + LAPACK_BLOCK * min(m + n, 5 * k)
    w.u = start
    w.vh = w.u + m * u_columns * ITEM_BYTES
    w.work = w.vh + n * vh_rows * ITEM_BYTES
    w.s = <real*>(w.work + min(w.lwork, <Py_ssize_t>INT_MAX) * ITEM_BYTES)
    w.rwork = w.s + k
    w.iwork = <int*>(w.rwork + COMPLEX * (7 * k + rotated * (5 * k + 2 * max(m, n))))
    return <char*>(w.iwork + 8 * k) - start


cdef inline bint call_svd(
    const SvdRoutines* routines, Workspace* w, char* a, int m, int n, char job, bint dividing
) noexcept nogil:
    """Return whether it has converged. Divide and conquer is faster, but may not, or may need too long a work array."""
    cdef int lwork = min(w.lwork, <Py_ssize_t>INT_MAX), ldvh = n if job == b"A" else min(m, n), info = 0
    if dividing and w.lwork > INT_MAX // (5 if COMPLEX else 1):  # the real work array is the longer
        return False
    enter_blas()
    if dividing:
        routines.gesdd(
            &job, &m, &n, a, &m, w.s, w.u, &m, w.vh, &ldvh, w.work, &lwork, w.rwork if COMPLEX else <real*>w.iwork,
            w.iwork if COMPLEX else &info, &info,
        )
    else:
        routines.gesvd(
            &job, &job, &m, &n, a, &m, w.s, w.u, &m, w.vh, &ldvh, w.work, &lwork, w.rwork if COMPLEX else <real*>&info,
            &info,
        )
    leave_blas()
    return not info
