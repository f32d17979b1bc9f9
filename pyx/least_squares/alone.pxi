# The body for one square or tall member at a time, in register tiles. The right-hand sides lie beside the matrix, and
# so are reflected with it. A member without full rank is left to LAPACK.
# Uses: members.pxi, systems.pxi

from pyx.core.loops cimport pieces
from pyx.drivers.body cimport Member
from pyx.drivers.drivers cimport copy_matrix
from pyx.qr.householder cimport plus_square
from pyx.qr.tiles cimport STRIP, Tiles, factor_tiles, lay_out_tiles, load_scaled, solve_strip
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport interrupted, share
from pyx.simd.blocks cimport SOLVE_DIVIDING
from pyx.simd.numbers cimport everywhere, within
from pyx.simd.vector cimport LANES, choose, lane, plane, splat
from pyx.simd.views cimport View, entry, load_identity, padded, part, work_array

cdef struct Norms:
    # Of R and of its inverse, squared, by strips of columns.
    View r
    Py_ssize_t n
    char* room  # a work array for each thread, of which there are no more than strips
    double* squares


cdef inline Py_ssize_t strip_bytes(Py_ssize_t n) noexcept nogil:
    return n * work_array(NULL, STRIP).row


cdef Py_ssize_t lay_out_alone(Solver* solver, Tiles* qr, Norms* norms, const Call* call, char* start) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n, used = pieces(lay_out_room(solver, call, start), 64) * 64
    used += lay_out_tiles(qr, call.layout.m, n, padded(n) + solver.s.columns, start + used)
    norms.r, norms.n, norms.room = qr.a, n, start + used
    used += pieces(n, STRIP) * strip_bytes(n)
    norms.squares = <double*>(start + used)
    return used + 2 * pieces(n, STRIP) * sizeof(double)


cdef Py_ssize_t alone_bytes(const Call* call) noexcept nogil:
    cdef Solver solver
    cdef Tiles qr
    cdef Norms norms
    return lay_out_alone(&solver, &qr, &norms, call, NULL)


cdef double upper_squares(View strip, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    """Of some columns of an upper triangle, from column `first` on."""
    cdef plane sums
    cdef double total = 0
    cdef Py_ssize_t i, j
    for j from 0 <= j < width by LANES:
        sums = splat(0)
        for i in range(first + min(j + LANES, width)):
            sums = choose(within(i - first - j), sums, plus_square(sums, entry(strip, i, j, True)))
        for i in range(min(width - j, <Py_ssize_t>LANES)):
            total += lane(sums, i)
    return total


cdef void measure_strip(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """The last strips are the longest, and so go first."""
    cdef const Norms* norms = <Norms*>context
    cdef Py_ssize_t first = (pieces(norms.n, STRIP) - 1 - item) * STRIP, width = min(norms.n - first, <Py_ssize_t>STRIP)
    cdef View inverse = work_array(norms.room + worker * strip_bytes(norms.n), STRIP)
    load_identity(inverse, first + width, first, width)
    solve_strip(inverse, norms.r, True, first + width, width, SOLVE_DIVIDING)
    norms.squares[2 * item] = upper_squares(part(norms.r, 0, first), first, width)
    norms.squares[2 * item + 1] = upper_squares(inverse, first, width)


cdef bint is_far_from_singular(Norms* norms, const Call* call) noexcept nogil:
    cdef double[2] totals = [0, 0]
    cdef Py_ssize_t strips = pieces(norms.n, STRIP), i
    share(call.team, measure_strip, norms, strips)
    for i in range(2 * strips):
        totals[i & 1] += norms.squares[i]
    return everywhere(has_full_rank(splat(totals[0]), splat(totals[1]), system_of(call).rtol))


cdef void solve_alone(Member* member) noexcept nogil:
    cdef Solver solver
    cdef Tiles qr
    cdef Norms norms
    lay_out_alone(&solver, &qr, &norms, member.call, member.extra)
    cdef Py_ssize_t m = solver.s.rows, n = solver.s.k, width = solver.s.columns, j
    cdef View c = part(qr.a, 0, padded(n))
    solver.undo = load_scaled(&qr, member, REACH)
    load_columns(&solver, member, 0, width)
    if solver.undo > 0:
        copy_matrix(False, solver.c, c, m, width, False, qr.team)
        factor_tiles(&qr, padded(n) + width)
        if not is_far_from_singular(&norms, member.call):
            if not interrupted():
                solve_by_lapack(member)
            return
        solve_strip(c, qr.a, True, n, width, SOLVE_DIVIDING)
        copy_matrix(True, solver.c, c, m, width, False, qr.team)
    for j in range(width):
        solver.residuals[j] = squares_of(part(solver.c, n, j).data, m - n)
    store_columns(&solver, member, 0, width)
    conclude(member.call, member.data, n * (solver.undo > 0))
