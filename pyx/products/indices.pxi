# Sorts the axes of a contraction into indices, and merges those into loops for a given choice of working copies.

from libc.math cimport log2
from libc.stdlib cimport llabs
from libc.string cimport memset

from pyx.core.loops cimport MAX_ARRAYS, MAX_AXES, Loop, Strided, nest_axis, start_loop
from pyx.products.program cimport Program, WorkingCopy

cdef enum:
    A, B, OUT  # the arrays
cdef enum:
    OF_A, OF_B, PAIRED, OF_BOTH, GROUPS  # of indices: those of the sum, and those that the result takes from each

cdef struct Index:
    Py_ssize_t size
    int[3] axes  # which it is in each array, or -1

cdef struct Group:
    int count
    Index[MAX_AXES] indices

cdef struct Contraction:
    Strided[3] arrays
    int pairs
    int[2][MAX_AXES] paired  # the axes of a and of b
    unsigned long long[2] is_paired  # a bit for each axis
    int[2][MAX_AXES] kept  # for each axis of the result, that of a and of b, or -1
    Py_ssize_t[MAX_AXES] shape  # of the result
    unsigned batched, conjugated, must_copy  # a bit for each array
    Group[GROUPS] groups


cdef inline bint has_bit(unsigned long long bits, int place) noexcept:
    return bits >> place & 1


cdef tuple axes_in(unsigned long long bits):
    cdef int axis
    return tuple([axis for axis in range(MAX_AXES) if has_bit(bits, axis)])


cdef bint add_pair(Contraction* contraction, Py_ssize_t of_a, Py_ssize_t of_b) noexcept:
    """False for an axis that does not exist or is taken, and for sizes that do not fit."""
    cdef Py_ssize_t[2] axes = [of_a, of_b], sizes
    cdef int side, ndim
    for side in range(2):
        ndim = contraction.arrays[side].ndim
        axes[side] += ndim if axes[side] < 0 else 0
        if not 0 <= axes[side] < ndim or has_bit(contraction.is_paired[side], axes[side]):
            return False
        contraction.is_paired[side] |= 1ull << axes[side]
        contraction.paired[side][contraction.pairs] = axes[side]
        sizes[side] = contraction.arrays[side].shape[axes[side]]
    contraction.pairs += 1
    return sizes[A] == sizes[B] or sizes[A] == 1 or sizes[B] == 1


cdef bint keep_axis(Contraction* contraction, int of_a, int of_b) noexcept:
    """Give the result one more axis. False for one too many, and for sizes that do not broadcast."""
    cdef Strided* arrays = contraction.arrays
    cdef Py_ssize_t in_a = arrays[0].shape[of_a] if of_a >= 0 else 1, in_b = arrays[1].shape[of_b] if of_b >= 0 else 1
    cdef int place = arrays[2].ndim
    if place == MAX_AXES:
        return False
    contraction.kept[0][place], contraction.kept[1][place] = of_a, of_b
    contraction.shape[place], arrays[2].ndim = in_b if in_a == 1 else in_a, place + 1
    return in_a == in_b or in_a == 1 or in_b == 1


cdef double stored_size(const Strided* array, bint with_broadcasts) noexcept:
    cdef double size = 1
    cdef int axis
    for axis in range(array.ndim):
        if with_broadcasts or array.strides[axis]:
            size *= array.shape[axis]
    return size


cdef inline void add_index(Group* group, Py_ssize_t size, int of_a, int of_b, int of_out) noexcept:
    cdef Index* index = &group.indices[group.count]
    index.size, index.axes[0], index.axes[1], index.axes[2] = size, of_a, of_b, of_out
    group.count += 1


cdef inline int moving_axis(const Contraction* contraction, int side, int place) noexcept:
    cdef const Strided* array = &contraction.arrays[side]
    cdef int axis = contraction.kept[side][place]
    return axis if axis >= 0 and array.shape[axis] > 1 and (array.strides[axis] or not stored_size(array, True)) else -1


cdef void find_indices(Contraction* contraction, Program* program) noexcept:
    """For a result that is not empty. Adds to `must_copy` what the shapes and strides call for."""
    cdef const Strided* arrays = contraction.arrays
    cdef Group* groups = contraction.groups
    cdef Py_ssize_t[2] sizes
    cdef int side, axis, pair, place, of_a, of_b
    program.summed[0] = program.summed[1] = 0
    program.conjugated = contraction.conjugated if program.kind == b"c" else 0
    for place in range(GROUPS):
        groups[place].count = 0
    for side in range(3):
        for axis in range(arrays[side].ndim):
            if arrays[side].strides[axis] & (program.itemsize - 1):
                contraction.must_copy |= 1 << side
    for place in range(arrays[2].ndim):
        of_a, of_b = moving_axis(contraction, A, place), moving_axis(contraction, B, place)
        if max(of_a, of_b) >= 0:
            side = OF_B if of_a < 0 else OF_A if of_b < 0 else OF_BOTH
            add_index(&groups[side], arrays[2].shape[place], of_a, of_b, place)
        elif arrays[2].shape[place] > 1:  # computed once, and broadcast again when the result is copied out
            contraction.must_copy |= 1 << OUT
    for pair in range(contraction.pairs):
        for side in range(2):
            sizes[side] = arrays[side].shape[contraction.paired[side][pair]]
        if sizes[A] != sizes[B]:
            side = sizes[A] == 1
            program.summed[side] |= 1ull << contraction.paired[side][pair]
            contraction.must_copy |= 1 << side
        elif sizes[A] != 1:
            add_index(&groups[<int>PAIRED], sizes[A], contraction.paired[0][pair], contraction.paired[1][pair], -1)


cdef void sort_group(Group* ordered, const Group* group, const Strided* arrays, unsigned copied) noexcept:
    """Outermost first, as the indices lie in an array that stays in place, or else in the larger one."""
    cdef int guide, other, done, place
    cdef Py_ssize_t step
    ordered.count, ordered.indices[0] = group.count, group.indices[0]
    if group.count < 2:
        return
    guide, other = A if group.indices[0].axes[0] >= 0 else B, OUT if group.indices[0].axes[2] >= 0 else B
    if has_bit(copied, guide) != has_bit(copied, other):
        guide = other if has_bit(copied, guide) else guide
    elif stored_size(&arrays[other], True) > stored_size(&arrays[guide], True):
        guide = other
    cdef const Py_ssize_t* strides = arrays[guide].strides
    for done in range(1, group.count):
        place, step = done, llabs(strides[group.indices[done].axes[guide]])
        while place and llabs(strides[ordered.indices[place - 1].axes[guide]]) < step:
            ordered.indices[place] = ordered.indices[place - 1]
            place -= 1
        ordered.indices[place] = group.indices[done]


cdef void merge_group(Loop* loop, const Group* group, const Py_ssize_t** strides, int shift) noexcept:
    """The strides are those of each array, or null, and are divided by 2 ** shift."""
    cdef Py_ssize_t[MAX_ARRAYS] steps
    cdef const Index* index
    cdef int place, array
    memset(steps, 0, sizeof(steps))
    start_loop(loop)
    for place in range(group.count):
        index = &group.indices[place]
        if index.size == 0:
            start_loop(loop)
            loop.count = loop.extents[0] = 0
            return
        for array in range(3):
            if strides[array] and index.axes[array] >= 0:
                steps[array] = strides[array][index.axes[array]] >> shift
        nest_axis(loop, index.size, steps, 7)


cdef double slowness(const Group* group, const Strided* arrays, int array) noexcept:
    """A copy's innermost loop should above all be long, and then take short steps."""
    cdef const Py_ssize_t* strides[3]
    cdef Loop loop
    strides[0] = strides[1] = strides[2] = NULL
    strides[array] = arrays[array].strides
    merge_group(&loop, group, strides, 0)
    return 8.0 / max(loop.extents[loop.depth - 1], 1) + log2(llabs(loop.strides[loop.depth - 1][array]) or 1) / 8


cdef void shape_copy(Program* program, int array, const Group* groups, const Strided* arrays) noexcept:
    """Each group becomes one run, with the one that is quickest to copy innermost."""
    cdef WorkingCopy* copy = &program.copies[array]
    cdef const Group* runs[3]
    cdef double size = 1, most = 0
    cdef int run, place, axis
    runs[0], runs[1] = &groups[OF_B if array == OUT else PAIRED], &groups[OF_A if array == OUT else array]
    if runs[0].count and runs[1].count and slowness(runs[0], arrays, array) > slowness(runs[1], arrays, array):
        runs[0], runs[1] = runs[1], runs[0]
    runs[2] = &groups[<int>OF_BOTH]
    for run in range(3):
        for place in range(runs[run].count):
            size *= runs[run].indices[place].size
    for place in range(3):
        most = max(most, stored_size(&arrays[place], False))
    for axis in range(arrays[array].ndim):
        copy.shape[axis], copy.strides[axis] = 1, 0
    copy.nbytes = program.itemsize
    for run in range(3):
        for place in reversed(range(runs[run].count)):
            axis = runs[run].indices[place].axes[array]
            # A broadcast is expanded only if that takes no more memory than another array of the call does.
            if arrays[array].strides[axis] or size <= most:
                copy.shape[axis], copy.strides[axis] = arrays[array].shape[axis], copy.nbytes
                copy.nbytes *= copy.shape[axis]


cdef void arrange(Program* program, Loop* loops, const Contraction* contraction, unsigned copied) noexcept:
    """Set the program's working copies, and each group's loops, whose strides count elements."""
    cdef Group[GROUPS] groups
    cdef const Py_ssize_t* strides[3]
    cdef int place, shift = 0
    while 1 << shift < program.itemsize:
        shift += 1
    program.copied = copied
    for place in range(GROUPS):
        sort_group(&groups[place], &contraction.groups[place], contraction.arrays, copied)
    for place in range(3):
        strides[place] = contraction.arrays[place].strides
        if has_bit(copied, place):
            shape_copy(program, place, groups, contraction.arrays)
            strides[place] = program.copies[place].strides
    for place in range(GROUPS):
        merge_group(&loops[place], &groups[place], strides, shift)
