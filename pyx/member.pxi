# One matrix at a time, of any size: what its kernels share, and how a matrix moves to and from a work array.

cdef enum:
    COPY_ROWS = 16
    SHARED_ROWS = 64  # that one thread of a crew copies at a time
    LEAST_SHARED_SOLVE = 384  # the size from which threads divide the rows of one substitution
    SIDE_COLUMNS = 96  # right-hand sides at a time

cdef struct Member:
    Call* call
    const Task* task
    char* data[SLOTS]
    View work  # the copy that the tiles factor
    char* library_work  # the copy that LAPACK gets
    vec* panel  # afterwards, room to review the factors
    int* pivots  # 0-based
    int* library_pivots  # 1-based
    char* sides  # room for some right-hand sides; each thread of a crew has its own, `task.crew_bytes` apart
    View factors  # wherever they are
    bint by_library
    int info
    Readahead ahead


cdef inline View slot_view(const Member* member, int slot) noexcept nogil:
    return View(member.data[slot], member.task.rows[slot], member.task.cols[slot], REAL_BYTES)


cdef inline char* claim(char** cursor, Py_ssize_t size) noexcept nogil:
    cursor[0] += (size + 63) // 64 * 64
    return cursor[0] - (size + 63) // 64 * 64


cdef Py_ssize_t lay_out_scratch(Member* member, const Task* task, char* start) noexcept nogil:
    """Return the bytes that it takes, apart from the right-hand sides."""
    cdef char* cursor = start
    cdef bint factoring = task.source == MATRIX
    cdef Py_ssize_t panel_vecs = padded(task.m) // LANES * (LANES + 1) + LANES
    if task.first_dependent_column != NULL:
        panel_vecs = max(panel_vecs, doubt_vecs(task.n))
    member.work = work_array(start, task.n)
    if factoring or task.product == UNPACKED:
        claim(&cursor, padded(task.m) * member.work.row)
    member.panel = <vec*>claim(&cursor, factoring * panel_vecs * sizeof(vec))
    member.library_work = claim(&cursor, (task.library != NULL) * task.m * task.n * ITEM_BYTES)
    member.pivots = <int*>claim(&cursor, min(task.m, task.n) * sizeof(int))
    member.library_pivots = <int*>claim(&cursor, task.m * sizeof(int))
    return cursor - start


cdef Py_ssize_t sides_bytes(const Task* task) noexcept nogil:
    cdef Py_ssize_t n = task.n, columns = side_count(task)
    if task.product == RCOND:
        columns = min(n, <Py_ssize_t>MAX_EXACT_RCOND)
    if columns == 0:
        return 0
    if task.library != NULL:
        columns = min(columns, <Py_ssize_t>LIBRARY_COLUMNS)
    else:
        columns = min(columns, <Py_ssize_t>SIDE_COLUMNS)
    return max(n * work_array(NULL, columns).row, 2 * STREAM_SIDES * work_array(NULL, n).row)


cdef inline Py_ssize_t side_count(const Task* task) noexcept nogil:
    if task.product == SOLUTION:
        return task.columns.count
    return task.n if task.product == INVERSE else 0


cdef struct Copying:
    bint storing
    View array, work
    Py_ssize_t m, n, band


cdef inline void load_rows(const Copying* copy, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    """Memory is read fastest from one end of a row to the other."""
    cdef View across = View(NULL, VECTOR_BYTES, REAL_BYTES, copy.work.imag)
    cdef Py_ssize_t whole = copy.n // LANES, rest = copy.n % LANES, i
    cdef char* row
    for i in range(top, bottom):
        row, across.data = part(copy.array, i, 0).data, part(copy.work, i, 0).data
        move_adjacent(False, row, LANES, LANES * ITEM_BYTES, whole, across)
        move_adjacent(False, row + whole * LANES * ITEM_BYTES, rest, 0, rest > 0, part(across, whole, 0))


cdef void copy_band(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """A band is some rows or some columns, whichever lie together in the array."""
    cdef Copying* copy = <Copying*>context
    cdef View array = copy.array
    cdef bint by_rows = lies_by_rows(array)
    cdef Py_ssize_t first = item * copy.band, i, j, height = COPY_ROWS if by_rows else copy.m
    cdef Py_ssize_t top = first if by_rows else 0, bottom = min(first + copy.band, copy.m) if by_rows else copy.m
    cdef Py_ssize_t left = 0 if by_rows else first, right = copy.n if by_rows else min(first + copy.band, copy.n)
    cdef Lines whole, ragged
    if by_rows and array.col == ITEM_BYTES and not copy.storing:
        load_rows(copy, top, bottom)
        return
    aim_evenly(&whole, array.data, array.col, LANES)
    aim_evenly(&ragged, array.data, array.col, (copy.n - 1) % LANES + 1)
    for i from top <= i < bottom by height:
        for j from left <= j < right by LANES:
            transfer(
                copy.storing, &whole if j + LANES <= copy.n else &ragged, i * array.row + j * array.col, array.row,
                min(height, bottom - i), part(copy.work, i, j),
            )


cdef void copy_matrix(bint storing, const Member* member, View array) noexcept nogil:
    cdef Copying copy = Copying(storing, array, member.work, member.task.m, member.task.n, SHARED_ROWS)
    cdef Py_ssize_t size = copy.m if lies_by_rows(array) else copy.n
    share(member.call.crew if size > copy.band else NULL, copy_band, &copy, pieces(size, copy.band))


cdef void factor_work(Member* member) noexcept nogil:
    cdef const Task* task = member.task
    cdef Factoring lu
    lu.a, lu.m, lu.n, lu.pivoting = member.work, task.m, task.n, task.pivot
    lu.pivots, lu.panel, lu.ahead = member.pivots, member.panel, &member.ahead
    factor_tiles(&lu, member.call.crew)
    member.factors = member.work


cdef bint load_pivots(Member* member) noexcept nogil:
    """Return whether they are in range. If not, they become no swaps."""
    cdef const Task* task = member.task
    cdef Py_ssize_t k = min(task.m, task.n), i, pivot
    cdef bint valid = True
    for i in range(k):
        pivot = (<loose_int*>(member.data[<int>PIVOTS] + i * task.rows[<int>PIVOTS]))[0]
        valid &= (pivot > i) & (pivot <= task.m)
        member.pivots[i] = pivot - 1
    if not valid:
        for i in range(k):
            member.pivots[i] = i
    return valid
