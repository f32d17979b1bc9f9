# Built for each dtype and instruction set.
"""The bodies of the singular value decomposition, for both drivers."""

from pyx.drivers.body cimport Body, export
from pyx.runtime.call cimport Call
from pyx.spectral.svd_routines cimport Workspace

include "svd_groups.pxi"
include "svd_lapack.pxi"


cdef Py_ssize_t extra_bytes(const Call* call) noexcept nogil:
    cdef Workspace unused
    return find_workspace(&unused, call, NULL) if call.by_lapack else lane_bytes(call)


BODIES = dict.fromkeys(
    ["gesvd", "gesvd_values"], export(Body(NULL, False, svd_groups, NULL, NULL, svd_member, False, extra_bytes))
)
