# SciPy's BLAS and LAPACK in the build's dtype. A family finds them at run time, in its `link`, because importing SciPy
# takes longer than all the rest. Matrices are column-major, and calls go between `enter_blas` and `leave_blas`.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

from pyx.simd.numbers cimport COMPLEX, magnitude, power_bits
from pyx.simd.vector cimport REAL_BYTES, lane, real, vec

ctypedef void (*Trsm)(
    const char* side, const char* uplo, const char* trans, const char* diag, int* m, int* n, real* alpha, char* a,
    int* lda, char* b, int* ldb,
) noexcept nogil
ctypedef void (*Gemm)(
    const char* transa, const char* transb, int* m, int* n, int* k, real* alpha, char* a, int* lda, char* b, int* ldb,
    real* beta, char* c, int* ldc,
) noexcept nogil


cdef inline void* routine(dict capsules, str name) except NULL:
    capsule = capsules["sdcz"[REAL_BYTES // 8 + 2 * COMPLEX] + name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline void call_trsm(
    Trsm trsm, const char* side, bint upper, bint unit, int m, int n, char* t, char* b, int ld
) noexcept nogil:
    """b = inv(t) b, or b inv(t) on the right side. b is m x n."""
    cdef real[2] one = [1, 0]
    cdef char uplo = b"U" if upper else b"L", diag = b"U" if unit else b"N"
    trsm(side, &uplo, "N", &diag, &m, &n, one, t, &ld, b, &ld)


cdef inline bint is_tame(vec diagonal) noexcept nogil:
    """Whether it and its reciprocal are normal numbers, with room to spare. OpenBLAS divides wrongly by others."""
    cdef real least = lane(power_bits(4), 0)
    return least < lane(magnitude(diagonal), 0) < 1 / least
