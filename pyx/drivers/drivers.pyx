# Built for each dtype and instruction set.
"""The two drivers. Each walks the batch, runs a `Body` and stores the info, and knows no algorithm."""

from cpython.pycapsule cimport PyCapsule_New

from pyx.drivers.body cimport MAX_LANE_SIZE, STREAM_RHS

include "lanes.pxi"
include "copies.pxi"
include "rhs.pxi"
include "members.pxi"

LANE_DRIVER = PyCapsule_New(<void*>drive_lanes, "driver", NULL)
MEMBER_DRIVER = PyCapsule_New(<void*>drive_members, "driver", NULL)
LIMITS = {"lane size": MAX_LANE_SIZE, "streamed rhs": STREAM_RHS}
