# Built for each instruction set.
"""Checks given pivots before a kernel writes anything, so that a refused call leaves `out` as it was."""

from pyx.core.loops cimport offset_of
from pyx.runtime.call cimport Call

cdef extern from *:
    "typedef unsigned loose_unsigned __attribute__((aligned(1)));"
    ctypedef unsigned loose_unsigned

cdef enum:
    RUN = 256  # pivots that are checked as one vector


cdef inline bint in_range(const char* pivots, Py_ssize_t step, Py_ssize_t count, unsigned m) noexcept nogil:
    cdef unsigned bad = 0, i
    for i in range(<unsigned>count):
        bad |= (<loose_unsigned*>(pivots + i * step))[0] - (i + 1) >= m - i
    return not bad


cdef Py_ssize_t skip_dense(const Call* call, const char* pivots, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Pass over good members whose short lists of pivots follow one another. Return the first that is left."""
    cdef Py_ssize_t k = min(call.layout.m, call.layout.n), members = RUN // k, i, j
    cdef unsigned[RUN] least
    cdef unsigned bad = 0, past = call.layout.m + 1
    cdef const loose_unsigned* run
    for i in range(members):
        for j in range(k):
            least[i * k + j] = j + 1
    while first + members <= stop:
        run = <loose_unsigned*>pivots + first * k
        for i in range(members * k):
            bad |= (run[i] < least[i]) | (run[i] >= past)
        if bad:
            break
        first += members
    return first


cdef void check_pivots(void* context, Py_ssize_t item, int worker) noexcept nogil:
    """Marks the members with a bad pivot in `info`, but only once the call has failed."""
    cdef Call* call = <Call*>context
    cdef Py_ssize_t k = min(call.layout.m, call.layout.n), step = call.layout.rows[<int>PIVOTS], member
    cdef Py_ssize_t first = item * call.chunk, stop = min(first + call.chunk, call.layout.members.count)
    cdef int* info
    cdef bint marking = call.failed, good
    cdef const char* pivots = call.data[<int>PIVOTS]
    if call.layout.by_rows >> PIVOTS & 1 and 0 < k <= RUN <= (stop - first) * k and not marking:
        first = skip_dense(call, pivots, first, stop)
    for member in range(first, stop):
        pivots = call.data[<int>PIVOTS] + offset_of(&call.layout.members, PIVOTS, member)
        good = in_range(pivots, 4, k, call.layout.m) if step == 4 else in_range(pivots, step, k, call.layout.m)
        if marking:
            info = <int*>(call.data[call.info] + offset_of(&call.layout.members, call.info, member))
            info[0] = 0 if good else BAD_PIVOTS
        elif not good:
            call.failed = True
