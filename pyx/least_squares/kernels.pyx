# Built for each dtype and instruction set.
"""Least squares and the pseudo-inverse, by the QR of F, which is A or, if that is wide, its transpose.

Where R has full rank with room to spare, it is solved with by substitution, and otherwise through its SVD. A tall
system is x = R^+ Q^H b. A wide one is conj(x) = Q R^+H conj(b), which for the identity gives any pseudo-inverse.
"""

from pyx.drivers.body cimport Body, export
from pyx.runtime.call cimport Call
from pyx.simd.vector cimport vec

include "systems.pxi"
include "groups.pxi"
include "members.pxi"
include "alone.pxi"


cdef Py_ssize_t room_bytes(const Call* call) noexcept nogil:
    return member_bytes(call) if call.by_lapack else group_vecs(call) * sizeof(vec)


cdef Body body = Body(NULL, True, factor_groups, solve_in_lanes, NULL, solve_by_lapack, False, room_bytes)
BODIES = dict.fromkeys(["lstsq", "pinv"], export(body))
BODIES["lstsq in tiles"] = export(Body(NULL, True, NULL, NULL, NULL, solve_alone, False, alone_bytes))
LIMITS = {"columns": LIBRARY_COLUMNS}
