# Built for each dtype and instruction set.
"""The body of the Hermitian eigenproblem, for both drivers. The rule presents every triangle as a lower one."""

from pyx.drivers.body cimport Body, export
from pyx.runtime.call cimport Call

include "eigh_jacobi.pxi"
include "eigh_reduction.pxi"
include "eigh_iteration.pxi"
include "eigh_groups.pxi"
include "eigh_lapack.pxi"


cdef Py_ssize_t extra_bytes(const Call* call) noexcept nogil:
    return lapack_bytes(call) if call.by_lapack else room_bytes(call)


BODIES = {"heev": export(Body(NULL, False, solve_groups, NULL, solve_dense, solve_by_lapack, False, extra_bytes))}
