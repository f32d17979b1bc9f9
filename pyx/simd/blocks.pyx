# Built for each dtype and instruction set.
"""See blocks.pxd."""

include "runs.pxi"
include "tiles.pxi"
