# The bodies for one member at a time.
# Uses: inverse.pxi, lapack.pxi, tiles.pxi

from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_matrix, solve_member
from pyx.runtime.pool cimport interrupted
from pyx.simd.numbers cimport COMPLEX, constant, not_a_number, pick, within
from pyx.simd.vector cimport LANES, lane
from pyx.simd.views cimport View, conjugate_work, element, entry, fill_work, part, store_vec
from pyx.triangular.kernels cimport Triangle, check_given, check_streamed, offer_to_lapack, substitute_member


cdef bint factor_member(Member* member) noexcept nogil:
    """Return whether there is something to go on with."""
    cdef Py_ssize_t n = member.call.layout.n
    if not n:
        return False
    member.by_lapack = member.call.by_lapack and factor_by_lapack(member)
    if not (member.by_lapack or member.info):
        copy_matrix(False, member.factors, member.work, n, n, True, member.call.team)
        member.factors, member.info = member.work, factor_tiles(member.work, n, &member.ahead, member.call.team)
    return not interrupted()


cdef void potrf_member(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, i, square
    cdef View a = member.work
    if not factor_member(member):
        return
    if member.by_lapack:
        store_lapack_square(member, False)
        return
    for i in range(n):
        square = i // LANES * LANES
        store_vec(part(a, i, square).data, a.imag, pick(within(i + 1 - square), entry(a, i, square, True), constant(0)))
        fill_work(part(a, i, square + LANES), 1, n - square - LANES, constant(0))
    if member.info:
        fill_work(a, n, n, not_a_number())
    copy_matrix(True, view_of(member, 1), a, n, n, False, member.call.team)


cdef void solve_alone(Member* member, View x, Py_ssize_t nrhs) noexcept nogil:
    """Our own factorisation leaves L^H beside L. With L alone, L^H x = y is L^T conj(x) = conj(y)."""
    cdef bint streaming = member.call.streaming, only_lower = member.factors.data != member.work.data
    cdef Py_ssize_t n = member.call.layout.n
    cdef Py_ssize_t rows = COMPLEX * only_lower * (nrhs if streaming else n), width = n if streaming else nrhs
    if member.by_lapack:
        solve_by_lapack(member, x, nrhs)
        return
    substitute_member(member, Triangle(False, False, False), streaming, x, nrhs)
    conjugate_work(x, rows, width)
    substitute_member(member, Triangle(True, False, only_lower), streaming, x, nrhs)
    conjugate_work(x, rows, width)
    check_streamed(member, x)


cdef void posv_member(Member* member) noexcept nogil:
    if factor_member(member):
        solve_member(member, solve_alone)


cdef void potrs_member(Member* member) noexcept nogil:
    offer_to_lapack(member, -member.call.layout.n, 0)
    check_given(member)
    solve_member(member, solve_alone)


cdef void invert_member(Member* member) noexcept nogil:
    if member.by_lapack:
        invert_by_lapack(member)
    else:
        invert_tiles(member)


cdef void poinv_member(Member* member) noexcept nogil:
    if factor_member(member):
        invert_member(member)


cdef void potri_member(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, k
    if n:
        offer_to_lapack(member, -n, 0)
        for k in range(n * COMPLEX):  # potri takes the diagonal to be real
            member.by_lapack &= lane(element(member.factors, k, k).im, 0) == 0
        check_given(member)
        invert_member(member)
