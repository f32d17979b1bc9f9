"""The CPU kernels of one dtype for one instruction set. setup.py builds this source once for each pair."""

from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport memset

from gpulinalg._cpu.pool cimport Crew, Progress, interrupted, publish, share, wait_for
from gpulinalg._cpu.task cimport *

include "simd.pxi"
include "numbers.pxi"
include "transfer.pxi"
include "determinant.pxi"
include "readahead.pxi"
include "suspects.pxi"
include "review.pxi"

# Small matrices, one to a lane.
include "dense.pxi"
include "lane_algebra.pxi"
include "lane_dense.pxi"
include "lanes.pxi"
include "lane_stream.pxi"

# One matrix at a time.
include "tiles.pxi"
include "panel.pxi"
include "tile_lu.pxi"
include "stream_squares.pxi"
include "stream.pxi"
include "library.pxi"
include "member.pxi"
include "member_solve.pxi"
include "condition.pxi"
include "member_products.pxi"

# For contractions.
include "thin.pxi"


cdef void prepare(Task* task) noexcept:
    cdef Member member
    if task.kernel == LANE_GROUPS or task.kernel == LANE_STREAM:
        task.work, task.scratch_bytes, task.crew_bytes = run_lanes, lane_scratch_bytes(task), 0
        task.dense = is_dense(task)
        task.scratch_bytes += task.dense * DENSE_SCRATCH_VECS * sizeof(vec)
    elif task.kernel == THIN:
        task.work, task.scratch_bytes, task.crew_bytes = run_thin, thin_scratch_bytes(task), 0
    else:
        task.work, task.crew_bytes = run_members, sides_bytes(task)
        task.scratch_bytes = lay_out_scratch(&member, task, NULL) + task.crew_bytes


PREPARE = PyCapsule_New(<void*>prepare, "prepare", NULL)
