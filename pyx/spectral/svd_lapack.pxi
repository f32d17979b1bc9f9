# The SVD of one member by LAPACK, in a scaled column-major copy.

from libc.math cimport NAN

from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_band
from pyx.qr.scaling cimport scale_reals
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport EXPONENT_BIAS, constant, not_a_number
from pyx.simd.vector cimport PLANES, loose_real, real
from pyx.simd.views cimport View, column_major, set_element
from pyx.spectral.svd_results cimport U, VH, has_vectors, values_place, vector_count
from pyx.spectral.svd_routines cimport SvdRoutines, Workspace, call_svd, lay_out_workspace, link_svd

cdef SvdRoutines routines


def link(dict capsules):
    link_svd(&routines, capsules)


cdef Py_ssize_t find_workspace(Workspace* w, const Call* call, char* start) noexcept nogil:
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    return lay_out_workspace(w, m, n, vector_count(call, m), vector_count(call, n), start)


cdef real decompose_by_lapack(Member* member, Workspace* w) noexcept nogil:
    """Return what undoes the scaling, or NaN if there is no result."""
    cdef const Call* call = member.call
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    cdef char job = b"N" if not has_vectors(call) else b"A" if vector_count(call, max(m, n)) > min(m, n) else b"S"
    cdef real undo
    cdef int attempt
    for attempt in range(2):
        copy_band(member.library, view_of(member, 0), m, n, -m, n)
        undo = scale_reals(<real*>member.library.data, m * n * PLANES, EXPONENT_BIAS // 4)
        if undo != undo or call_svd(&routines, w, member.library.data, m, n, job, attempt == 0):
            return undo
    return NAN


cdef void store_vectors(View result, char* found, Py_ssize_t m, Py_ssize_t n, bint empty, bint failed) noexcept nogil:
    cdef Py_ssize_t i, j
    if not (empty or failed):
        copy_band(result, column_major(found, m), m, n, -m, n)
        return
    for i in range(m):
        for j in range(n):
            set_element(result, i, j, not_a_number() if failed else constant(i == j))


cdef void svd_member(Member* member) noexcept nogil:
    cdef const Call* call = member.call
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n, k = min(m, n), i
    cdef View values = view_of(member, values_place(call))
    cdef Workspace w
    find_workspace(&w, call, member.extra)
    cdef real undo = decompose_by_lapack(member, &w) if k else 1
    cdef bint failed = undo != undo
    for i in range(k):
        (<loose_real*>(values.data + i * values.row))[0] = NAN if failed else abs(w.s[i]) * undo
    if has_vectors(call):
        store_vectors(view_of(member, U), w.u, m, vector_count(call, m), not k, failed)
        store_vectors(view_of(member, VH), w.vh, vector_count(call, n), n, not k, failed)
