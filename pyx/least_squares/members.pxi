# The body for one member at a time, by LAPACK, in column-major copies.
# Uses: systems.pxi

from libc.math cimport NAN
from libc.string cimport memcpy, memset

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport Gemm, Trsm, routine
from pyx.core.loops cimport Loop, offset_of
from pyx.drivers.body cimport Member, view_of
from pyx.drivers.drivers cimport copy_band
from pyx.qr.lapack cimport Householder, Reflectors, factor_by_lapack, link_householder, multiply_by_q, reflector_bytes
from pyx.qr.scaling cimport multiply_reals, scale_reals
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport interrupted
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, everywhere
from pyx.simd.vector cimport PLANES, loose_real, plane, real, splat
from pyx.simd.views cimport View, column_major, part, transposed
from pyx.spectral.svd_routines cimport SvdRoutines, Workspace, call_svd, lay_out_workspace, link_svd

ctypedef void (*Trtri)(const char* uplo, const char* diag, int* n, char* a, int* lda, int* info) noexcept nogil

cdef enum:
    LIBRARY_COLUMNS = 256  # at a time

cdef struct Solver:
    System s
    Reflectors q
    real undo
    int rank
    bint is_regular
    View f, c
    char* square  # R's inverse, or a copy of R
    char* spare  # as many columns as c, of k rows
    real* residuals
    real* undos  # of c's columns
    Workspace svd

cdef Householder householder
cdef SvdRoutines svd_routines
cdef Trtri trtri
cdef Trsm trsm
cdef Gemm gemm


def link(dict capsules):
    global trtri, trsm, gemm
    link_householder(&householder, capsules)
    link_svd(&svd_routines, capsules)
    trtri, trsm = <Trtri>routine(capsules, "trtri"), <Trsm>routine(capsules, "trsm")
    gemm = <Gemm>routine(capsules, "gemm")


cdef Py_ssize_t lay_out_room(Solver* solver, const Call* call, char* start) noexcept nogil:
    """Return its bytes. The reflectors' room comes first, and the SVD's, which is rarely touched, last."""
    cdef System s = system_of(call)
    cdef Py_ssize_t width = min(s.columns, <Py_ssize_t>LIBRARY_COLUMNS)
    solver.s, solver.c = s, column_major(start + reflector_bytes(s.k, max(s.k, width)), s.rows)
    solver.residuals = <real*>part(solver.c, 0, width).data
    solver.undos, solver.square = solver.residuals + width, <char*>(solver.residuals + 2 * width)
    solver.spare = solver.square + s.k * s.k * ITEM_BYTES
    cdef char* rest = solver.spare + s.k * width * ITEM_BYTES
    return rest - start + lay_out_workspace(&solver.svd, s.k, s.k, s.k, s.k, rest)


cdef Py_ssize_t member_bytes(const Call* call) noexcept nogil:
    cdef Solver solver
    return lay_out_room(&solver, call, NULL)


cdef double squares_of(const char* values, Py_ssize_t count) noexcept nogil:
    """In double precision, which keeps a long sum of single-precision terms accurate."""
    cdef const real* parts = <const real*>values
    cdef double[2] totals = [0, 0]
    cdef Py_ssize_t i, reals = count * PLANES
    for i in range(reals // 2):
        totals[0] += <double>parts[2 * i] * parts[2 * i]
        totals[1] += <double>parts[2 * i + 1] * parts[2 * i + 1]
    return totals[0] + totals[1] + (<double>parts[reals - 1] * parts[reals - 1] if reals & 1 else 0)


cdef void copy_triangle(const Solver* solver) noexcept nogil:
    cdef Py_ssize_t k = solver.s.k, j
    memset(solver.square, 0, k * k * ITEM_BYTES)
    for j in range(k):
        memcpy(solver.square + j * k * ITEM_BYTES, part(solver.f, 0, j).data, (j + 1) * ITEM_BYTES)


cdef bint inverse_is_small(const Solver* solver) noexcept nogil:
    cdef int k = solver.s.k, info
    copy_triangle(solver)
    cdef plane squares = splat(squares_of(solver.square, solver.s.k * k))
    enter_blas()
    trtri("U", "N", &k, solver.square, &k, &info)
    leave_blas()
    cdef plane inverse_squares = splat(squares_of(solver.square, solver.s.k * k))
    return not info and everywhere(has_full_rank(squares, inverse_squares, solver.s.rtol))


cdef void find_rank(Solver* solver) noexcept nogil:
    cdef int k = solver.s.k, attempt
    solver.rank = k * (solver.undo > 0)
    solver.is_regular = not solver.rank or inverse_is_small(solver)
    if solver.is_regular:
        return
    for attempt in range(2):
        copy_triangle(solver)
        if call_svd(&svd_routines, &solver.svd, solver.square, k, k, b"S", not attempt):
            while solver.rank and not solver.svd.s[solver.rank - 1] > solver.s.rtol * solver.svd.s[0]:
                solver.rank -= 1
            return
    solver.rank, solver.is_regular, solver.undo = 0, True, NAN


cdef void solve_triangle(Solver* solver, int width) noexcept nogil:
    """The parts along the values that count as 0 are residuals."""
    cdef int k = solver.s.k, ld = solver.s.rows, rank = solver.rank
    cdef Py_ssize_t i, j
    cdef bint adjoint = solver.s.adjoint
    cdef real[2] one = [1, 0], zero = [0, 0]
    cdef char* c = solver.c.data
    cdef char* first = solver.svd.vh if adjoint else solver.svd.u
    cdef char* second = solver.svd.u if adjoint else solver.svd.vh
    cdef char trans = b"N" if adjoint else b"C", solving = b"C" if adjoint else b"N"
    cdef real* column
    enter_blas()
    if solver.is_regular:
        trsm("L", "U", &solving, "N", &k, &width, one, solver.f.data, &ld, c, &ld)
    else:
        gemm(&trans, "N", &k, &width, &k, one, first, &k, c, &ld, zero, solver.spare, &k)
        for j in range(width):
            column = <real*>solver.spare + j * k * PLANES
            solver.residuals[j] += squares_of(<char*>(column + rank * PLANES), k - rank)
            for i in range(k * PLANES):
                column[i] = column[i] / solver.svd.s[i // PLANES] if i < rank * PLANES else 0
        gemm(&trans, "N", &k, &width, &k, one, second, &k, solver.spare, &k, zero, c, &ld)
    leave_blas()


cdef void conjugate_columns(const Solver* solver, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(COMPLEX * solver.s.adjoint * solver.s.rows * width):
        (<real*>solver.c.data)[2 * i + 1] *= -1


cdef void move_columns(
    bint storing, const Member* member, int array, View c, Py_ssize_t rows, Py_ssize_t first, Py_ssize_t width
) noexcept nogil:
    """In runs that are evenly spaced in the array."""
    cdef const Loop* columns = &member.call.layout.columns
    cdef Py_ssize_t extent = columns.extents[columns.depth - 1], j = 0, run
    cdef View view = view_of(member, array)
    while j < width:
        run, view.data = min(width - j, extent - (first + j) % extent), member.data[array]
        view.data += offset_of(columns, array, first + j)
        copy_band(view if storing else part(c, 0, j), part(c, 0, j) if storing else view, rows, run, -rows, run)
        j += run


cdef void load_columns(Solver* solver, const Member* member, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t m = member.call.layout.m, j
    memset(solver.c.data, 0, width * solver.c.col)
    if not solver.s.inverts:
        move_columns(False, member, B_ARRAY, solver.c, m, first, width)
        conjugate_columns(solver, width)
    for j in range(width):
        if solver.s.inverts:
            (<real*>part(solver.c, first + j, j).data)[0] = solver.undos[j] = 1
        else:
            solver.undos[j] = scale_reals(<real*>part(solver.c, 0, j).data, m * PLANES, REACH)


cdef void store_columns(const Solver* solver, const Member* member, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef System s = solver.s
    cdef Py_ssize_t rows = s.rows if s.adjoint else s.k, i, j
    cdef View x = view_of(member, s.x_array)
    cdef real* column
    cdef real undo, factor
    for j in range(width):
        column, undo = <real*>part(solver.c, 0, j).data, solver.undos[j]
        factor = undo / solver.undo
        if factor == 0 or factor - factor != 0:  # it leaves the range, so both point the same way, and may come in turn
            multiply_reals(column, rows * PLANES, undo)
            factor = 1 / solver.undo
        multiply_reals(column, rows * PLANES, factor)
        if not s.inverts:
            i = offset_of(&member.call.layout.columns, RESIDUALS, first + j)
            (<loose_real*>(member.data[RESIDUALS] + i))[0] = solver.residuals[j] * undo * undo + 0 * solver.undo
    if s.inverts:
        copy_band(part(x if s.is_wide else transposed(x), 0, first), solver.c, rows, width, -rows, width)
    else:
        move_columns(True, member, s.x_array, solver.c, rows, first, width)


cdef void solve_by_lapack(Member* member) noexcept nogil:
    cdef Solver solver
    lay_out_room(&solver, member.call, member.extra)
    cdef System s = solver.s
    cdef Py_ssize_t first, width, j
    solver.f = column_major(member.library.data, s.rows)
    copy_band(solver.f, transposed(member.factors) if s.is_wide else member.factors, s.rows, s.k, -s.rows, s.k)
    solver.undo = scale_reals(<real*>solver.f.data, s.rows * s.k * PLANES, REACH)
    solver.q = factor_by_lapack(&householder, solver.f.data, s.rows, s.k, member.extra)
    find_rank(&solver)
    for first from 0 <= first < s.columns by LIBRARY_COLUMNS:
        if interrupted():
            return
        width = min(s.columns - first, <Py_ssize_t>LIBRARY_COLUMNS)
        load_columns(&solver, member, first, width)
        if not s.adjoint:
            multiply_by_q(solver.q, True, solver.c.data, width, False)
        for j in range(width):
            solver.residuals[j] = squares_of(part(solver.c, s.k, j).data, s.rows - s.k)
        if s.k and solver.undo > 0:
            solve_triangle(&solver, width)
        if s.adjoint:
            multiply_by_q(solver.q, False, solver.c.data, width, False)
        conjugate_columns(&solver, width)
        store_columns(&solver, member, first, width)
    if not s.inverts:
        conclude(member.call, member.data, solver.rank)
