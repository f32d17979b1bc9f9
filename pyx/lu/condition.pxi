# The bodies of `rcond`, the reciprocal condition number in the 1-norm: exact for small matrices, and estimated beyond.
# Uses: factors.pxi, solves.pxi

from pyx.drivers.body cimport Group, Interleaved, Member, lane_ld
from pyx.drivers.drivers cimport copy_matrix, load_groups
from pyx.drivers.readahead cimport Readahead
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport constant, largest_lane, magnitude, make, modulus, pick, scaled, unit_scale, within
from pyx.simd.transposes cimport store_reals
from pyx.simd.vector cimport LANES, choose, equal, greater, lane, larger, loose_real, plane, real, splat, spread, vec
from pyx.simd.views cimport (
    View, element, entry, fill_work, lane_view, load_identity, load_vec, part, set_element, store_vec, work_array,
)

cdef enum:
    MAX_EXACT_RCOND = 32
    ESTIMATE_ROUNDS = 5


cdef inline plane widen_norm(plane norm, plane column_sum) noexcept nogil:
    """The larger, and NaN if either is."""
    return choose(equal(column_sum, column_sum), larger(column_sum, norm), column_sum)


cdef inline plane reciprocal_condition(plane norm, plane inverse_norm) noexcept nogil:
    """A zero pivot or an overflow leaves infinity or NaN in the inverse. That means 0, unless the matrix had NaN."""
    cdef plane condition = norm * inverse_norm
    cdef plane value = choose(greater(condition, splat(0)), splat(1) / larger(condition, splat(1)), splat(0))
    return choose(equal(norm, norm), value, norm)


cdef inline plane norm_of(View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    """Of a matrix in each lane, or of one work array, whose padding is zeros or repeats a column."""
    cdef plane norm = splat(0), total
    cdef Py_ssize_t step = 1 if in_lanes else LANES, i, j
    for j from 0 <= j < n by step:
        total = splat(0)
        for i in range(n):
            total = total + modulus(entry(a, i, j, True))
        norm = widen_norm(norm, total)
    total = norm
    for j in range(0 if in_lanes else LANES):
        total = widen_norm(total, spread(norm, j))
    return total


cdef inline plane normalise(View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    """Scale to a largest element near 1, so that neither norm overflows needlessly. Return the norm then."""
    cdef Py_ssize_t step = 1 if in_lanes else LANES, i, j
    cdef plane largest = splat(0)
    for i in range(n):
        for j from 0 <= j < n by step:
            largest = larger(magnitude(entry(a, i, j, True)), largest)
    cdef plane scale = unit_scale(largest if in_lanes else largest_lane(largest))
    for i in range(n):
        for j from 0 <= j < n by step:
            store_vec(part(a, i, j).data, a.imag, scaled(entry(a, i, j, True), scale))
    return norm_of(a, n, in_lanes)


cdef void factor_normalised(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    """Each norm goes after the pivots."""
    cdef Py_ssize_t n = groups.call.layout.n, index
    load_groups(groups, matrices, ahead)
    for index in range(matrices.groups):
        groups[index].extra[n].re = normalise(lane_view(groups[index].a, lane_ld(n)), n, True)
    factor_loaded(groups, matrices, ahead, NULL, False)


cdef void rcond_group(Group* group) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n
    invert_group(group)
    store_reals(&group.lines[1], reciprocal_condition(group.extra[n].re, norm_of(lane_view(group.x, n), n, True)))


cdef real take_signs(View x, Py_ssize_t n) noexcept nogil:
    """Return the 1-norm of a row, and replace each element by the conjugate of its sign."""
    cdef plane total = splat(0), size
    cdef vec value
    cdef real norm = 0
    cdef Py_ssize_t j
    for j from 0 <= j < n by LANES:
        value = load_vec(part(x, 0, j).data, x.imag)
        size = choose(within(n - j), modulus(value), splat(0))
        total = total + size
        value = pick(greater(size, splat(0)), make(value.re / size, -value.im / size), constant(1))
        store_vec(part(x, 0, j).data, x.imag, value)
    for j in range(LANES):
        norm += lane(total, j)
    return norm


cdef Py_ssize_t largest_element(View x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, best = 0
    cdef real size, largest = 0
    for j in range(n):
        size = lane(modulus(element(x, 0, j)), 0)
        if size > largest:
            best, largest = j, size
    return best


cdef plane estimate_inverse_norm(const Member* member, View x) noexcept nogil:
    """Hager's ascent to the largest column of the inverse, with Higham's alternating vector as a second opinion."""
    cdef Py_ssize_t n = member.call.layout.n, j, column = -1, previous
    cdef real estimate = 0, norm
    cdef int attempt
    fill_work(x, 1, n, constant(1.0 / n))
    for attempt in range(ESTIMATE_ROUNDS):
        solve_in_place(member, True, False, x, 1)
        norm = take_signs(x, n)
        if norm <= estimate:
            break
        estimate = norm
        solve_in_place(member, True, True, x, 1)
        previous, column = column, largest_element(x, n)
        if column == previous or estimate != estimate:
            break
        fill_work(x, 1, n, constant(0))
        set_element(x, 0, column, constant(1))
    for j in range(n):
        set_element(x, 0, j, constant((1 - 2 * (j % 2)) * (1 + <double>j / (n - 1)) / (1.5 * n)))
    solve_in_place(member, True, False, x, 1)
    return widen_norm(splat(estimate), splat(take_signs(x, n)))


cdef Py_ssize_t rcond_bytes(const Call* call) noexcept nogil:
    """For the inverse, or for a vector that streams and its partial sums."""
    cdef Py_ssize_t n = call.layout.n
    return factoring_bytes(call) + (n if n <= MAX_EXACT_RCOND else 2) * work_array(NULL, n).row


cdef void rcond_member(Member* member) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n
    cdef View x = work_array(<char*>room_of(member).vecs, n)
    cdef plane norm = splat(1), inverse_norm = splat(1)
    if n:
        copy_matrix(False, member.factors, member.work, n, n, False, member.call.team)
        member.factors, norm = member.work, normalise(member.work, n, False)
    if not factor_member(member, False):
        return
    if n > MAX_EXACT_RCOND:
        inverse_norm = estimate_inverse_norm(member, x)
    elif n:
        load_identity(x, n, 0, n)
        solve_in_place(member, False, False, x, n)
        inverse_norm = norm_of(x, n, False)
    (<loose_real*>member.data[1])[0] = lane(reciprocal_condition(norm, inverse_norm), 0)
