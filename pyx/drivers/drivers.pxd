# What the drivers do for a body.

from pyx.drivers.body cimport Group, Interleaved, Member, Solve, SolveInLanes
from pyx.drivers.readahead cimport Readahead
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport Team
from pyx.simd.blocks cimport transfer_in_line
from pyx.simd.lanes cimport any_failed, fill_nan
from pyx.simd.vector cimport rarely, vec
from pyx.simd.views cimport View, vec_rows

# A member to each lane.

# Take these members by the general route.
cdef void run_groups(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
# A `Body.start` that only loads the matrices, unless they stream.
cdef void load_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil
cdef void load_lanes(
    Group* group, int array, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil
cdef void store_lanes(
    Group* group, int array, Py_ssize_t offset, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld
) noexcept nogil
# Solve for all right-hand sides. A member with an info gets NaN.
cdef void solve_group(Group* group, SolveInLanes solve) noexcept nogil

# A member at a time.

# Likewise, or for the identity if no operand has right-hand sides.
cdef void solve_member(Member* member, Solve solve) noexcept nogil
# Between an m x n array and a work array. With `lower`, most of what lies above the diagonal is left out.
cdef void copy_matrix(
    bint storing, View array, View work, Py_ssize_t m, Py_ssize_t n, bint lower, Team* team
) noexcept nogil
# Between any two views, for the diagonals `lowest <= j - i <= highest`. Return whether those are finite.
cdef bint copy_band(
    View target, View source, Py_ssize_t m, Py_ssize_t n, Py_ssize_t lowest, Py_ssize_t highest
) noexcept nogil


cdef inline void move_column(bint storing, Group* group, int array, int n, vec* x) noexcept nogil:
    """For a body's own solve of one column, where the calls of `solve_group` could take half the time."""
    if storing and rarely(any_failed(group.info)):
        fill_nan(x, n, group.info)
    transfer_in_line(storing, &group.lines[array], 0, group.call.layout.rows[array], n, vec_rows(x, 1))
