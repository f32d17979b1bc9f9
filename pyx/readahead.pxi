# Fetches the next members a little at a time, while the present ones keep the core busy and the memory idle. The
# hardware does not, because lanes and column strips walk through a member in no order that it knows.

cdef enum:
    STREAMS = 3  # the matrix, the right-hand sides and the result
    LEAST_LEAD = 4096  # bytes that cover the latency of memory
    MOST_LEAD = 256 << 10  # more would push the present member out of L2

cdef struct Readahead:
    int streams
    int slots[STREAMS]
    Py_ssize_t lead[STREAMS]
    Py_ssize_t step[STREAMS]  # at a time
    const char* next[STREAMS]


cdef void plan_readahead(Readahead* ahead, const Task* task, Py_ssize_t members, Py_ssize_t steps) noexcept nogil:
    """Follow the arrays whose members lie close together. `read_ahead` is called `steps` times for each lot."""
    cdef int[STREAMS] slots = [MATRIX_SLOT, SIDES, RESULT]
    cdef Py_ssize_t stride, elements, span
    cdef int index
    ahead.streams = 0
    for index in range(task.kernel == LANE_STREAM, STREAMS if task.members.count > members else 0):
        stride = task.members.strides[task.members.depth - 1][slots[index]]
        elements = task.n * (task.columns.count if index and task.product == SOLUTION else task.m)
        span = members * stride
        if elements * ITEM_BYTES <= stride <= 4 * elements * ITEM_BYTES and 0 < span <= MOST_LEAD:
            ahead.slots[ahead.streams] = slots[index]
            ahead.lead[ahead.streams] = max(span, <Py_ssize_t>LEAST_LEAD)
            ahead.step[ahead.streams] = pieces(span, max(steps, 1))
            ahead.streams += 1


cdef inline void restart_readahead(Readahead* ahead, int stream, const char* member) noexcept nogil:
    ahead.next[stream] = member + ahead.lead[stream]


cdef inline void read_ahead(Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t offset
    cdef int stream
    for stream in range(ahead.streams):
        for offset from 0 <= offset < ahead.step[stream] by 64:
            prefetch(ahead.next[stream] + offset, 0, 2)
        ahead.next[stream] += ahead.step[stream]
