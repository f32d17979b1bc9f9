# Substitution, for the factorisations too. Every form subtracts an element's terms in the same order.

from pyx.drivers.body cimport Group, Member
from pyx.runtime.pool cimport Team
from pyx.simd.vector cimport vec
from pyx.simd.views cimport View

cdef enum:
    MAX_LANE_STREAM_SIZE = 256  # longer sums are rounded in blocks, which the lanes do not do

cdef struct Triangle:
    unsigned char upper, unit  # after any transpose
    unsigned short transposed  # four bytes in all pass in a register; three would stall on their way through memory

# With the matrices of a group, which may stream. `whole` says that both of their triangles will be read.
cdef void substitute_group(Group* group, Triangle t, bint whole, vec* x, Py_ssize_t nrhs) noexcept nogil
cdef void substitute_in_lanes(
    const vec* a, Py_ssize_t lda, Py_ssize_t n, Triangle t, vec* x, Py_ssize_t ldx, Py_ssize_t nrhs
) noexcept nogil
# With the factors of a member, in a `Solve`.
cdef void substitute_member(const Member* member, Triangle t, bint streaming, View x, Py_ssize_t nrhs) noexcept nogil
# In the n x nrhs work array x.
cdef void solve_tiles(View t, Py_ssize_t n, bint upper, bint unit, View x, Py_ssize_t nrhs, Team* team) noexcept nogil

# The first zero on a given diagonal becomes the info, unless there is one already. Call these after the solve, and
# `check_given` before it. A division by zero leaves something that is not finite, so streams rarely read it twice.
cdef void check_group(Group* group, const vec* x, Py_ssize_t nrhs) noexcept nogil
cdef void check_streamed(Member* member, View x) noexcept nogil
cdef void check_given(Member* member) noexcept nogil
# Give LAPACK a copy of these diagonals, if it is asked for and can be trusted with them.
cdef void offer_to_lapack(Member* member, Py_ssize_t lowest, Py_ssize_t highest) noexcept nogil
