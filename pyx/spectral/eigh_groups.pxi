# The body for a member in each lane. It leaves the eigenvalues in a group's `extra`, as planes.
# Uses: eigh_iteration.pxi, eigh_jacobi.pxi, eigh_reduction.pxi

from pyx.drivers.body cimport MOST_GROUPS, Group, Interleaved, lane_ld
from pyx.drivers.dense cimport dense_member, dense_room, move_square, shuffle_members
from pyx.drivers.drivers cimport load_groups, store_lanes
from pyx.drivers.readahead cimport Readahead
from pyx.qr.scaling cimport scale_lanes
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport constant, make
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, VECTOR_BYTES, choose, greater, lane_numbers, mask, multiply_add,
    plane, real, splat, store, store_ints, vec,
)
from pyx.spectral.rotations cimport Rotation
from pyx.spectral.values cimport store_values

cdef enum:
    VALUES = 1
    VECTORS = 2


cdef inline bint has_vectors(const Call* call) noexcept nogil:
    return call.roles.count > VECTORS


cdef inline plane scale_triangle(vec* a, Py_ssize_t ld, Py_ssize_t n) noexcept nogil:
    """Return what undoes it, or NaN."""
    cdef Py_ssize_t i, j
    for i in range(n):
        a[i * ld + i] = make(a[i * ld + i].re, splat(0))
        for j in range(i + 1, n):
            a[i * ld + j] = constant(0)
    return scale_lanes(a, ld, n, n, 0)


cdef inline void settle_values(plane* values, Py_ssize_t n, plane undo) noexcept nogil:
    """Adding 0 drops the signs of zeros, which depend on how long the other lanes took."""
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = multiply_add(values[i], undo, splat(0))


cdef inline void settle_vectors(
    vec* target, const vec* source, Py_ssize_t count, plane undo, bint conjugate
) noexcept nogil:
    """Likewise."""
    cdef plane zero = splat(0), one = undo - undo + splat(1), sign = -one if conjugate else one
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = make(multiply_add(source[i].re, one, zero), multiply_add(source[i].im, sign, zero))


cdef inline void solve_small_of(Interleaved matrices, vec* vectors, int n, bint conjugate) noexcept nogil:
    cdef plane[MOST_GROUPS] undo
    cdef plane* values
    cdef vec* a
    cdef Py_ssize_t group
    cdef int i
    for group in range(matrices.groups):
        undo[group] = scale_triangle(matrices.a + group * matrices.spacing, n, n)
    jacobi(matrices, vectors, n)
    for group in range(matrices.groups):
        a, values = matrices.a + group * matrices.spacing, <plane*>(matrices.extra + group * matrices.spacing)
        for i in range(n):
            values[i] = a[i * n + i].re
        sort_small(values, vectors + group * n * n if vectors else NULL, n)
        settle_values(values, n, undo[group])
        if vectors:
            settle_vectors(a, vectors + group * n * n, n * n, undo[group], conjugate)


cdef void solve_small(const Call* call, Interleaved matrices, vec* room) noexcept nogil:
    if call.layout.n == 2:
        solve_small_of(matrices, room if has_vectors(call) else NULL, 2, call.flags.conjugate)
    else:
        solve_small_of(matrices, room if has_vectors(call) else NULL, 3, call.flags.conjugate)


cdef void solve_larger(const Call* call, Interleaved matrices, vec* room) noexcept nogil:
    """The eigenvalues are still scaled and unsorted, and are followed by what undoes the scaling."""
    cdef Py_ssize_t n = call.layout.n, ld = lane_ld(n), group, k
    cdef Tridiagonal[MOST_GROUPS] each
    cdef Tridiagonal* t
    cdef vec* a
    for group in range(matrices.groups):
        t = each + group
        t.diagonal, t.last = <plane*>(matrices.extra + group * matrices.spacing), n - 1
        t.beside = <plane*>(room + (2 + 3 * group) * n) + 1
        t.sweep = <Rotation*>(t.beside + n - 1) + 1
        (t.sweep - 1)[0] = Rotation(splat(1), splat(0))
        t.diagonal[n] = scale_triangle(matrices.a + group * matrices.spacing, ld, n)
    for k in range(n - 1):
        for group in range(matrices.groups):
            find_reflector(matrices.a + group * matrices.spacing, ld, n, k)
        for group in range(matrices.groups if k < n - 2 else 0):
            reflect_both_sides(matrices.a + group * matrices.spacing, ld, n, k, room)
    for group in range(matrices.groups):
        t, a = each + group, matrices.a + group * matrices.spacing
        for k in range(n):
            t.diagonal[k], t.beside[k - 1] = a[k * (ld + 1)].re, a[k * (ld + 1) - 1].re if k else splat(0)
        if has_vectors(call):
            form_basis(a, ld, n)
    iterate(each, matrices, n, ld, has_vectors(call))


cdef inline Py_ssize_t room_bytes(const Call* call) noexcept nogil:
    """For `solve_larger`, and later for the sorted vectors and their order."""
    cdef Py_ssize_t n = call.layout.n
    return n * max(2 + 3 * <Py_ssize_t>MOST_GROUPS, has_vectors(call) * n + 1) * sizeof(vec)


cdef inline bint is_small(const Call* call) noexcept nogil:
    return 2 <= call.layout.n <= JACOBI_SIZE


cdef inline void sort_values(plane* values, plane* origins, Py_ssize_t n) noexcept nogil:
    """By a network of neighbours. `origins` gets the place that each value came from."""
    cdef Py_ssize_t turn, j
    cdef mask swaps
    cdef plane* pair
    for j in range(n):
        origins[j] = splat(j)
    for turn in range(n):
        for j from turn & 1 <= j < n - 1 by 2:
            swaps, pair = greater(values[j], values[j + 1]), values + j
            pair[0], pair[1] = choose(swaps, pair[1], pair[0]), choose(swaps, pair[0], pair[1])
            pair = origins + j
            pair[0], pair[1] = choose(swaps, pair[1], pair[0]), choose(swaps, pair[0], pair[1])


cdef inline void gather_columns(vec* target, const vec* a, Py_ssize_t ld, Py_ssize_t n, plane* origins) noexcept nogil:
    """Each lane has its own order, so they move a number at a time. The target's rows have no gaps."""
    cdef int[LANES] sources
    cdef const real* row
    cdef real* to
    cdef Py_ssize_t i, j
    cdef int member, part
    for j in range(n):
        store_ints(sources, multiply_add(origins[j], splat(PLANES * LANES), lane_numbers()))
        for i in range(n):
            row, to = <real*>(a + i * ld), <real*>(target + i * n + j)
            for part in range(PLANES):
                for member in range(LANES):
                    to[part * LANES + member] = row[part * LANES + sources[member]]


cdef void store_group(Group* group) noexcept nogil:
    cdef const Call* call = group.call
    cdef Py_ssize_t n = call.layout.n
    cdef plane* values = <plane*>group.extra
    cdef vec* vectors = group.a
    if not is_small(call):
        sort_values(values, <plane*>group.x, n)
        settle_values(values, n, values[n])
        if has_vectors(call):
            vectors = group.x + n
            gather_columns(vectors, group.a, lane_ld(n), n, <plane*>group.x)
            settle_vectors(vectors, vectors, n * n, values[n], call.flags.conjugate)
    store_values(&group.lines[VALUES], call.layout.rows[VALUES], n, values)
    if has_vectors(call):
        store_lanes(group, VECTORS, 0, n, n, vectors, n)


cdef void solve_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t index
    load_groups(groups, matrices, ahead)
    if is_small(groups.call):
        solve_small(groups.call, matrices, groups.spare)
    else:
        solve_larger(groups.call, matrices, groups.x)
    for index in range(matrices.groups):
        store_group(groups + index)


cdef inline Py_ssize_t solve_dense_of(
    Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop, int n
) noexcept nogil:
    cdef Interleaved matrices = dense_room(scratch, n)
    cdef plane[JACOBI_SIZE] values
    cdef int group, i
    while first + MOST_GROUPS * LANES <= stop:
        for group in range(MOST_GROUPS):
            move_square(False, call, 0, first + group * LANES, n, matrices.a + group * matrices.spacing)
        solve_small(call, matrices, scratch)
        for group in range(MOST_GROUPS):
            for i in range(n):
                values[i] = (<plane*>(matrices.extra + group * matrices.spacing))[i]
            shuffle_members(True, values, n)
            for i in range(n):
                store(dense_member(call, VALUES, first, n * REAL_BYTES) + i * VECTOR_BYTES, values[i])
            if has_vectors(call):
                move_square(True, call, VECTORS, first, n, matrices.a + group * matrices.spacing)
            first += LANES
    return first


cdef Py_ssize_t solve_dense(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    if call.layout.n == 2:
        return solve_dense_of(call, scratch, first, stop, 2)
    return solve_dense_of(call, scratch, first, stop, 3) if call.layout.n == 3 else first
