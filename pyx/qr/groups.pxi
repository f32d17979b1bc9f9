# The bodies for a member in each lane. After a group's taus comes the factor that undoes its scaling.
# Uses: modes.pxi

from pyx.drivers.body cimport Group, Interleaved, lane_ld
from pyx.drivers.drivers cimport load_groups, load_lanes, store_lanes
from pyx.drivers.readahead cimport Readahead
from pyx.qr.lanes cimport factor_lanes, form_q
from pyx.simd.numbers cimport constant, everywhere, scaled
from pyx.simd.vector cimport equal, plane, rarely, splat, vec


cdef void factor_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t n = groups.call.layout.n
    load_groups(groups, matrices, ahead)
    factor_lanes(matrices, lane_ld(n), groups.call.layout.m, n, REACH, ahead)


cdef void store_r(Group* group, Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n, ld = lane_ld(n), i, j
    cdef plane undo = group.extra[min(group.call.layout.m, n)].re
    cdef vec zero = scaled(constant(0), undo)
    cdef vec* r = group.x
    cdef const vec* a = group.a
    for i in range(rows):
        for j in range(n):
            r[i * n + j] = zero if j < i else scaled(a[i * ld + j], undo)
    store_lanes(group, group.call.roles.count - 1, 0, rows, n, r, n)


cdef inline bint has_taus(const Group* group) noexcept nogil:
    """As an operand, which puts Q one place further on."""
    return group.call.roles.ranks[1] == 1


cdef void store_q(Group* group, vec* q, Py_ssize_t ld, Py_ssize_t columns) noexcept nogil:
    """It starts as the reflectors."""
    cdef Py_ssize_t m = group.call.layout.m, steps = min(m, group.call.layout.n), k
    cdef plane undo = group.extra[steps].re
    form_q(q, ld, m, columns, steps, group.extra)
    if rarely(not everywhere(equal(undo, undo))):
        for k in range(m * ld):
            q[k] = scaled(q[k], undo - undo + splat(1))
    store_lanes(group, Q_ARRAY + has_taus(group), 0, m, columns, q, ld)


cdef void r_group(Group* group) noexcept nogil:
    store_r(group, min(group.call.layout.m, group.call.layout.n))


cdef void orgqr_group(Group* group) noexcept nogil:
    store_q(group, group.a, lane_ld(group.call.layout.n), min(group.call.layout.m, group.call.layout.n))


cdef void reduced_group(Group* group) noexcept nogil:
    r_group(group)
    orgqr_group(group)


cdef void store_complete_q(Group* group) noexcept nogil:
    cdef Py_ssize_t m = group.call.layout.m, n = group.call.layout.n, ld = lane_ld(m), i, j
    for i in range(m):
        for j in range(m):
            group.x[i * ld + j] = group.a[i * lane_ld(n) + j] if j < n else constant(i == j)
    store_q(group, group.x, ld, m)


cdef void complete_group(Group* group) noexcept nogil:
    store_r(group, group.call.layout.m)
    store_complete_q(group)


cdef void geqrf_group(Group* group) noexcept nogil:
    """R with the reflectors below it, and the taus."""
    cdef Py_ssize_t m = group.call.layout.m, n = group.call.layout.n, ld = lane_ld(n), steps = min(m, n), i, j
    for i in range(steps):
        for j in range(i, n):
            group.a[i * ld + j] = scaled(group.a[i * ld + j], group.extra[steps].re)
    store_lanes(group, 1, 0, m, n, group.a, ld)
    store_lanes(group, 2, 0, steps, 1, group.extra, 1)


cdef void load_reflectors(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t steps = min(groups.call.layout.m, groups.call.layout.n), index
    load_groups(groups, matrices, ahead)
    for index in range(matrices.groups):
        load_lanes(groups + index, 1, 0, steps, 1, groups[index].extra, 1)
        groups[index].extra[steps] = constant(1)
