# The bodies for a member in each lane.

from pyx.cholesky.lanes cimport clear_upper, factor_column, first_failure, multiply_inverses
from pyx.core.loops cimport Layout
from pyx.drivers.body cimport SHORT_LINE, Group, Interleaved, lane_ld
from pyx.drivers.drivers cimport load_groups, solve_group, store_lanes
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.simd.blocks cimport load_run
from pyx.simd.lanes cimport DOTS, any_failed, conjugate_all, fill_identity, fill_nan
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.vector cimport QUAD, rarely, vec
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


cdef void load_triangles(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    """Rows that are long enough are read only as far as the diagonal."""
    cdef const Layout* layout = &groups.call.layout
    cdef Py_ssize_t n = layout.n, ld = lane_ld(n), row = layout.rows[0], col = layout.cols[0], index, i, length
    if n <= SHORT_LINE or groups.call.streaming:
        load_groups(groups, matrices, ahead)
        return
    for index in range(matrices.groups):
        for i in range(n):
            length = max(i + 1, <Py_ssize_t>QUAD)
            if row == ITEM_BYTES:
                load_run(
                    groups[index].lines, (n - length) * row + (n - 1 - i) * col, row, length,
                    vec_rows(groups[index].a + (n - length) * ld + n - 1 - i, ld),
                )
            else:
                load_run(groups[index].lines, i * row, col, length, vec_rows(groups[index].a + i * ld, 1))


cdef void store_square(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n, ld = lane_ld(n)
    if rarely(any_failed(group.info)):
        fill_nan(group.a, n * ld, group.info)
    store_lanes(group, 1, 0, n, n, group.a, ld)


cdef void potrf_group(Group* group) noexcept nogil:
    clear_upper(group.a, lane_ld(group.call.layout.n), group.call.layout.n)
    store_square(group)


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
