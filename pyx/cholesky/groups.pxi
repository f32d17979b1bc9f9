# The bodies for a member in each lane.

from libc.string cimport memset

from pyx.cholesky.lanes cimport clear_upper, factor_column, first_failure, multiply_inverses
from pyx.core.loops cimport Layout
from pyx.drivers.body cimport Group, Interleaved, lane_ld
from pyx.drivers.drivers cimport load_groups, solve_group, store_lanes
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.simd.blocks cimport transfer_in_line
from pyx.simd.lanes cimport DOTS, UNROLLED_SIZE, any_failed, conjugate_all, fill_identity, fill_nan
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.transposes cimport Lines
from pyx.simd.vector cimport PLANES, QUAD, rarely, vec
from pyx.simd.views cimport vec_rows
from pyx.triangular.kernels cimport Triangle, check_group, substitute_group, substitute_in_lanes


cdef void factor_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t n = groups.call.layout.n, ld = lane_ld(n), k
    load_triangles(groups, matrices, ahead)
    for k in range(n):
        if ahead != NULL:
            read_ahead(ahead)
        factor_column(matrices, ld, n, k)
    for k in range(matrices.groups):
        groups[k].info = first_failure(groups[k].a, ld, n)


cdef inline void move_triangle(bint storing, Group* group, int array) noexcept nogil:
    """Each row or column as far as the diagonal, or a little further where it is shorter than a transpose."""
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t n = layout.n, ld = lane_ld(n), row = layout.rows[array], col = layout.cols[array], i, length, top
    cdef const Lines* lines = &group.lines[array]
    for i in range(n):
        length = max(i + 1, <Py_ssize_t>(QUAD // PLANES))
        top = n - length
        if row == ITEM_BYTES:
            transfer_in_line(
                storing, lines, top * row + (n - 1 - i) * col, row, length, vec_rows(group.a + top * ld + n - 1 - i, ld)
            )
        else:
            transfer_in_line(storing, lines, i * row, col, length, vec_rows(group.a + i * ld, 1))


cdef void load_triangles(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t index
    if groups.call.layout.n <= UNROLLED_SIZE or groups.call.streaming:
        load_groups(groups, matrices, ahead)
        return
    for index in range(matrices.groups):
        move_triangle(False, groups + index, 0)


cdef void store_square(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n, ld = lane_ld(n)
    if rarely(any_failed(group.info)):
        fill_nan(group.a, n * ld, group.info)
    store_lanes(group, 1, 0, n, n, group.a, ld)


cdef void potrf_group(Group* group) noexcept nogil:
    """The zeros of a dense result need no transposes."""
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t n = layout.n, ld = lane_ld(n)
    if n <= UNROLLED_SIZE or not (layout.by_rows | layout.by_columns) >> 1 & 1 or rarely(any_failed(group.info)):
        clear_upper(group.a, ld, n)
        store_square(group)
        return
    clear_upper(group.a, ld, QUAD)
    clear_upper(group.a + (n - QUAD) * (ld + 1), ld, QUAD)
    memset(group.lines[1].base, 0, group.lines[1].count * layout.sizes[1])
    move_triangle(True, group, 1)


cdef void solve_in_lanes(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil:
    """L^H x = y is L^T conj(x) = conj(y)."""
    cdef Py_ssize_t count = COMPLEX * group.call.layout.n * nrhs
    substitute_group(group, Triangle(False, False, False), True, x, nrhs)
    conjugate_all(x, count)
    substitute_group(group, Triangle(True, False, True), True, x, nrhs)
    conjugate_all(x, count)
    if group.call.streaming:
        check_group(group, x, nrhs)


cdef void posv_group(Group* group) noexcept nogil:
    solve_group(group, solve_in_lanes)


cdef void potrs_group(Group* group) noexcept nogil:
    if not group.call.streaming:
        check_group(group, NULL, 0)
    solve_group(group, solve_in_lanes)


cdef void poinv_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n, ld = lane_ld(n), j
    fill_identity(group.x, n, 0, n)
    for j from 0 <= j < n by DOTS:  # the zeros above the diagonal stay zeros
        substitute_in_lanes(
            group.a + j * (ld + 1), ld, n - j, Triangle(False, False, False), group.x + j * (n + 1), n,
            min(n - j, <Py_ssize_t>DOTS),
        )
    multiply_inverses(group.a, ld, n, group.x, group.extra, group.call.flags.conjugate)
    store_square(group)


cdef void potri_group(Group* group) noexcept nogil:
    check_group(group, NULL, 0)
    poinv_group(group)
