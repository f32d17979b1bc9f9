# The body for one member at a time: LAPACK, on a scaled and finite copy of the lower triangle.
# Uses: eigh_groups.pxi

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport NAN, fabs
from libc.string cimport memset

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport routine
from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_band
from pyx.qr.scaling cimport scale_reals
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport COMPLEX, EXPONENT_BIAS, power_bits
from pyx.simd.vector cimport PLANES, REAL_BYTES, lane, loose_real, real
from pyx.simd.views cimport View, part

cdef enum:
    BLOCKED_COLUMNS = 64  # of workspace, for the blocked reduction and the products with its reflectors
    BLOCK_REFLECTOR = 65 * 64

ctypedef void (*Syevd)(
    const char* jobz, const char* uplo, int* n, char* a, int* lda, real* w, real* work, int* lwork, int* iwork,
    int* liwork, int* info,
) noexcept nogil
ctypedef void (*Heevd)(
    const char* jobz, const char* uplo, int* n, char* a, int* lda, real* w, real* work, int* lwork, real* rwork,
    int* lrwork, int* iwork, int* liwork, int* info,
) noexcept nogil
ctypedef void (*Hetrd)(
    const char* uplo, int* n, char* a, int* lda, real* d, real* e, real* tau, real* work, int* lwork, int* info
) noexcept nogil
ctypedef void (*Steqr)(
    const char* compz, int* n, real* d, real* e, char* z, int* ldz, real* work, int* info
) noexcept nogil
ctypedef void (*Sterf)(int* n, real* d, real* e, int* info) noexcept nogil

cdef struct Workspace:
    # In elements. The eigenvalues lie between the reals and the integers.
    int lwork, lrwork, liwork

cdef void* heevd
cdef Hetrd hetrd
cdef Steqr steqr
cdef Sterf sterf


def link(dict capsules):
    global heevd, hetrd, steqr, sterf
    heevd, steqr = routine(capsules, "heevd" if COMPLEX else "syevd"), <Steqr>routine(capsules, "steqr")
    hetrd = <Hetrd>routine(capsules, "hetrd" if COMPLEX else "sytrd")
    capsule = capsules["ssterf" if REAL_BYTES == 4 else "dsterf"]
    sterf = <Sterf>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline Workspace workspace_for(const Call* call) noexcept nogil:
    """The rule has made sure that these fit."""
    cdef Py_ssize_t n = call.layout.n, square = n * n * has_vectors(call)
    cdef Py_ssize_t lwork = (2 - COMPLEX) * square + (6 + BLOCKED_COLUMNS) * n + BLOCK_REFLECTOR
    return Workspace(lwork, COMPLEX * 2 * square + 5 * n + 1, 5 * n + 3)


cdef inline Py_ssize_t lapack_bytes(const Call* call) noexcept nogil:
    cdef Workspace sizes = workspace_for(call)
    cdef Py_ssize_t reals = <Py_ssize_t>sizes.lwork * PLANES + sizes.lrwork + call.layout.n
    return reals * REAL_BYTES + sizes.liwork * sizeof(int)


cdef int find_pairs(char* a, int n, real* w, real* work, Workspace sizes) noexcept nogil:
    cdef int info
    cdef int* iwork = <int*>(w + n)
    if COMPLEX:
        (<Heevd>heevd)(
            "V", "L", &n, a, &n, w, work, &sizes.lwork, w - sizes.lrwork, &sizes.lrwork, iwork, &sizes.liwork, &info
        )
    else:
        (<Syevd>heevd)("V", "L", &n, a, &n, w, work, &sizes.lwork, iwork, &sizes.liwork, &info)
    return info


cdef int find_values(char* a, int n, real* w, real* work, Workspace sizes) noexcept nogil:
    """heevd would always take sterf, which works on squares, and gets large eigenvalues wrong if those underflow."""
    cdef real* beside = w - n
    cdef real tiny = lane(power_bits(EXPONENT_BIAS * 3 // 4), 0)
    cdef bint has_tiny = False
    cdef int info, i
    hetrd("L", &n, a, &n, w, beside, beside - n * PLANES, work, &sizes.lwork, &info)
    beside[n - 1] = 0
    for i in range(2 * n):
        has_tiny |= 0 < fabs(beside[i]) < tiny
    if has_tiny:
        steqr("N", &n, w, beside, a, &n, work, &info)
    else:
        sterf(&n, w, beside, &info)
    return info


cdef void solve_by_lapack(Member* member) noexcept nogil:
    cdef const Call* call = member.call
    cdef Py_ssize_t n = call.layout.n, count = n * n * PLANES, i
    cdef Workspace sizes = workspace_for(call)
    cdef View a = member.library
    cdef real* reals = <real*>a.data
    cdef real* work = <real*>member.extra
    cdef real* w = work + <Py_ssize_t>sizes.lwork * PLANES + sizes.lrwork
    if not n:
        return
    memset(reals, 0, count * REAL_BYTES)
    copy_band(a, member.factors, n, n, -n, 0)
    for i in range(n * COMPLEX):
        (<real*>part(a, i, i).data)[1] = 0
    cdef real undo = scale_reals(reals, count, 0)
    enter_blas()
    if find_pairs(a.data, n, w, work, sizes) if has_vectors(call) else find_values(a.data, n, w, work, sizes):
        undo = NAN
    leave_blas()
    for i in range(n):
        (<loose_real*>part(view_of(member, VALUES), i, 0).data)[0] = w[i] * undo
    if has_vectors(call):
        for i in range(count if undo != undo else 0):
            reals[i] = NAN
        for i in range(count // 2 if call.flags.conjugate else 0):
            reals[2 * i + 1] = 0 - reals[2 * i + 1]
        copy_band(view_of(member, VECTORS), a, n, n, -n, n)
