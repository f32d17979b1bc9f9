# Householder QR of one matrix in a work array, with the reflectors below the diagonal. A block of them acts as
# C -= V Y, where Y solves a unit triangle of their inner products. All but the panels is in register tiles.

from libc.string cimport memset

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport Member
from pyx.drivers.drivers cimport copy_matrix
from pyx.qr.panel cimport factor_panel
from pyx.qr.scaling cimport scale_reals
from pyx.runtime.pool cimport Team, interrupted, share
from pyx.simd.blocks cimport SOLVE_UNIT, SUBTRACT_SUM, Finish, strips, subtract_product
from pyx.simd.lanes cimport DOTS
from pyx.simd.numbers cimport conjugate, constant, pick, scaled, times
from pyx.simd.vector cimport LANES, REAL_BYTES, equal, greater, lane_numbers, real, splat, vec
from pyx.simd.views cimport View, entry, fill_work, padded, part, store_vec, transposed, upside_down, work_array

cdef enum:
    STRIP = 24 + 24 * (LANES // 16)  # columns that a thread takes at a time
    LEAST_BLOCK = 24 + 8 * (LANES // 16)
    WIDE_BLOCKS_FROM = 256  # reflectors; then the panels matter less than the passes over the matrix

cdef struct Tiles:
    View a
    Py_ssize_t m, count, block  # rows, reflectors, and those that act together
    vec* taus  # LANES of them in each
    View v, dual, gram  # one block's V, -conj(V) diag(tau), and their product
    Team* team

cdef struct Reflection:
    const Tiles* qr
    View c
    Py_ssize_t rows, width, columns
    bint adjoint


cdef inline Py_ssize_t lay_out_tiles(
    Tiles* qr, Py_ssize_t m, Py_ssize_t n, Py_ssize_t width, char* room
) noexcept nogil:
    """Return its bytes. The matrix's n columns may have others beside them, up to `width`."""
    qr.m, qr.count = m, min(m, n)
    qr.block = min(LEAST_BLOCK * (1 + (qr.count >= WIDE_BLOCKS_FROM)), padded(qr.count))
    qr.a = work_array(room, width)
    qr.v = qr.dual = qr.gram = work_array(room + target_bytes(qr, width), qr.block)
    qr.dual.data += m * qr.v.row
    qr.gram.data += (2 * m + DOTS) * qr.v.row
    qr.taus = <vec*>part(qr.gram, qr.block, 0).data
    return <char*>qr.taus - room + pieces(pieces(qr.count, LANES) * sizeof(vec), 64) * 64


cdef inline Py_ssize_t target_bytes(const Tiles* qr, Py_ssize_t width) noexcept nogil:
    """Of a work array that the reflectors act on. Y lies below it, as a tile's factor must have its strides."""
    return (qr.m + qr.block) * work_array(NULL, width).row


cdef inline real load_scaled(Tiles* qr, const Member* member, int reach) noexcept nogil:
    """Return what undoes the scaling, which is NaN if the member is not finite."""
    qr.team = member.call.team
    memset(qr.a.data, 0, qr.m * qr.a.row)
    copy_matrix(False, member.factors, qr.a, qr.m, member.call.layout.n, False, qr.team)
    return scale_reals(<real*>qr.a.data, qr.m * qr.a.row // REAL_BYTES, reach)


cdef inline void solve_strip(
    View x, View triangle, bint upper, Py_ssize_t n, Py_ssize_t width, Finish finish
) noexcept nogil:
    if upper:
        x, triangle = upside_down(x, n), transposed(upside_down(transposed(upside_down(triangle, n)), n))
    strips(x, triangle, x, n, width, 0, finish)


cdef inline void reflect_strip(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Reflection* r = <Reflection*>context
    cdef Py_ssize_t columns = min(r.columns - item * STRIP, <Py_ssize_t>STRIP)
    cdef View c = part(r.c, 0, item * STRIP), y = part(c, r.rows, 0)
    fill_work(y, r.width, columns, constant(0))
    subtract_product(y, transposed(r.qr.dual), c, r.width, columns, r.rows, SUBTRACT_SUM)
    solve_strip(y, r.qr.gram, not r.adjoint, r.width, columns, SOLVE_UNIT)
    strips(c, r.qr.v, y, r.rows, columns, r.width, SUBTRACT_SUM)


cdef inline void gather_block(const Tiles* qr, Py_ssize_t first, Py_ssize_t width, bint adjoint) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec v, tau
    for i in range(qr.m - first):
        for j from 0 <= j < width by LANES:
            v, tau = entry(qr.a, first + i, first + j, True), scaled(qr.taus[<size_t>(first + j) // LANES], splat(-1))
            if i < j + LANES:
                v = pick(greater(splat(i - j), lane_numbers()), v, constant(0))
                v = pick(equal(splat(i - j), lane_numbers()), constant(1), v)
            store_vec(part(qr.v, i, j).data, qr.v.imag, v)
            store_vec(part(qr.dual, i, j).data, qr.v.imag, times(conjugate(v), conjugate(tau) if adjoint else tau))
    fill_work(qr.gram, width, width, constant(0))
    subtract_product(qr.gram, transposed(qr.dual), qr.v, width, width, qr.m - first, SUBTRACT_SUM)


cdef inline void reflect_block(
    const Tiles* qr, Py_ssize_t first, Py_ssize_t width, bint adjoint, View c, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Multiply c's columns from `left` to `right` by the product of `width` reflectors, or by its adjoint."""
    cdef Reflection r = Reflection(qr, part(c, first, left), qr.m - first, width, right - left, adjoint)
    if right > left and not interrupted():
        gather_block(qr, first, width, adjoint)
        share(qr.team, reflect_strip, &r, pieces(r.columns, STRIP))


cdef inline void factor_tiles(Tiles* qr, Py_ssize_t width) noexcept nogil:
    """Within a block, 2^j finished panels act on the next 2^j, as in a recursion by halves."""
    cdef Py_ssize_t first, stop, start, span, end
    for first from 0 <= first < qr.count by LANES:
        stop, start = min(first + LANES, qr.count), first // qr.block * qr.block
        qr.taus[first // LANES] = factor_panel(part(qr.a, first, first), qr.m - first, stop - first, <vec*>qr.dual.data)
        span, end = (stop - start) & (start - stop), min(start + qr.block, padded(qr.count))
        if padded(stop) == end:
            reflect_block(qr, start, stop - start, True, qr.a, end, width)
        else:
            reflect_block(qr, stop - span, span, True, qr.a, stop, min(stop + span, end))
        if interrupted():
            return


cdef inline void form_q_in_tiles(const Tiles* qr, View q, Py_ssize_t columns) noexcept nogil:
    """q starts as the identity, whose zeros each block leaves alone until it reaches them."""
    cdef Py_ssize_t index, first
    for index in reversed(range(pieces(qr.count, qr.block))):
        first = index * qr.block
        reflect_block(qr, first, min(qr.block, qr.count - first), False, q, first, columns)
