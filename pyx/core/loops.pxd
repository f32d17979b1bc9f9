# Reduces the shapes and strides of a call's arrays to three loops, for both devices. Arrays are numbered in the order
# of the operation's signature. A broadcast is a zero stride, and the batch axes along which the matrix stays the same
# are more right-hand sides.

cdef enum:
    MAX_ARRAYS = 8
    MAX_AXES = 64
    EXACT_EXTENT = 16  # longer batch axes share a plan with those of about their length

cdef struct Loop:
    # Nested, outermost first. There is at least one axis.
    int depth
    Py_ssize_t count, rough_count
    Py_ssize_t extents[MAX_AXES]
    Py_ssize_t strides[MAX_AXES][MAX_ARRAYS]  # in bytes; 0 for an array that does not move

cdef struct Roles:
    # See `gpulinalg._core.task.Role`. The sets have a bit for each array.
    int count
    int ranks[MAX_ARRAYS]
    unsigned matrices, rhs, info, flipped
    bint shares  # whether an operand brings right-hand sides, so that one matrix may serve many

cdef struct Strided:
    int ndim
    Py_ssize_t itemsize
    const Py_ssize_t* shape
    const Py_ssize_t* strides

cdef struct Layout:
    Py_ssize_t m, n  # of the first operand
    # Element (i, j) of a member lies i * rows + j * cols bytes into it. For right-hand sides, `cols` repeats the
    # innermost stride of `columns`.
    Py_ssize_t rows[MAX_ARRAYS]
    Py_ssize_t cols[MAX_ARRAYS]
    Py_ssize_t sizes[MAX_ARRAYS]  # the bytes of one member
    unsigned by_rows, by_columns  # the arrays whose members follow one another without gaps, in that order
    Loop members  # the distinct matrices
    Loop columns  # the right-hand sides of each
    Loop repeats  # the copies of each member's info or rank, where the matrix is a broadcast view


cdef extern from *:
    int leading_zeros "__builtin_clzll"(unsigned long long value) nogil


cdef inline Py_ssize_t rough(Py_ssize_t extent) noexcept nogil:
    """Rounded down to 16, 24, 32, 48, 64 and so on."""
    if extent <= EXACT_EXTENT:
        return extent
    return extent & (<Py_ssize_t>3 << (62 - leading_zeros(extent)))


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return total > 0 if total <= size else (total + size - 1) // size


cdef inline Py_ssize_t offset_of(const Loop* loop, int array, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t offset = 0
    cdef int axis
    for axis in range(loop.depth - 1, 0, -1):
        offset += index % loop.extents[axis] * loop.strides[axis][array]
        index //= loop.extents[axis]
    return offset + index * loop.strides[0][array]


cdef inline void start_loop(Loop* loop) noexcept nogil:
    cdef int array
    loop.depth = loop.count = loop.rough_count = loop.extents[0] = 1
    for array in range(MAX_ARRAYS):
        loop.strides[0][array] = 0


cdef inline void nest_axis(Loop* loop, Py_ssize_t extent, const Py_ssize_t* strides, unsigned moving) noexcept nogil:
    """Add an inner axis, or join it to the last where every array crosses both in equal steps."""
    cdef int last = loop.depth - 1, array
    cdef bint joins = True
    if extent == 1:
        return
    for array in range(MAX_ARRAYS):
        joins &= loop.strides[last][array] == extent * strides[array] * (moving >> array & 1)
    if not (joins or loop.extents[last] == 1):
        last += 1
        loop.depth, loop.extents[last] = last + 1, 1
    loop.extents[last] *= extent
    loop.count *= extent
    loop.rough_count *= rough(extent)
    for array in range(MAX_ARRAYS):
        loop.strides[last][array] = strides[array] * (moving >> array & 1)


cdef inline void nest_batch(Layout* layout, const Roles* roles, const Strided* arrays) noexcept nogil:
    cdef Py_ssize_t[MAX_ARRAYS] strides
    cdef Py_ssize_t extent
    cdef int rank = 0, array, from_end, axis
    cdef unsigned moving
    for array in range(MAX_ARRAYS):
        strides[array] = 0
    for array in range(roles.count):
        rank = max(rank, arrays[array].ndim - roles.ranks[array])
    for from_end in range(rank, 0, -1):
        extent, moving = 1, 0
        for array in range(roles.count):
            axis, strides[array] = arrays[array].ndim - roles.ranks[array] - from_end, 0
            if axis >= 0 and arrays[array].shape[axis] != 1:
                extent, strides[array] = arrays[array].shape[axis], arrays[array].strides[axis]
                moving |= (strides[array] != 0 or extent == 0) << array
        if moving & roles.matrices or not roles.shares:
            nest_axis(&layout.members, extent, strides, ~0u)
        else:
            nest_axis(&layout.columns, extent, strides, roles.rhs)
            if moving & roles.info:
                nest_axis(&layout.repeats, extent, strides, roles.info)


cdef inline bint runs_on(
    Py_ssize_t itemsize, Py_ssize_t length, Py_ssize_t along, Py_ssize_t lines, Py_ssize_t across, Py_ssize_t stride
) noexcept nogil:
    return (
        (length == 1 or along == itemsize) and (lines == 1 or across == length * itemsize)
        and stride == lines * length * itemsize
    )


cdef inline void lay_out(Layout* layout, const Roles* roles, const Strided* arrays) noexcept nogil:
    cdef Py_ssize_t[MAX_ARRAYS] heights, widths
    cdef Py_ssize_t nrhs = 1, stride, size, row, col
    cdef int array, axis, rank
    cdef bint flipped
    start_loop(&layout.members)
    start_loop(&layout.columns)
    start_loop(&layout.repeats)
    nest_batch(layout, roles, arrays)
    for array in range(MAX_ARRAYS):
        layout.rows[array] = layout.cols[array] = 0
        heights[array] = widths[array] = 1
    for array in range(roles.count):
        rank, flipped = roles.ranks[array], roles.flipped >> array & 1
        axis = arrays[array].ndim - rank
        if rank > flipped:  # a flipped vector is a row
            heights[array] = arrays[array].shape[axis + flipped]
            layout.rows[array] = arrays[array].strides[axis + flipped]
        if rank + flipped >= 2:
            axis += not flipped
            widths[array], layout.cols[array] = arrays[array].shape[axis], arrays[array].strides[axis]
        if roles.rhs >> array & 1:
            nrhs = widths[array]
    nest_axis(&layout.columns, nrhs if roles.rhs else 0, layout.cols, roles.rhs)
    layout.m, layout.n, layout.by_rows, layout.by_columns = heights[0], widths[0], 0, 0
    for array in range(roles.count):
        if roles.rhs >> array & 1:
            widths[array] = layout.columns.count
            layout.cols[array] = layout.columns.strides[layout.columns.depth - 1][array]
        layout.sizes[array] = heights[array] * widths[array] * arrays[array].itemsize
        if layout.members.depth == layout.columns.depth == 1:
            size, stride = arrays[array].itemsize, layout.members.strides[0][array]
            row, col = layout.rows[array], layout.cols[array]
            layout.by_rows |= runs_on(size, widths[array], col, heights[array], row, stride) << array
            layout.by_columns |= runs_on(size, heights[array], row, widths[array], col, stride) << array


cdef inline int read_roles(Roles* roles, given) except -1:
    cdef int array
    roles.count, roles.matrices, roles.rhs, roles.info, roles.flipped, roles.shares = len(given), 0, 0, 0, 0, False
    if roles.count > MAX_ARRAYS:
        raise ValueError(f"an operation has at most {<int>MAX_ARRAYS} operands and results")
    for array, role in enumerate(given):
        roles.ranks[array] = role.rank
        roles.matrices |= <bint>(role.is_operand and not role.has_rhs) << array
        roles.rhs |= <bint>role.has_rhs << array
        roles.info |= <bint>(role.name in ("info", "rank")) << array
        roles.flipped |= <bint>role.flipped << array
        roles.shares |= <bint>(role.is_operand and role.has_rhs)
    return 0
