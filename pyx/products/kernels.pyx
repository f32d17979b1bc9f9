# Built for each dtype and instruction set.
"""The SIMD kernels for small and thin products. See products.pxd."""

from cpython.pycapsule cimport PyCapsule_New

include "streams.pxi"
include "lanes.pxi"
include "tiles.pxi"
include "dots.pxi"
include "methods.pxi"
include "numpy_loop.pxi"

KERNEL = PyCapsule_New(<void*>multiply, "kernel", NULL)
SHORTCUT = PyCapsule_New(<void*>numpy_matmul, "shortcut", NULL)
