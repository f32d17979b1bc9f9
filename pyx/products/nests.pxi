# Makes a nest from the groups' loops, given the one of each that goes into the matrix product.
# Uses: indices.pxi

from libc.limits cimport INT_MAX
from libc.stdlib cimport llabs

from pyx.core.loops cimport Loop
from pyx.products.products cimport Mode
from pyx.products.program cimport Nest

cdef enum:
    NONE = -1  # a pick that leaves all of a group's modes to the outer loops
    MOST_PICKS = 5
    LONG_RUN = 64  # members


cdef inline int modes_in(const Loop* loop) noexcept:
    return 0 if loop.count == 1 else loop.depth


cdef inline Mode mode_of(const Loop* loop, int place, bint swapped) noexcept:
    if place == NONE:
        return Mode(1, 0, 0, 0)
    cdef const Py_ssize_t* steps = loop.strides[place]
    return Mode(loop.extents[place], steps[swapped], steps[not swapped], steps[<int>OUT])


cdef int list_picks(int* picks, const Loop* loop, bint may_loop) noexcept:
    """Each mode that is worth a place in the matrix product: the longest, and the tightest in each array."""
    cdef int[3] tightest = [0, 0, 0]
    cdef int longest = 0, count = 0, place, array
    for place in range(1, loop.depth):
        if loop.extents[place] > loop.extents[longest]:
            longest = place
        for array in range(3):  # a step of 0 wraps round to the widest
            if <size_t>llabs(loop.strides[place][array]) - 1 < <size_t>llabs(loop.strides[tightest[array]][array]) - 1:
                tightest[array] = place
    for place in range(modes_in(loop)):
        if place in (longest, tightest[0], tightest[1], tightest[2]):
            picks[count], count = place, count + 1
    picks[count] = NONE
    return count + (may_loop or count == 0)


cdef inline Py_ssize_t add_outer(Nest* nest, const Loop* loop, int picked) noexcept:
    cdef Py_ssize_t steps = 1
    cdef int place
    for place in range(modes_in(loop)):
        if place != picked:
            nest.outer[nest.outer_modes] = mode_of(loop, place, nest.swapped)
            nest.outer_modes += 1
            steps *= loop.extents[place]
    return steps


cdef void order_batch(Nest* nest) noexcept:
    """As the result lies. Kernels run along the innermost mode that is long, or else along the longest."""
    cdef Mode* modes = nest.outer
    cdef int done, place
    for done in range(1, nest.batch_modes):
        for place in range(done, 0, -1):
            if llabs(modes[place - 1].out) < llabs(modes[place].out):
                modes[place - 1], modes[place] = modes[place], modes[place - 1]
    nest.along = NONE
    for place in range(nest.batch_modes):
        if place == 0 or modes[place].size >= min(modes[nest.along].size, <Py_ssize_t>LONG_RUN):
            nest.along = place


cdef void make_nest(Nest* nest, const Loop* loops, const int* picks, unsigned conjugated) noexcept:
    cdef Mode of_a = mode_of(&loops[0], picks[0], False), of_b = mode_of(&loops[1], picks[1], False)
    cdef bint swapped = of_b.out == 1 or (of_b.size == 1 and of_a.out != 1)
    nest.swapped, nest.outer_modes = swapped, 0
    nest.rows = mode_of(&loops[swapped], picks[swapped], swapped)
    nest.columns = mode_of(&loops[not swapped], picks[not swapped], swapped)
    nest.depth = mode_of(&loops[2], picks[2], swapped)
    nest.conjugate_left, nest.conjugate_right = has_bit(conjugated, swapped), has_bit(conjugated, not swapped)
    nest.members = add_outer(nest, &loops[<int>OF_BOTH], NONE)
    nest.members *= add_outer(nest, &loops[0], picks[0])
    nest.members *= add_outer(nest, &loops[1], picks[1])
    nest.batch_modes = nest.outer_modes
    order_batch(nest)
    nest.terms = add_outer(nest, &loops[2], picks[2])


cdef inline bint read_as(
    Nest* nest, int array, char order, Py_ssize_t length, Py_ssize_t step, Py_ssize_t count, Py_ssize_t jump
) noexcept:
    nest.transposed[array], nest.leading[array] = order, <int>(jump if count > 1 else min(length, INT_MAX))
    return (length == 1 or step == 1) and (count == 1 or length <= jump <= INT_MAX)


cdef bint fit_to_blas(Nest* nest) noexcept:
    """Find how BLAS, which is column-major, reads the three arrays in place. It conjugates only what it transposes."""
    cdef Mode rows = nest.rows, columns = nest.columns, depth = nest.depth
    cdef bint of_left = nest.conjugate_left, of_right = nest.conjugate_right
    return (
        depth.size > 0
        and read_as(nest, 2, b"N", rows.size, rows.out, columns.size, columns.out)
        and (
            (not of_left and read_as(nest, 0, b"N", rows.size, rows.left, depth.size, depth.left))
            or read_as(nest, 0, b"C" if of_left else b"T", depth.size, depth.left, rows.size, rows.left)
        )
        and (
            (not of_right and read_as(nest, 1, b"N", depth.size, depth.right, columns.size, columns.right))
            or read_as(nest, 1, b"C" if of_right else b"T", columns.size, columns.right, depth.size, depth.right)
        )
    )


cdef int strided_mode(const Nest* nest) noexcept:
    """The longest mode of the batch that one strided call of cuBLAS can cover, or `NONE`."""
    cdef int longest = NONE, place
    cdef const Mode* mode
    for place in range(nest.batch_modes):
        mode = &nest.outer[place]
        if min(mode.left, mode.right, mode.out) >= 0 and mode.size <= INT_MAX:
            if longest == NONE or mode.size > nest.outer[longest].size:
                longest = place
    return longest
