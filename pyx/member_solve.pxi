# Solves with the factors or the triangle of one member, some right-hand sides at a time.

cdef void solve_in_place(const Member* member, bint streaming, bint transpose, View x, Py_ssize_t sides) noexcept nogil:
    """The right-hand sides are the rows of x when streaming, and else its columns."""
    cdef const Task* task = member.task
    cdef View factors = transposed(member.factors) if transpose else member.factors
    cdef void (*substitute)(View, Py_ssize_t, bint, bint, View, Py_ssize_t, Crew*) noexcept nogil
    cdef Crew* crew = member.call.crew
    if crew != NULL and (crew.threads == 1 or side_count(task) > task.column_chunk or task.n < LEAST_SHARED_SOLVE):
        crew = NULL  # there is nobody to share with, or the threads have right-hand sides of their own
    substitute = solve_streaming if streaming else solve_tiles
    if task.source == TRIANGLE:
        substitute(factors, task.n, task.upper, task.unitriangular, x, sides, crew)
        return
    if not transpose:
        permute(member, streaming, False, x, sides)
    substitute(factors, task.n, False, not transpose, x, sides, crew)
    substitute(factors, task.n, True, transpose, x, sides, crew)
    if transpose:
        permute(member, streaming, True, x, sides)


cdef inline void permute(const Member* member, bint streaming, bint backwards, View x, Py_ssize_t sides) noexcept nogil:
    if streaming:
        swap_elements(x, sides, member.pivots, member.task.n, backwards)
    else:
        swap_rows(x, sides, member.pivots, 0, member.task.n, backwards)


cdef void fill_work(View x, Py_ssize_t rows, Py_ssize_t width, vec value) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j from 0 <= j < width by LANES:
            store_vec(part(x, i, j).data, x.imag, value)


cdef void conjugate_work(View x, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j from 0 <= j < width by LANES:
            store_vec(part(x, i, j).data, x.imag, conjugate(load_vec(part(x, i, j).data, x.imag)))


cdef void load_identity(View x, Py_ssize_t n, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    fill_work(x, n, width, constant(0))
    for j in range(width):
        set_element(x, first + j, j, constant(1))


cdef void move_sides(
    bint storing, const Member* member, bint streaming, View x, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Load columns of B, or store those of X."""
    cdef const Task* task = member.task
    cdef int slot = RESULT if storing else SIDES
    cdef Py_ssize_t row = task.rows[slot], whole = task.n // LANES, column, offset
    cdef View across = View(NULL, VECTOR_BYTES, REAL_BYTES, x.imag)  # the vecs of one row of x
    cdef Lines lines, ragged
    if not streaming:
        for column from first <= column < stop by LANES:
            aim(&lines, member.data[slot], &task.columns, slot, column, stop)
            transfer(storing, &lines, 0, row, task.n, part(x, 0, column - first))
        return
    aim_evenly(&lines, member.data[slot], row, LANES)
    aim_evenly(&ragged, member.data[slot], row, task.n - whole * LANES or LANES)
    for column in range(first, stop):
        offset, across.data = offset_of(&task.columns, slot, column), part(x, column - first, 0).data
        transfer(storing, &lines, offset, LANES * row, whole, across)
        transfer(storing, &ragged, offset + whole * LANES * row, 0, task.n % LANES > 0, part(across, whole, 0))


cdef inline bint streams_sides(const Task* task) noexcept nogil:
    return task.kernel == STREAM and task.product == SOLUTION


cdef bint is_finite(View x, Py_ssize_t width) noexcept nogil:
    cdef plane total = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < width by LANES:
        total = total + choose(within(width - j), magnitude(load_vec(x.data + j * REAL_BYTES, x.imag)), splat(0))
    return everywhere(greater(splat(INFINITY), total))


cdef void solve_sides(Member* member, char* room, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """conj(A) X = B is A conj(X) = conj(B)."""
    cdef const Task* task = member.task
    cdef Py_ssize_t sides = stop - first
    cdef bint streaming = streams_sides(task)
    cdef Py_ssize_t rows = sides if streaming else task.n, width = task.n if streaming else sides
    cdef View x = work_array(room, width)
    if not member.info:
        if task.product == INVERSE:
            load_identity(x, task.n, first, sides)
        else:
            move_sides(False, member, streaming, x, first, stop)
        if task.conjugate:
            conjugate_work(x, rows, width)
        solve_in_place(member, streaming, task.transpose, x, sides)
        if task.conjugate:
            conjugate_work(x, rows, width)
        # A division by zero leaves something that is not finite, so a given diagonal is rarely read twice.
        if streaming and task.reports_zeros and not is_finite(x, task.n):
            member.info = first_zero(member.factors, task.n)
    if member.info:
        fill_work(x, rows, width, not_a_number())
    move_sides(True, member, streaming, x, first, stop)


cdef void solve_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Member* member = <Member*>context
    cdef const Task* task = member.task
    cdef char* room = member.sides + worker * task.crew_bytes
    cdef Py_ssize_t first = item * task.column_chunk, stop = min(first + task.column_chunk, side_count(task)), end
    while first < stop:
        if member.by_library and not member.info:
            end = min(first + LIBRARY_COLUMNS, stop)
            solve_by_library(member, room, first, end)
        else:
            end = min(first + SIDE_COLUMNS, stop)
            solve_sides(member, room, first, end)
        first = end


cdef void store_solution(Member* member) noexcept nogil:
    share(member.call.crew, solve_share, member, pieces(side_count(member.task), member.task.column_chunk))
