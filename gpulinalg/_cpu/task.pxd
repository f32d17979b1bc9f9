# The C form of `gpulinalg._task.Task`, shared by the job that runs it and the kernels that serve it.

from gpulinalg._cpu.pool cimport Crew, Work

# In the order of `gpulinalg._problem`.
cdef enum: MATRIX, GIVEN_FACTORS, TRIANGLE
cdef enum: FACTORS, SOLUTION, INVERSE, DET, SLOGDET, RCOND, UNPACKED, MULTIPLE
cdef enum: MATRIX_SLOT, PIVOTS, SIDES, RESULT, SECOND, THIRD, INFO, SLOTS

# In the order of `gpulinalg._strategy.cpu.KERNELS`.
cdef enum: LANE_GROUPS, LANE_STREAM, TILES, STREAM, THIN, LIBRARY

cdef enum:
    BAD_PIVOTS = -1
    NO_MEMORY = -1
    MAX_LANE_SIZE = 64
    MAX_EXACT_RCOND = 32  # the lanes do not estimate
    MAX_LANE_STREAM_SIZE = 256  # longer sums are rounded in blocks, which the lanes do not do
    MAX_AXES = 64

cdef struct Loop:
    int depth
    Py_ssize_t count
    Py_ssize_t extents[MAX_AXES]
    Py_ssize_t strides[MAX_AXES][SLOTS]

# Matrices are column-major and dense, and pivots count from 1.
ctypedef void (*Factor)(int m, int n, void* a, int* pivots, bint pivoting) noexcept nogil
ctypedef void (*Solve)(int n, int nrhs, void* lu, int* pivots, void* b, bint transpose) noexcept nogil
ctypedef void (*SolveTriangle)(int n, int nrhs, void* t, void* b, bint upper, bint unit) noexcept nogil

cdef struct Library:
    Factor factor
    Solve solve
    SolveTriangle solve_triangle

cdef struct Matrix:
    const char* data
    Py_ssize_t n, row, col  # the strides are in bytes
    int real_bytes
    bint is_complex

# The first column that depends on those before it, in exact arithmetic. n if none does, or if an element is not finite.
ctypedef Py_ssize_t (*Dependence)(Matrix a, Crew* crew) noexcept nogil

cdef struct Task:
    int source, product, kernel
    int arrays
    int slots[SLOTS]
    Py_ssize_t m, n
    Py_ssize_t rows[SLOTS]
    Py_ssize_t cols[SLOTS]
    bint pivot, upper, unitriangular, transpose, conjugate, p_indices
    bint reports_zeros  # whether a zero on the diagonal goes into `info`
    const Library* library  # null unless LAPACK has something to do
    Dependence first_dependent_column  # null unless square matrices are factored with pivoting
    Py_ssize_t chunk, column_chunk  # the members, and the right-hand sides, that a thread takes at a time
    # Set by the kernels' `prepare`:
    Work work
    bint dense
    Py_ssize_t scratch_bytes  # for each thread that takes members
    Py_ssize_t crew_bytes  # for each further thread that works inside one member
    Loop members, columns

cdef struct Call:
    const Task* task
    char* data[SLOTS]
    char* scratch
    Crew* crew  # null where the threads divide the members
    bint failed, out_of_memory

ctypedef void (*Prepare)(Task* task) noexcept


cdef inline Py_ssize_t offset_of(const Loop* loop, int slot, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t offset = 0
    cdef int axis
    for axis in range(loop.depth - 1, 0, -1):
        offset += index % loop.extents[axis] * loop.strides[axis][slot]
        index //= loop.extents[axis]
    return offset + index * loop.strides[0][slot]


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return total > 0 if total <= size else (total + size - 1) // size
