# One call of a batched operation, as the drivers and the bodies see it.

from pyx.core.loops cimport MAX_ARRAYS, Layout, Roles
from pyx.runtime.pool cimport Team, Work

cdef struct Flags:
    # See `gpulinalg._core.task.Flags`.
    bint upper, unit, transpose, conjugate, pivot

cdef struct Call:
    # Settled by the plan:
    Roles roles
    Flags flags
    double tolerance
    int rhs, solution, info  # the numbers of those arrays, or -1
    const void* body
    bint streaming  # triangles are read once, where they lie
    bint by_lapack
    Py_ssize_t chunk, column_chunk  # the members, and the right-hand sides, that a thread takes at a time
    # For this call:
    char* data[MAX_ARRAYS]
    char* scratch
    Team* team  # null where the threads divide the members
    bint failed, out_of_memory
    # Set by the driver:
    Work check, work  # if the check fails the call, it runs once more in place of the work
    Py_ssize_t scratch_bytes  # for each thread that takes members
    Py_ssize_t team_bytes  # for each further thread that works inside one member
    Layout layout

ctypedef void (*Driver)(Call* call) noexcept nogil
