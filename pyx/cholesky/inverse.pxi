# The inverse from one factor: W = inv(L) by substitution, and then W^H W. Both skip the zeros, and the result is
# exactly Hermitian.

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_matrix
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport share
from pyx.simd.blocks cimport SUBTRACT_SUM, subtract_product
from pyx.simd.numbers cimport COMPLEX, conjugate, constant, make, not_a_number, scaled
from pyx.simd.vector cimport LANES, splat
from pyx.simd.views cimport (
    View, conjugate_work, element, entry, fill_work, load_identity, part, set_element, store_vec, transposed,
    work_array,
)
from pyx.triangular.kernels cimport solve_tiles

cdef enum:
    BAND = 24 + 24 * (LANES // 16)  # rows or columns at a time


cdef Py_ssize_t inverse_bytes(const Call* call) noexcept nogil:
    return call.layout.n * work_array(NULL, call.layout.n).row


cdef inline View inverse_of(const Member* member) noexcept nogil:
    return work_array(member.extra, member.call.layout.n)


cdef void invert_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Member* member = <Member*>context
    cdef Py_ssize_t first = item * BAND, rows = member.call.layout.n - first, width = min(rows, <Py_ssize_t>BAND)
    cdef View w = part(inverse_of(member), first, first)
    load_identity(w, rows, 0, width)
    solve_tiles(part(member.factors, first, first), rows, False, False, w, width, NULL)


cdef void multiply_rows(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Store some rows of the inverse up to the diagonal, and the columns that mirror them."""
    cdef const Member* member = <Member*>context
    cdef Py_ssize_t n = member.call.layout.n, top = item * BAND, height = min(n - top, <Py_ssize_t>BAND), i, j
    cdef View x = work_array(member.rhs + worker * member.call.team_bytes, n), result = view_of(member, 1)
    cdef View w = part(inverse_of(member), top, 0), adjoint = transposed(part(member.work, top, top))
    fill_work(x, height, top + height, not_a_number() if member.info else constant(0))
    if not member.info:
        subtract_product(x, adjoint, w, height, top + height, n - top, SUBTRACT_SUM)
        for i in range(height):
            set_element(x, i, top + i, make(element(x, i, top + i).re, splat(0)))
            for j in range(i):
                set_element(x, j, top + i, conjugate(element(x, i, top + j)))
    if member.call.flags.conjugate:
        result = transposed(result)
    copy_matrix(True, part(result, top, 0), x, height, top + height, False, NULL)
    conjugate_work(x, height * COMPLEX, top)
    copy_matrix(True, transposed(part(result, 0, top)), x, height * (top > 0), top, False, NULL)


cdef void invert_tiles(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, i, j
    cdef View w = inverse_of(member)
    if not member.info:
        share(member.call.team, invert_columns, member, pieces(n, BAND))
        for i in range(n):  # the tiles subtract, and do not conjugate
            for j from 0 <= j < min((i // BAND + 1) * BAND, n) by LANES:
                store_vec(part(member.work, i, j).data, w.imag, scaled(conjugate(entry(w, i, j, True)), splat(-1)))
    share(member.call.team, multiply_rows, member, pieces(n, BAND))
