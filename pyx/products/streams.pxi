# Fetches the next members while the present ones are multiplied.

from pyx.drivers.readahead cimport LEAST_LEAD, MOST_LEAD, Readahead
from pyx.products.products cimport Products
from pyx.simd.numbers cimport ITEM_BYTES

cdef enum:
    MOST_AT_ONCE = 2048  # bytes; more would only stall the core


cdef inline void follow(
    Readahead* ahead, char* first, Py_ssize_t size, Py_ssize_t between, Py_ssize_t members, Py_ssize_t steps
) noexcept nogil:
    """Of an array whose members have this size, if they lie close together."""
    cdef Py_ssize_t span = members * between * ITEM_BYTES
    if size <= between <= 4 * size and span <= min(steps * MOST_AT_ONCE, <Py_ssize_t>MOST_LEAD):
        ahead.next[ahead.streams] = first + max(span, <Py_ssize_t>LEAST_LEAD)
        ahead.step[ahead.streams] = span // steps
        ahead.streams += 1


cdef inline void follow_all(Readahead* ahead, const Products* p, Py_ssize_t members, Py_ssize_t steps) noexcept nogil:
    """From the first member on. `read_ahead` takes `steps` to pass `members`."""
    ahead.streams = 0
    follow(ahead, p.left, p.rows.size * p.depth.size, p.members.left, members, steps)
    follow(ahead, p.right, p.depth.size * p.columns.size, p.members.right, members, steps)
    follow(ahead, p.out, p.rows.size * p.columns.size, p.members.out, members, steps)
