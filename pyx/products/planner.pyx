"""Reduces a contraction to loops around one matrix product. It is quick enough to plan each call on the CPU anew."""

include "indices.pxi"
include "nests.pxi"
include "costs.pxi"
include "search.pxi"
include "arguments.pxi"
include "job.pxi"
include "describe.pxi"
