# What a family gives the drivers, and what they give it. The first operand is the matrix.

from pyx.core.loops cimport MAX_ARRAYS
from pyx.drivers.readahead cimport Readahead
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport Work
from pyx.simd.transposes cimport Lines
from pyx.simd.vector cimport LANES, REAL_BYTES, plane, vec
from pyx.simd.views cimport View

cdef enum:
    MAX_LANE_SIZE = 64
    MOST_GROUPS = 4
    GROUPS_BYTES = 20 << 10  # stays in the smallest L1, of 32 KB, beside what streams through
    SHORT_LINE = 8  # up to here, the rows in the lanes are not padded
    STREAM_RHS = LANES // 2  # the most right-hand sides of a member that streams

cdef struct Interleaved:
    # The matrices of several groups. A step of a factorisation waits on its division, so they take each in turn.
    vec* a
    vec* extra  # room for min(m, n) + 1 more vecs, such as pivots
    Py_ssize_t groups, spacing  # in vecs, for both arrays

cdef struct Group:
    # Members that lie one to a lane.
    Call* call
    Lines lines[MAX_ARRAYS]
    Py_ssize_t even  # members from this group's first on that the lines reach by stepping
    Py_ssize_t leaps[MAX_ARRAYS]  # in bytes, to the members that this group takes next
    vec* a
    vec* extra
    plane info
    vec* spare  # SHORT_LINE ** 2 vecs, followed by `x`; they serve each group in turn
    vec* x  # room for some right-hand sides, or else for a matrix of max(m, n) columns; see `Body.extra_bytes`

cdef struct Member:
    # A member that is worked on alone.
    Call* call
    char* data[MAX_ARRAYS]
    View work  # room for a row-major copy, if the body asks for one
    View library  # room for the column-major copy that LAPACK gets
    char* extra  # the body's own room
    char* rhs  # room for some right-hand sides; each thread of a team has its own, `call.team_bytes` apart
    View factors  # wherever the body has them
    bint by_lapack  # and whether LAPACK is to solve with them
    int info
    Readahead ahead

ctypedef void (*SolveInLanes)(Group* group, vec* x, Py_ssize_t nrhs) noexcept nogil
# The right-hand sides are the rows of x when streaming, and else its columns. For LAPACK, x is column-major.
ctypedef void (*Solve)(Member* member, View x, Py_ssize_t nrhs) noexcept nogil

cdef struct Body:
    Work check  # see `Call`; may be null
    bint factors  # it takes min(m, n) steps, and calls `read_ahead` at each
    # A member to each lane. `start` takes several groups at once, and `finish` makes the results of each.
    void (*start)(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil
    void (*finish)(Group* group) noexcept nogil
    # May be null. It takes small square members that follow one another, and returns the first that it has left.
    Py_ssize_t (*dense)(Call* call, vec* scratch, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    # A member at a time.
    void (*member)(Member* member) noexcept nogil
    bint copies  # it needs `Member.work`
    # May be null. It sizes `Member.extra`, and `Group.x` has at least as much.
    Py_ssize_t (*extra_bytes)(const Call* call) noexcept nogil


cdef inline Py_ssize_t lane_ld(Py_ssize_t n) noexcept nogil:
    """Odd, so that a column does not crowd a few cache sets."""
    return n if n <= SHORT_LINE else n | 1


cdef inline View view_of(const Member* member, int array) noexcept nogil:
    return View(member.data[array], member.call.layout.rows[array], member.call.layout.cols[array], REAL_BYTES)


cdef inline bint has_one_plain_rhs(const Call* call) noexcept nogil:
    return call.layout.columns.count == 1 and not call.flags.transpose and not call.flags.conjugate


cdef inline unsigned large_arrays(const Call* call) noexcept nogil:
    """The matrices and the right-hand sides."""
    cdef unsigned arrays = call.roles.rhs
    cdef int array
    for array in range(call.roles.count):
        arrays |= (call.roles.ranks[array] == 2) << array
    return arrays


cdef inline bytes export(Body body):
    """For `Job`."""
    return (<char*>&body)[: sizeof(Body)]
