# What every kernel on the CPU computes: a run of matrix products, from pointers and strides. None needs the GIL, and
# the SIMD kernels need no memory but 26 KB of stack.

cdef enum Method:
    PLAIN_LOOPS
    LIBRARY  # BLAS or cuBLAS
    LANES_OF_MEMBERS  # this and the next two are the SIMD kernels
    REGISTER_TILES  # only where the result's rows have unit stride
    DOT_PRODUCTS  # only where both operands have unit stride along the depth
    SHARED_TILES  # on a GPU

cdef struct Mode:
    # A loop, with the elements that each array moves by in one step.
    Py_ssize_t size, left, right, out

cdef struct Products:
    # out[member, rows, columns] = left[member, rows, depth] @ right[member, depth, columns]
    char* left
    char* right
    char* out
    Mode members, rows, columns, depth
    bint conjugate_left, conjugate_right
    bint adds  # to what `out` holds
    bint lower  # the elements above the diagonal need not be computed

# `KERNEL` in kernels.pyx is a capsule of one. The depth is at least 1, and `out` overlaps no operand.
ctypedef void (*Kernel)(Method method, const Products* products) noexcept nogil

cdef enum:
    TURN_BYTES = 128  # the lanes multiply as many members side by side as this holds elements
    BLOCK = 8  # they have room for a square of this size from each, or for more turns of smaller members
    MOST_TURNS = 8

cdef struct Blocking:
    # How the lanes divide a member, and the turns that they take together.
    int height, width, depth, turns


cdef inline Blocking blocking_of(const Products* p) noexcept nogil:
    """A shared `right` needs no room. Each element of adjacent members is a stream, and should go in long pieces."""
    cdef int side = BLOCK // 2 if p.members.left == 1 and p.rows.size * p.depth.size > BLOCK else BLOCK
    cdef int room = side * side, width = min(p.columns.size, room // <int>min(p.rows.size, side))
    cdef int height = min(p.rows.size, room // width), lines = max(height, width if p.members.right else 1)
    cdef int depth = min(p.depth.size, room // lines), largest = max(lines * depth, height * width)
    return Blocking(height, width, depth, min(<int>BLOCK * BLOCK // largest, <int>MOST_TURNS))


cdef inline bint is_dense(const Products* p) noexcept nogil:
    """Whether the results' columns follow one another without gaps, given that each is contiguous."""
    cdef Py_ssize_t m = p.rows.size, n = p.columns.size
    return (n == 1 or p.columns.out == m) and (p.members.size == 1 or p.members.out == m * n)


cdef inline bint goes_in_fours(const Products* p) noexcept nogil:
    """Whether dot products have enough contiguous results: down a member's one column, or else along the batch."""
    cdef Mode along = p.rows if p.rows.size > 1 else p.members
    return p.columns.size == along.out == 1 and along.size >= 4 and not p.adds


cdef inline double empty_sum(const Products* p) noexcept nogil:
    """A single product that is added to +0 would lose the sign of -0."""
    return -0.0 if p.depth.size == 1 else 0.0


cdef inline void advance(Products* p, const Mode* mode, Py_ssize_t scale) noexcept nogil:
    """`scale` is the steps times the bytes of an element."""
    p.left += mode.left * scale
    p.right += mode.right * scale
    p.out += mode.out * scale


cdef inline Mode exchanged(Mode mode) noexcept nogil:
    return Mode(mode.size, mode.right, mode.left, mode.out)


cdef inline Products transposed(const Products* p) noexcept nogil:
    """The same products, with the operands in each other's place."""
    return Products(
        p.right, p.left, p.out, exchanged(p.members), exchanged(p.columns), exchanged(p.rows), exchanged(p.depth),
        p.conjugate_right, p.conjugate_left, p.adds, False,
    )
