# What the planner makes of a contraction. The arrays are a, b and the result, in that order.

from pyx.core.loops cimport MAX_AXES
from pyx.products.products cimport Kernel, Method, Mode, Products

cdef struct Nest:
    # out[batch, rows, columns] = left[batch, sums, rows, depth] @ right[batch, sums, depth, columns]
    bint swapped  # `left` is b and `right` is a, which makes `out` column-major
    Mode rows, columns, depth
    bint conjugate_left, conjugate_right
    char[3] transposed  # how BLAS reads left, right and out, as is the next
    int[3] leading
    Py_ssize_t members, terms  # the steps of the batch, and of the sums
    int batch_modes, outer_modes
    int along  # the mode of the batch that one call of a kernel runs along, or -1
    Mode[2 * MAX_AXES] outer  # the batch and then the sums, each outermost first

cdef struct Schedule:
    # How the CPU divides a nest.
    Py_ssize_t members, rows, columns  # of one tile
    Py_ssize_t depth  # of one call of BLAS
    Py_ssize_t tiles_per_item  # that a thread takes at a time
    int threads
    int blas_threads  # 0 where OpenBLAS keeps to one by itself
    bint by_columns  # the plain loops add up whole columns, instead of one element at a time

cdef struct WorkingCopy:
    # Dense. An axis of size 1 stands for a sum or a broadcast.
    Py_ssize_t nbytes
    Py_ssize_t[MAX_AXES] shape, strides

cdef struct Program:
    # Kernels are given only what precedes the end of the nest's last mode.
    Method method
    Kernel simd
    char kind  # of the dtype in which the products are summed
    Py_ssize_t itemsize
    unsigned copied  # a bit for each array that goes through a working copy
    unsigned conjugated  # a bit for a and for b. A working copy is conjugated as it is made
    unsigned long long[2] summed  # a bit for each axis that the copy of a or b adds up, as the other has size 1 there
    Schedule schedule
    Nest nest
    WorkingCopy[3] copies


cdef inline Products products_of(const Nest* nest) noexcept nogil:
    """What one call of a kernel would get, were nothing divided. The pointers are null."""
    cdef Mode members = nest.outer[nest.along] if nest.along >= 0 else Mode(1, 0, 0, 0)
    return Products(
        NULL, NULL, NULL, members, nest.rows, nest.columns, nest.depth, nest.conjugate_left, nest.conjugate_right,
        False, False,
    )
