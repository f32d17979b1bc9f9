# Householder reflectors by LAPACK, in blocks. Its geqrf works a column at a time on the last 128; geqrt never does.
# Matrices are column-major and finite.

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport routine
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES

cdef enum:
    BLOCK = 32

ctypedef void (*Geqrt)(
    int* m, int* n, int* nb, char* a, int* lda, char* t, int* ldt, char* work, int* info
) noexcept nogil
ctypedef void (*Larfb)(
    const char* side, const char* trans, const char* direct, const char* storev, int* m, int* n, int* k, char* v,
    int* ldv, char* t, int* ldt, char* c, int* ldc, char* work, int* ldwork,
) noexcept nogil

cdef struct Householder:
    Geqrt geqrt
    Larfb larfb

cdef struct Reflectors:
    const Householder* lapack
    char* a
    int m, count, block
    char* t  # each block's triangular factor
    char* work


cdef inline int link_householder(Householder* lapack, dict capsules) except -1:
    lapack.geqrt, lapack.larfb = <Geqrt>routine(capsules, "geqrt"), <Larfb>routine(capsules, "larfb")
    return 0


cdef inline Py_ssize_t reflector_bytes(Py_ssize_t count, Py_ssize_t columns) noexcept nogil:
    """The room for so many, if they are applied to at most `columns` at a time."""
    return min(count, <Py_ssize_t>BLOCK) * (count + columns) * ITEM_BYTES


cdef inline Reflectors factor_by_lapack(const Householder* lapack, char* a, int m, int n, char* room) noexcept nogil:
    cdef int count = min(m, n), block = min(count, <int>BLOCK), info
    cdef Reflectors found = Reflectors(lapack, a, m, count, block, room, room + <Py_ssize_t>block * count * ITEM_BYTES)
    if count:
        enter_blas()
        lapack.geqrt(&m, &n, &block, a, &m, found.t, &block, found.work, &info)
        leave_blas()
    return found


cdef inline void multiply_by_q(Reflectors q, bint adjoint, char* c, int columns, bint is_triangle) noexcept nogil:
    """c = Q c or Q^H c. Q leaves alone the zeros of an upper triangle, such as the identity, until it reaches them."""
    cdef int blocks = (q.count + q.block - 1) // q.block if q.count else 0, step, rows, width, some
    cdef Py_ssize_t first, skipped
    cdef char trans = b"N" if not adjoint else b"C" if COMPLEX else b"T"
    enter_blas()
    for step in range(blocks):
        first = (step if adjoint else blocks - 1 - step) * q.block
        skipped = first * is_triangle
        rows, width, some = q.m - first, columns - skipped, min(q.block, q.count - first)
        q.lapack.larfb(
            "L", &trans, "F", "C", &rows, &width, &some, q.a + first * (q.m + 1) * ITEM_BYTES, &q.m,
            q.t + first * q.block * ITEM_BYTES, &q.block, c + (first + skipped * q.m) * ITEM_BYTES, &q.m, q.work,
            &width,
        )
    leave_blas()
