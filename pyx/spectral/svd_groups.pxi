# The SVD's body for a member in each lane. A wide matrix is taken as the transpose of a tall one.

from pyx.drivers.body cimport MOST_GROUPS, Group, Interleaved, lane_ld
from pyx.drivers.drivers cimport load_groups, store_lanes
from pyx.drivers.readahead cimport Readahead
from pyx.qr.scaling cimport scale_lanes
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport Vectors, any_failed, fill_nan, vectors
from pyx.simd.numbers cimport constant
from pyx.simd.vector cimport choose, equal, plane, rarely, splat, vec
from pyx.spectral.bidiagonal cimport Bidiagonal
from pyx.spectral.svd_lanes cimport (
    Reduction, Reflectors, apply_reflectors, decompose, eliminate, entry_of, prepare, singular_vectors, svd_vecs,
)
from pyx.spectral.svd_results cimport U, VH, has_vectors, values_place, vector_count
from pyx.spectral.values cimport store_values

cdef enum:
    THIN = 2  # from this ratio of its sizes, a matrix is first reduced to the triangle of its QR


cdef inline Py_ssize_t room_vecs(Py_ssize_t k) noexcept nogil:
    """For each group."""
    return svd_vecs(k) + k * lane_ld(k)


cdef Py_ssize_t lane_bytes(const Call* call) noexcept nogil:
    cdef Py_ssize_t k = min(call.layout.m, call.layout.n), length = max(call.layout.m, call.layout.n)
    return (MOST_GROUPS * room_vecs(k) + (length | 1) * (vector_count(call, length) | 1)) * sizeof(vec)


cdef inline Vectors triangle_of(const Reflectors* thin, vec* room, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t ld = lane_ld(k), i, j
    for i in range(k):
        eliminate(thin, i, k)
        for j in range(k):
            room[i * ld + j] = entry_of(thin.columns, i, j)[0] if j >= i else constant(0)
    return vectors(room, 1, ld)


cdef inline void svd_groups_of(
    Group* groups, Py_ssize_t count, Py_ssize_t m, Py_ssize_t n
) noexcept nogil:
    cdef const Call* call = groups.call
    cdef Py_ssize_t k = min(m, n), length = max(m, n), ld = lane_ld(n), g, side, size, width
    cdef bint is_thin = length >= THIN * k, is_rows
    cdef Py_ssize_t reduced = k if is_thin else length
    cdef Reflectors[MOST_GROUPS] thin
    cdef Reduction[MOST_GROUPS] reductions
    cdef Bidiagonal[MOST_GROUPS] b
    cdef plane[MOST_GROUPS] undo
    cdef Vectors a
    cdef vec* room
    cdef vec* x = groups.x + MOST_GROUPS * room_vecs(k)
    cdef plane failed = splat(0)
    for g in range(count):
        undo[g], room = scale_lanes(groups[g].a, ld, m, n, 0), groups.x + g * room_vecs(k)
        a = vectors(groups[g].a, 1, ld) if m >= n else vectors(groups[g].a, ld, 1)
        if is_thin:
            thin[g] = Reflectors(a, groups[g].extra, length, k)
            a = triangle_of(thin + g, room + svd_vecs(k), k)
        prepare(reductions + g, b + g, room, a, reduced, k, has_vectors(call))
    if k:
        decompose(reductions, b, count, reduced, k)
    for g in range(count):
        for size in range(k):
            b[g].d[size] = b[g].d[size] * undo[g]
        if k:
            failed = choose(equal(b[g].d[0], b[g].d[0]), splat(0), splat(1))
            store_values(&groups[g].lines[values_place(call)], call.layout.rows[values_place(call)], k, b[g].d)
        for side in range(2 * has_vectors(call)):
            size, is_rows = k if side else length, side != (m < n)
            width = vector_count(call, size)
            ld = lane_ld(size if is_rows else width)
            a = vectors(x, ld, 1) if is_rows else vectors(x, 1, ld)
            singular_vectors(reductions + g, b + g, side, a, size, width)
            if is_thin and not side:
                apply_reflectors(thin + g, a, width)
            if is_rows:
                size, width = width, size
            if rarely(any_failed(failed)):
                fill_nan(x, size * ld, failed)
            if size * width:
                store_lanes(groups + g, VH if is_rows else U, 0, size, width, x, ld)


cdef void svd_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t m = groups.call.layout.m, n = groups.call.layout.n
    if m * n:
        load_groups(groups, matrices, NULL)
    if m == n == 2:
        svd_groups_of(groups, matrices.groups, 2, 2)
    elif m == n == 3:
        svd_groups_of(groups, matrices.groups, 3, 3)
    else:
        svd_groups_of(groups, matrices.groups, m, n)
