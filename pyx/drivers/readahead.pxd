# Fetches the next members a little at a time, while the present ones keep the core busy and the memory idle. The
# hardware does not, because lanes and column strips walk through a member in no order that it knows.

from pyx.core.loops cimport MAX_ARRAYS, Layout, pieces
from pyx.simd.vector cimport prefetch

cdef enum:
    STREAMS = 3
    LEAST_LEAD = 4096  # bytes that cover the latency of memory
    MOST_LEAD = 256 << 10  # more would push the present member out of L2

cdef struct Readahead:
    int streams
    int arrays[STREAMS]
    Py_ssize_t lead[STREAMS]
    Py_ssize_t step[STREAMS]  # at a time
    const char* next[STREAMS]


cdef inline void plan_readahead(
    Readahead* ahead, const Layout* layout, unsigned arrays, Py_ssize_t members, Py_ssize_t steps
) noexcept nogil:
    """Follow those of the arrays whose members lie close together. `read_ahead` takes `steps` to pass `members`."""
    cdef Py_ssize_t stride, span
    cdef int array
    ahead.streams = 0
    for array in range(MAX_ARRAYS if layout.members.count > members else 0):
        stride = layout.members.strides[layout.members.depth - 1][array]
        span = members * stride
        if arrays >> array & 1 and layout.sizes[array] <= stride <= 4 * layout.sizes[array] and 0 < span <= MOST_LEAD:
            ahead.arrays[ahead.streams] = array
            ahead.lead[ahead.streams] = max(span, <Py_ssize_t>LEAST_LEAD)
            ahead.step[ahead.streams] = pieces(span, max(steps, 1))
            ahead.streams += 1
            if ahead.streams == STREAMS:
                return


cdef inline void restart_readahead(Readahead* ahead, int stream, const char* member) noexcept nogil:
    ahead.next[stream] = member + ahead.lead[stream]


cdef inline void read_ahead(Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t offset
    cdef int stream
    for stream in range(ahead.streams):
        for offset from 0 <= offset < ahead.step[stream] by 64:
            prefetch(ahead.next[stream] + offset, 0, 2)
        ahead.next[stream] += ahead.step[stream]
