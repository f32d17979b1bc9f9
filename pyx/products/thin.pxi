# The product of one small matrix with each vector of a long batch, for contractions. The vectors take a lane each and
# pass through L1 a block at a time, so they may have any strides, and nothing else is copied.

cdef enum:
    THIN_BYTES = 18 << 10  # for a block of the vectors, and again for their sums
    MOST_THIN_VECS = 12
    TERMS_ALONG = 96  # in a block, where each vector is contiguous
    TERMS_ACROSS = 32


cdef struct ThinBlock:
    Py_ssize_t depth, vecs


cdef ThinBlock thin_block(const Task* task) noexcept nogil:
    """Long along the axis on which the batch is contiguous."""
    cdef View batch = View(NULL, task.members.strides[task.members.depth - 1][<int>SIDES], task.rows[<int>SIDES], 0)
    cdef ThinBlock block
    block.depth = pieces(task.n, pieces(task.n, <int>TERMS_ALONG if lies_by_rows(batch) else <int>TERMS_ACROSS))
    block.vecs = THIN_BYTES // (max(block.depth, task.m) * <Py_ssize_t>sizeof(vec)) // TILE_VECS * TILE_VECS
    block.vecs = max(<Py_ssize_t>TILE_VECS, min(block.vecs, <Py_ssize_t>MOST_THIN_VECS))
    return block


cdef Py_ssize_t thin_scratch_bytes(const Task* task) noexcept nogil:
    cdef ThinBlock block = thin_block(task)
    return (block.depth + task.m) * work_array(NULL, block.vecs * LANES).row


cdef void multiply_block(
    const Call* call, View vectors, Py_ssize_t depth, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef const Task* task = call.task
    cdef View sums = part(vectors, depth, 0), matrix
    cdef Lines[MOST_THIN_VECS] lines
    cdef Py_ssize_t vecs = padded(stop - first) // LANES, along = task.rows[<int>SIDES], index, k, terms, i
    cdef char* place
    matrix = View(call.data[<int>MATRIX_SLOT], task.rows[<int>MATRIX_SLOT], task.cols[<int>MATRIX_SLOT], REAL_BYTES)
    for index in range(vecs):
        aim(&lines[index], call.data[<int>SIDES], &task.members, SIDES, first + index * LANES, stop)
    fill_work(sums, task.m, stop - first, constant(0))
    for k from 0 <= k < task.n by depth:
        terms = min(task.n - k, depth)
        for index in range(vecs):
            load_run(&lines[index], k * along, along, terms, part(vectors, 0, index * LANES))
        strips(sums, part(matrix, 0, k), vectors, task.m, stop - first, terms, SUBTRACT_SUM)
    for index in range(vecs):
        for i in range(task.m):  # the tiles subtract, and a sum that cancels is a positive zero
            place = part(sums, i, index * LANES).data
            store_vec(place, sums.imag, plus(constant(0), scaled(load_vec(place, sums.imag), splat(-1))))
        aim(lines, call.data[<int>RESULT], &task.members, RESULT, first + index * LANES, stop)
        store_run(lines, 0, task.rows[<int>RESULT], task.m, part(sums, 0, index * LANES))


cdef void run_thin(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Call* call = <Call*>context
    cdef const Task* task = call.task
    cdef ThinBlock block = thin_block(task)
    cdef Py_ssize_t width = block.vecs * LANES, stop = min((item + 1) * task.chunk, task.members.count), first
    cdef View vectors = work_array(call.scratch + worker * task.scratch_bytes, width)
    for first from item * task.chunk <= first < stop by width:
        multiply_block(call, vectors, block.depth, first, min(first + width, stop))
