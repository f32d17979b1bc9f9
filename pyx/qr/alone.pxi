# The bodies for one member at a time, in register tiles.
# Uses: modes.pxi

from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_matrix
from pyx.qr.scaling cimport multiply_reals
from pyx.qr.tiles cimport Tiles, factor_tiles, form_q_in_tiles, lay_out_tiles, load_scaled, target_bytes
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport constant, pick, within
from pyx.simd.vector cimport LANES, REAL_BYTES, real
from pyx.simd.views cimport View, entry, load_identity, part, store_vec, work_array


cdef inline Py_ssize_t tile_bytes(const Call* call, Py_ssize_t q_columns) noexcept nogil:
    cdef Tiles qr
    cdef Py_ssize_t own = lay_out_tiles(&qr, call.layout.m, call.layout.n, call.layout.n, NULL)
    return own + target_bytes(&qr, q_columns) * (q_columns > 0)


cdef void factor_alone(Member* member, Py_ssize_t q_columns, Py_ssize_t r_rows) noexcept nogil:
    cdef Py_ssize_t m = member.call.layout.m, n = member.call.layout.n, i, j
    cdef Tiles qr
    cdef View q = work_array(member.extra + lay_out_tiles(&qr, m, n, n, member.extra), q_columns), a = qr.a
    cdef real undo = load_scaled(&qr, member, REACH)
    factor_tiles(&qr, n)
    if q_columns:
        load_identity(q, m, 0, q_columns)
        form_q_in_tiles(&qr, q, q_columns)
        multiply_reals(<real*>q.data, m * q.row // REAL_BYTES, undo - undo + 1)
        copy_matrix(True, view_of(member, Q_ARRAY), q, m, q_columns, False, qr.team)
    for i in range(r_rows):
        for j from 0 <= j < min(i, n) by LANES:
            store_vec(part(a, i, j).data, a.imag, pick(within(i - j), constant(0), entry(a, i, j, True)))
    multiply_reals(<real*>a.data, r_rows * a.row // REAL_BYTES, undo)
    copy_matrix(True, view_of(member, member.call.roles.count - 1), a, r_rows, n, False, qr.team)


cdef inline Py_ssize_t reduced_columns(const Call* call) noexcept nogil:
    """Of Q, if it is wanted."""
    return min(call.layout.m, call.layout.n) * (call.roles.count > 2)


cdef Py_ssize_t reduced_tile_bytes(const Call* call) noexcept nogil:
    return tile_bytes(call, reduced_columns(call))


cdef Py_ssize_t complete_tile_bytes(const Call* call) noexcept nogil:
    return tile_bytes(call, call.layout.m)


cdef void reduced_alone(Member* member) noexcept nogil:
    factor_alone(member, reduced_columns(member.call), min(member.call.layout.m, member.call.layout.n))


cdef void complete_alone(Member* member) noexcept nogil:
    factor_alone(member, member.call.layout.m, member.call.layout.m)
