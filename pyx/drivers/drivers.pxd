# What the drivers do for a body.

from pyx.drivers.body cimport Group, Interleaved, Member, Solve, SolveInLanes
from pyx.drivers.readahead cimport Readahead
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport Team
from pyx.simd.vector cimport vec
from pyx.simd.views cimport View

# A member to each lane.

# Take these members by the general route.
cdef void run_groups(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
# A `Body.start` that only loads the matrices, unless they stream.
cdef void load_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil
cdef void store_lanes(Group* group, int array, Py_ssize_t m, Py_ssize_t n, vec* a, Py_ssize_t ld) noexcept nogil
# Solve for all right-hand sides, or else for the identity. A member with an info gets NaN.
cdef void solve_group(Group* group, SolveInLanes solve) noexcept nogil

# A member at a time.

cdef void solve_member(Member* member, Solve solve) noexcept nogil
# Between an m x n array and a work array. With `lower`, most of what lies above the diagonal is left out.
cdef void copy_matrix(bint storing, View array, View work, Py_ssize_t m, Py_ssize_t n, bint lower, Team* team) noexcept nogil
# Between any two views, for the diagonals `lowest <= j - i <= highest`. Return whether those are finite.
cdef bint copy_band(View target, View source, Py_ssize_t m, Py_ssize_t n, Py_ssize_t lowest, Py_ssize_t highest) noexcept nogil
