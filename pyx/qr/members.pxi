# The bodies for one member at a time, which LAPACK factors.
# Uses: modes.pxi

from libc.string cimport memset

from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_band
from pyx.qr.lapack cimport Householder, Reflectors, factor_by_lapack, link_householder, multiply_by_q, reflector_bytes
from pyx.qr.scaling cimport multiply_reals, scale_reals
from pyx.simd.numbers cimport ITEM_BYTES, constant
from pyx.simd.vector cimport PLANES, real
from pyx.simd.views cimport View, column_major, part, set_element

cdef Householder lapack


def link(dict capsules):
    link_householder(&lapack, capsules)


cdef void factor_member(Member* member, Py_ssize_t q_columns, Py_ssize_t r_rows) noexcept nogil:
    cdef Py_ssize_t m = member.call.layout.m, n = member.call.layout.n, j
    cdef View a = member.library, q = column_major(member.extra + reflector_bytes(min(m, n), max(n, q_columns)), m)
    copy_band(a, member.factors, m, n, -m, n)
    cdef real undo = scale_reals(<real*>a.data, m * n * PLANES, REACH)
    cdef Reflectors reflectors = factor_by_lapack(&lapack, a.data, m, n, member.extra)
    if q_columns:
        memset(q.data, 0, q_columns * q.col)
        for j in range(q_columns):
            set_element(q, j, j, constant(1))
        multiply_by_q(reflectors, False, q.data, q_columns, True)
        multiply_reals(<real*>q.data, m * q_columns * PLANES, undo - undo + 1)
        copy_band(view_of(member, Q_ARRAY), q, m, q_columns, -m, q_columns)
    for j in range(min(n, r_rows)):
        memset(part(a, j + 1, j).data, 0, (r_rows - j - 1) * ITEM_BYTES)
    multiply_reals(<real*>a.data, m * n * PLANES, undo)
    copy_band(view_of(member, member.call.roles.count - 1), a, r_rows, n, -m, n)


cdef void r_member(Member* member) noexcept nogil:
    factor_member(member, 0, min(member.call.layout.m, member.call.layout.n))


cdef void reduced_member(Member* member) noexcept nogil:
    cdef Py_ssize_t k = min(member.call.layout.m, member.call.layout.n)
    factor_member(member, k, k)


cdef void complete_member(Member* member) noexcept nogil:
    factor_member(member, member.call.layout.m, member.call.layout.m)
