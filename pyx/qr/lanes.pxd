# QR with one matrix in each lane.

from pyx.drivers.body cimport Interleaved
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.qr.householder cimport eliminate_column
from pyx.qr.scaling cimport scale_lanes


cdef inline void factor_lanes(
    Interleaved matrices, Py_ssize_t ld, Py_ssize_t m, Py_ssize_t n, int reach, Readahead* ahead
) noexcept nogil:
    """A group's extra vecs get the taus, and then the factor that undoes its scaling."""
    cdef Py_ssize_t steps = min(m, n), end = matrices.groups * matrices.spacing, group, k
    for group from 0 <= group < end by matrices.spacing:
        matrices.extra[group + steps].re = scale_lanes(matrices.a + group, ld, m, n, reach)
    for k in range(steps):
        if ahead != NULL:
            read_ahead(ahead)
        for group from 0 <= group < end by matrices.spacing:
            eliminate_column(matrices.a + group, ld, m, n, matrices.extra + group, k)
