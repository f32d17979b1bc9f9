# Built for each dtype and instruction set.
"""Tridiagonal and banded solves. The frame's drivers hold whole square matrices, so these bring their own."""

from cpython.pycapsule cimport PyCapsule_New

from pyx.banded.band cimport Band

include "sweeps.pxi"
include "lanes.pxi"
include "lapack.pxi"

DRIVERS = {
    "systems": PyCapsule_New(<void*>drive_systems, "driver", NULL),
    "columns": PyCapsule_New(<void*>drive_columns, "driver", NULL),
    "lapack": PyCapsule_New(<void*>drive_lapack, "driver", NULL),
}


def body(**fields):
    """For `Job`."""
    cdef Band band = fields
    return (<char*>&band)[: sizeof(Band)]
