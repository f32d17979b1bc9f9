# The driver of "looped" and "batched". gbsv is gbtrf and then gbtrs; gtsv keeps no factors, so gttrf and gttrs take its
# place where the right-hand sides are too many to copy at once. A member that is not finite, or has an extreme pivot,
# goes to the lanes.
# Uses: lanes.pxi

from libc.stdlib cimport free, malloc

from pyx.banded.band cimport Band, Diagonal, band_of, diagonal, width_of
from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.blas.routines cimport is_tame, routine
from pyx.core.loops cimport offset_of, pieces
from pyx.drivers.drivers cimport copy_band
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport share
from pyx.simd.numbers cimport ITEM_BYTES, all_moderate, everywhere, magnitude, not_a_number
from pyx.simd.transposes cimport load_adjacent
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, VECTOR_BYTES, equal, load, plane, splat, store
from pyx.simd.views cimport View, column_major, element, part, set_element

ctypedef void (*Gtsv)(int* n, int* nrhs, char* dl, char* d, char* du, char* b, int* ldb, int* info) noexcept nogil
ctypedef void (*Gttrf)(int* n, char* dl, char* d, char* du, char* du2, int* pivots, int* info) noexcept nogil
ctypedef void (*Gttrs)(
    const char* trans, int* n, int* nrhs, char* dl, char* d, char* du, char* du2, int* pivots, char* b, int* ldb,
    int* info,
) noexcept nogil
ctypedef void (*Gbtrf)(int* m, int* n, int* kl, int* ku, char* ab, int* ldab, int* pivots, int* info) noexcept nogil
ctypedef void (*Gbtrs)(
    const char* trans, int* n, int* kl, int* ku, int* nrhs, char* ab, int* ldab, int* pivots, char* b, int* ldb,
    int* info,
) noexcept nogil

cdef Gtsv gtsv
cdef Gttrf gttrf
cdef Gttrs gttrs
cdef Gbtrf gbtrf
cdef Gbtrs gbtrs

cdef enum:
    LAPACK_COLUMNS = 16  # at a time
    COPIED_ROWS = 256  # of all diagonals at a time, so that the copy stays in cache

cdef struct Copy:
    # LAPACK's form of one member.
    const Call* call
    Py_ssize_t member
    int n, lower, upper, ld, info
    char* band  # ab, or else dl, d, du and du2, n apart
    int* pivots
    char* rhs  # each thread of a team has its own, `call.team_bytes` apart


def link(dict capsules):
    global gtsv, gttrf, gttrs, gbtrf, gbtrs
    gtsv = <Gtsv>routine(capsules, "gtsv")
    gttrf, gttrs = <Gttrf>routine(capsules, "gttrf"), <Gttrs>routine(capsules, "gttrs")
    gbtrf, gbtrs = <Gbtrf>routine(capsules, "gbtrf"), <Gbtrs>routine(capsules, "gbtrs")


cdef inline bint is_tridiagonal(const Call* call) noexcept nogil:
    return band_of(call).lower == band_of(call).upper == 1


cdef inline bint takes_gtsv(const Call* call) noexcept nogil:
    return is_tridiagonal(call) and 0 < call.layout.columns.count <= LAPACK_COLUMNS


cdef inline Py_ssize_t column_room(const Call* call, Py_ssize_t itemsize) noexcept nogil:
    return pieces(call.layout.m * itemsize, 64) * 64


cdef inline Py_ssize_t band_bytes(const Call* call) noexcept nogil:
    return (width_of(band_of(call)) + band_of(call).lower) * column_room(call, ITEM_BYTES)


cdef void drive_lapack(Call* call) noexcept nogil:
    call.check, call.work = NULL, run_lapack
    call.team_bytes = min(call.layout.columns.count, <Py_ssize_t>LAPACK_COLUMNS) * column_room(call, ITEM_BYTES)
    call.scratch_bytes = band_bytes(call) + column_room(call, sizeof(int)) + call.team_bytes


cdef inline View line(char* data, Py_ssize_t step) noexcept nogil:
    return View(data, step, 0, REAL_BYTES)


cdef bint copy_line(View target, View source, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Return whether it is finite. Whole vectors, where they fit, keep one long system as fast as LAPACK alone."""
    cdef plane values, zeros = splat(0)
    cdef int component
    while target.row == source.row == ITEM_BYTES and first + LANES <= stop:
        for component in range(PLANES):
            values = load(source.data + first * ITEM_BYTES + component * VECTOR_BYTES)
            store(target.data + first * ITEM_BYTES + component * VECTOR_BYTES, values)
            zeros = zeros + (values - values)
        first += LANES
    cdef bint finite = copy_band(part(target, first, 0), part(source, first, 0), stop - first, 1, first - stop, 0)
    return finite and everywhere(equal(zeros, splat(0)))


cdef bint are_tame(View pivots, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t first = 0, i
    while pivots.row == ITEM_BYTES and first + LANES <= count:
        if not all_moderate(magnitude(load_adjacent(part(pivots, first, 0).data, LANES))):
            break
        first += LANES
    for i in range(first, count):
        if not is_tame(element(pivots, i, 0)):
            return False
    return True


cdef View copied_diagonal(const Copy* copy, Py_ssize_t k) noexcept nogil:
    """By the rows of the matrix."""
    if is_tridiagonal(copy.call):
        return line(copy.band + ((k + 1) * copy.n + min(k, 0)) * ITEM_BYTES, ITEM_BYTES)
    return line(copy.band + (copy.lower + copy.upper - k + k * copy.ld) * ITEM_BYTES, <Py_ssize_t>copy.ld * ITEM_BYTES)


cdef bint copy_member(const Copy* copy) noexcept nogil:
    """Return whether it is finite."""
    cdef const Call* call = copy.call
    cdef Py_ssize_t top, k
    cdef Diagonal given
    cdef char* source
    for top from 0 <= top < copy.n by COPIED_ROWS:
        for k in range(-copy.lower, copy.upper + 1):
            given = diagonal(call, k)
            source = call.data[given.array] + offset_of(&call.layout.members, given.array, copy.member) + given.offset
            if not copy_line(
                copied_diagonal(copy, k), line(source, call.layout.rows[given.array]), max(top, given.first),
                min(top + COPIED_ROWS, given.stop),
            ):
                return False
    return True


cdef void move_columns(bint storing, const Copy* copy, char* room, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef const Call* call = copy.call
    cdef int array = call.solution if storing else call.rhs
    cdef char* start = call.data[array] + offset_of(&call.layout.members, array, copy.member)
    cdef Py_ssize_t column, i
    cdef View given, work
    for column in range(count):
        given = line(start + offset_of(&call.layout.columns, array, first + column), call.layout.rows[array])
        work = part(column_major(room, copy.n), 0, column)
        for i in range(copy.n if storing and copy.info else 0):
            set_element(work, i, 0, not_a_number())
        copy_line(given if storing else work, work if storing else given, 0, copy.n)


cdef bint factor_by_lapack(Copy* copy) noexcept nogil:
    """Return whether the factors can be trusted. With gtsv, the solution is then in `copy.rhs`."""
    cdef Py_ssize_t step = <Py_ssize_t>copy.n * ITEM_BYTES
    cdef int nrhs = min(copy.call.layout.columns.count, <Py_ssize_t>LAPACK_COLUMNS)
    cdef char* dl = copy.band
    if not copy_member(copy):
        return False
    if takes_gtsv(copy.call):
        move_columns(False, copy, copy.rhs, 0, nrhs)
    enter_blas()
    if takes_gtsv(copy.call):
        gtsv(&copy.n, &nrhs, dl, dl + step, dl + 2 * step, copy.rhs, &copy.n, &copy.info)
    elif is_tridiagonal(copy.call):
        gttrf(&copy.n, dl, dl + step, dl + 2 * step, dl + 3 * step, copy.pivots, &copy.info)
    else:
        gbtrf(&copy.n, &copy.n, &copy.lower, &copy.upper, copy.band, &copy.ld, copy.pivots, &copy.info)
    leave_blas()
    return are_tame(copied_diagonal(copy, 0), copy.info - 1 if copy.info else copy.n)


cdef void solve_by_lapack(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Copy* copy = <Copy*>context
    cdef const Call* call = copy.call
    cdef Py_ssize_t first = item * call.column_chunk, stop = min(first + call.column_chunk, call.layout.columns.count)
    cdef Py_ssize_t step = <Py_ssize_t>copy.n * ITEM_BYTES
    cdef char* x = copy.rhs + worker * call.team_bytes
    cdef char* dl = copy.band
    cdef int nrhs, info
    while first < stop:
        nrhs = min(stop - first, <Py_ssize_t>LAPACK_COLUMNS)
        if not copy.info:
            move_columns(False, copy, x, first, nrhs)
            enter_blas()
            if is_tridiagonal(call):
                gttrs("N", &copy.n, &nrhs, dl, dl + step, dl + 2 * step, dl + 3 * step, copy.pivots, x, &copy.n, &info)
            else:
                gbtrs("N", &copy.n, &copy.lower, &copy.upper, &nrhs, dl, &copy.ld, copy.pivots, x, &copy.n, &info)
            leave_blas()
        move_columns(True, copy, x, first, nrhs)
        first += nrhs


cdef void redo(Call* call, Py_ssize_t member) noexcept nogil:
    cdef char* room = <char*>malloc(shared_bytes(call) + column_bytes(call) + 64)
    if room == NULL:
        call.out_of_memory = True
        return
    solve_member(call, member, room + (-<size_t>room & 63), NULL)
    free(room)


cdef void run_lapack(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Band* band = band_of(call)
    cdef char* room = call.scratch + worker * call.scratch_bytes
    cdef char* pivots = room + band_bytes(call)
    cdef Copy copy = Copy(
        call, 0, call.layout.m, band.lower, band.upper, width_of(band) + band.lower, 0, room, <int*>pivots,
        pivots + column_room(call, sizeof(int)),
    )
    cdef Py_ssize_t member
    for member in range(item * call.chunk, min((item + 1) * call.chunk, call.layout.members.count)):
        copy.member = member
        if not (copy.n and factor_by_lapack(&copy)):
            redo(call, member)
            continue
        report(call, member, copy.info)
        if takes_gtsv(call):
            move_columns(True, &copy, copy.rhs, 0, call.layout.columns.count)
        else:
            share(call.team, solve_by_lapack, &copy, pieces(call.layout.columns.count, call.column_chunk))
