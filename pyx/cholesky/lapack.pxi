# Cholesky by LAPACK, in a column-major copy of the lower triangle. It lets NaN pass, so it gets finite members only.

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport routine
from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_band
from pyx.simd.numbers cimport conjugate, constant, make
from pyx.simd.vector cimport lane, splat
from pyx.simd.views cimport View, element, set_element, transposed

ctypedef void (*Potrf)(const char* uplo, int* n, char* a, int* lda, int* info) noexcept nogil
ctypedef void (*Potrs)(
    const char* uplo, int* n, int* nrhs, char* a, int* lda, char* b, int* ldb, int* info
) noexcept nogil

cdef Potrf potrf
cdef Potrf potri
cdef Potrs potrs


def link(dict capsules):
    global potrf, potri, potrs
    potrf, potri = <Potrf>routine(capsules, "potrf"), <Potrf>routine(capsules, "potri")
    potrs = <Potrs>routine(capsules, "potrs")


cdef bint factor_by_lapack(Member* member) noexcept nogil:
    """Return whether there is a factor. If not, the info says whether LAPACK has tried."""
    cdef int n = member.call.layout.n, k
    cdef View a = member.library
    if not copy_band(a, member.factors, n, n, -n, 0):
        return False
    enter_blas()
    potrf("L", &n, a.data, &n, &member.info)
    leave_blas()
    for k in range(member.info - 1 if member.info else n):
        if not lane(element(a, k, k).re, 0) > 0:  # an overflow has turned into NaN
            member.info = k + 1
            break
    return not member.info


cdef void solve_by_lapack(const Member* member, View x, int nrhs) noexcept nogil:
    cdef int n = member.call.layout.n, info
    enter_blas()
    potrs("L", &n, &nrhs, member.library.data, &n, x.data, &n, &info)
    leave_blas()


cdef void store_lapack_square(const Member* member, bint hermitian) noexcept nogil:
    """Its upper triangle is the conjugate of the lower, or else 0."""
    cdef Py_ssize_t n = member.call.layout.n, i, j
    cdef View a = member.library, result = view_of(member, 1)
    for j in range(n):
        set_element(a, j, j, make(element(a, j, j).re, splat(0)))
        for i in range(j):
            set_element(a, i, j, conjugate(element(a, j, i)) if hermitian else constant(0))
    copy_band(transposed(result) if member.call.flags.conjugate else result, a, n, n, -n, n)


cdef void invert_by_lapack(const Member* member) noexcept nogil:
    cdef int n = member.call.layout.n, info
    enter_blas()
    potri("L", &n, member.library.data, &n, &info)
    leave_blas()
    store_lapack_square(member, True)
