# Takes the right-hand sides of one member through a solve, some at a time.
# Uses: copies.pxi

from libc.string cimport memset

from pyx.core.loops cimport offset_of, pieces
from pyx.drivers.body cimport STREAM_RHS, Member, Solve, view_of
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport share
from pyx.simd.blocks cimport point_lanes, transfer
from pyx.simd.numbers cimport COMPLEX, constant, not_a_number
from pyx.simd.transposes cimport Lines, point_evenly
from pyx.simd.vector cimport LANES, REAL_BYTES, VECTOR_BYTES, real
from pyx.simd.views cimport View, column_major, conjugate_work, fill_work, load_identity, part, set_element, work_array

cdef enum:
    RHS_AT_A_TIME = 96
    LAPACK_RHS_AT_A_TIME = 256

cdef struct Solving:
    Member* member
    Solve solve


cdef Py_ssize_t rhs_bytes(const Call* call) noexcept nogil:
    cdef Py_ssize_t n = call.layout.n, most = LAPACK_RHS_AT_A_TIME if call.by_lapack else RHS_AT_A_TIME
    cdef Py_ssize_t nrhs = min(call.layout.columns.count, most)
    return max(n * work_array(NULL, nrhs).row, 2 * STREAM_RHS * work_array(NULL, n).row) if nrhs else 0


cdef void move_rhs(bint storing, const Member* member, View x, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Load columns of B, or store those of X."""
    cdef const Call* call = member.call
    cdef int array = call.solution if storing else call.rhs
    cdef Py_ssize_t row = call.layout.rows[array], whole = call.layout.n // LANES, column, offset
    cdef View across = View(NULL, VECTOR_BYTES, REAL_BYTES, x.imag)  # the vecs of one row of x
    cdef Lines lines, ragged
    if not call.streaming:
        for column from first <= column < stop by LANES:
            point_lanes(&lines, member.data[array], &call.layout.columns, array, column, stop)
            transfer(storing, &lines, 0, row, call.layout.n, part(x, 0, column - first))
        return
    point_evenly(&lines, member.data[array], row, LANES)
    point_evenly(&ragged, member.data[array], row, call.layout.n - whole * LANES or LANES)
    for column in range(first, stop):
        offset, across.data = offset_of(&call.layout.columns, array, column), part(x, column - first, 0).data
        transfer(storing, &lines, offset, LANES * row, whole, across)
        transfer(storing, &ragged, offset + whole * LANES * row, 0, call.layout.n % LANES > 0, part(across, whole, 0))


cdef void move_lapack_rhs(
    bint storing, const Member* member, View x, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef const Call* call = member.call
    cdef int index = call.solution if storing else call.rhs
    cdef Py_ssize_t column
    cdef real imag_sign = -1 if call.flags.conjugate else 1
    cdef View array = view_of(member, index)
    for column in range(first, stop):
        array.data = member.data[index] + offset_of(&call.layout.columns, index, column)
        if storing:
            copy_column(array, part(x, 0, column - first), 0, call.layout.n, imag_sign)
        else:
            copy_column(part(x, 0, column - first), array, 0, call.layout.n, imag_sign)


cdef void solve_by_lapack(Member* member, Solve solve, char* room, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef View x = column_major(room, member.call.layout.n)
    cdef Py_ssize_t column
    if member.call.rhs < 0:
        memset(room, 0, (stop - first) * x.col)
        for column in range(first, stop):
            set_element(x, column, column - first, constant(1))
    else:
        move_lapack_rhs(False, member, x, first, stop)
    solve(member, x, stop - first)
    move_lapack_rhs(True, member, x, first, stop)


cdef void solve_in_work(Member* member, Solve solve, char* room, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """conj(A) X = B is A conj(X) = conj(B)."""
    cdef const Call* call = member.call
    cdef Py_ssize_t n = call.layout.n, nrhs = stop - first
    cdef Py_ssize_t rows = nrhs if call.streaming else n, width = n if call.streaming else nrhs
    cdef View x = work_array(room, width)
    if not member.info:
        if call.rhs < 0:
            load_identity(x, n, first, nrhs)
        else:
            move_rhs(False, member, x, first, stop)
        if COMPLEX and call.flags.conjugate:
            conjugate_work(x, rows, width)
        solve(member, x, nrhs)
        if COMPLEX and call.flags.conjugate:
            conjugate_work(x, rows, width)
    if member.info:
        fill_work(x, rows, width, not_a_number())
    move_rhs(True, member, x, first, stop)


cdef void solve_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Member* member = (<Solving*>context).member
    cdef Solve solve = (<Solving*>context).solve
    cdef const Call* call = member.call
    cdef char* room = member.rhs + worker * call.team_bytes
    cdef Py_ssize_t first = item * call.column_chunk, end
    cdef Py_ssize_t stop = min(first + call.column_chunk, call.layout.columns.count)
    while first < stop:
        if member.by_lapack and not member.info:
            end = min(first + LAPACK_RHS_AT_A_TIME, stop)
            solve_by_lapack(member, solve, room, first, end)
        else:
            end = min(first + RHS_AT_A_TIME, stop)
            solve_in_work(member, solve, room, first, end)
        first = end


cdef void solve_member(Member* member, Solve solve) noexcept nogil:
    cdef Solving solving = Solving(member, solve)
    cdef Call* call = member.call
    if call.layout.n:
        share(call.team, solve_share, &solving, pieces(call.layout.columns.count, call.column_chunk))
