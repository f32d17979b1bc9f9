# The reciprocal condition number in the 1-norm: exact for small matrices, and estimated beyond.

cdef enum:
    ESTIMATE_ROUNDS = 5


cdef inline plane widen_norm(plane norm, plane column_sum) noexcept nogil:
    """The larger, and NaN if either is."""
    return choose(equal(column_sum, column_sum), larger(column_sum, norm), column_sum)


cdef inline plane reciprocal_condition(plane norm, plane inverse_norm) noexcept nogil:
    """A zero pivot or an overflow leaves infinity or NaN in the inverse. That means 0, unless the matrix had NaN."""
    cdef plane condition = norm * inverse_norm
    cdef plane value = choose(greater(condition, splat(0)), splat(1) / larger(condition, splat(1)), splat(0))
    return choose(equal(norm, norm), value, norm)


cdef plane work_norm(View a, Py_ssize_t n) noexcept nogil:
    cdef plane norm = splat(0), total
    cdef Py_ssize_t i, j
    for j from 0 <= j < n by LANES:
        total = splat(0)
        for i in range(n):
            total = total + modulus(load_vec(part(a, i, j).data, a.imag))
        norm = widen_norm(norm, choose(within(n - j), total, splat(0)))
    total = splat(0)
    for j in range(LANES):
        total = widen_norm(total, spread(norm, j))
    return total


cdef plane normalise_work(View a, Py_ssize_t n) noexcept nogil:
    """Scale to a largest element near 1, so that neither norm overflows needlessly. Return the norm then."""
    cdef plane largest = splat(0), scale
    cdef Py_ssize_t i, j
    for i in range(n):
        for j from 0 <= j < n by LANES:
            largest = larger(magnitude(load_vec(part(a, i, j).data, a.imag)), largest)
    scale = unit_scale(largest_lane(largest))
    for i in range(n):
        for j from 0 <= j < n by LANES:
            store_vec(part(a, i, j).data, a.imag, scaled(load_vec(part(a, i, j).data, a.imag), scale))
    return work_norm(a, n)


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


cdef plane estimate_inverse_norm(const Member* member) noexcept nogil:
    """Hager's ascent to the largest column of the inverse, with Higham's alternating vector as a second opinion."""
    cdef Py_ssize_t n = member.task.n, j, column = -1, previous
    cdef View x = work_array(member.sides, n)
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


cdef real member_rcond(const Member* member, plane norm) noexcept nogil:
    cdef Py_ssize_t n = member.task.n
    cdef View inverse = work_array(member.sides, n)
    if n == 0:
        return 1
    if n > MAX_EXACT_RCOND:
        return lane(reciprocal_condition(norm, estimate_inverse_norm(member)), 0)
    load_identity(inverse, n, 0, n)
    solve_in_place(member, False, False, inverse, n)
    return lane(reciprocal_condition(norm, work_norm(inverse, n)), 0)
