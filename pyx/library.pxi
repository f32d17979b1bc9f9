# Hands one member to LAPACK and BLAS, as a column-major copy. They go wrong on NaN, infinity and pivots at the ends of
# the range, and report nothing, so a member with any of those is left to the tiles.

cdef enum:
    LIBRARY_COLUMNS = 256  # right-hand sides at a time
    LIBRARY_BAND = 64  # rows that are copied at a time, so that a transposing copy stays in cache


cdef inline View column_major(char* data, Py_ssize_t m) noexcept nogil:
    return View(data, ITEM_BYTES, m * ITEM_BYTES, REAL_BYTES)


cdef inline bint copy_column(
    View target, View source, Py_ssize_t first, Py_ssize_t stop, real imag_sign
) noexcept nogil:
    """Return whether all is finite."""
    cdef Py_ssize_t i
    cdef real value
    cdef int component
    cdef bint finite = True
    for i in range(first, stop):
        for component in range(PLANES):
            value = (<loose_real*>(source.data + i * source.row + component * source.imag))[0]
            if component:
                value *= imag_sign
            (<loose_real*>(target.data + i * target.row + component * target.imag))[0] = value
            finite &= value - value == 0
    return finite


cdef bint copy_elements(View target, View source, Py_ssize_t m, Py_ssize_t n, const Task* triangle) noexcept nogil:
    """Copy all, or only what a triangular solve reads. Return whether that is finite."""
    cdef Py_ssize_t band, j, first, stop, height = m if source.row == target.row else LIBRARY_BAND
    cdef bint finite = True
    for band from 0 <= band < m by height:
        for j in range(n):
            first, stop = band, min(band + height, m)
            if triangle != NULL and triangle.upper:
                stop = min(stop, j + 1 - triangle.unitriangular)
            elif triangle != NULL:
                first = max(first, j + triangle.unitriangular)
            finite &= copy_column(part(target, 0, j), part(source, 0, j), first, stop, 1)
    return finite


cdef bint is_zero_below(View a, Py_ssize_t m, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k, m):
        if not lanes_of(is_zero(element(a, i, k))):
            return False
    return True


cdef bint diagonal_is_tame(View a, Py_ssize_t m, Py_ssize_t k, bint factored) noexcept nogil:
    """Whether each element and its reciprocal are normal numbers, with room to spare, or the column had no pivot."""
    cdef real least = lane(power_bits(4), 0), size
    cdef Py_ssize_t i
    for i in range(k):
        size = lane(magnitude(element(a, i, i)), 0)
        if not (least < size < 1 / least or factored and is_zero_below(a, m, i)):
            return False
    return True


cdef bint prepare_by_library(Member* member, View a) noexcept nogil:
    """Copy the matrix, and factor it if it needs that. Return whether the library can be trusted with it."""
    cdef const Task* task = member.task
    cdef Py_ssize_t k = min(task.m, task.n), i
    cdef View copy = column_major(member.library_work, task.m)
    if not copy_elements(copy, a, task.m, task.n, task if task.source == TRIANGLE else NULL):
        return False
    if task.source == MATRIX:
        task.library.factor(task.m, task.n, copy.data, member.library_pivots, task.pivot)
        for i in range(k):
            member.pivots[i] = member.library_pivots[i] - 1
    elif task.source == GIVEN_FACTORS:
        for i in range(k):
            member.library_pivots[i] = member.pivots[i] + 1
    if not (task.unitriangular or diagonal_is_tame(copy, task.m, k, task.source == MATRIX and task.pivot)):
        return False
    member.factors = copy
    return True


cdef void move_library_sides(
    bint storing, const Member* member, View x, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef const Task* task = member.task
    cdef int slot = RESULT if storing else SIDES
    cdef Py_ssize_t column
    cdef real imag_sign = -1 if task.conjugate else 1
    cdef View array = slot_view(member, slot)
    for column in range(first, stop):
        array.data = member.data[slot] + offset_of(&task.columns, slot, column)
        if storing:
            copy_column(array, part(x, 0, column - first), 0, task.n, imag_sign)
        else:
            copy_column(part(x, 0, column - first), array, 0, task.n, imag_sign)


cdef void solve_by_library(const Member* member, char* room, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef const Task* task = member.task
    cdef View x = column_major(room, task.n)
    cdef Py_ssize_t column
    if task.product == INVERSE:
        memset(room, 0, (stop - first) * x.col)
        for column in range(first, stop):
            set_element(x, column, column - first, constant(1))
    else:
        move_library_sides(False, member, x, first, stop)
    if task.source == TRIANGLE:
        task.library.solve_triangle(task.n, stop - first, member.library_work, room, task.upper, task.unitriangular)
    else:
        task.library.solve(task.n, stop - first, member.library_work, member.library_pivots, room, task.transpose)
    move_library_sides(True, member, x, first, stop)
