# One member to a lane, for the smallest members and for a batch axis with unit stride. Blocks of the members pass
# through the stack, so any strides will do. A shared operand is read where it lies.

from libc.stdlib cimport labs

from pyx.products.products cimport BLOCK, PASS_BYTES, Products, empty_sum, transposed
from pyx.simd.blocks cimport transfer_in_line
from pyx.simd.lanes cimport conjugate_all
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, make
from pyx.simd.transposes cimport Lines, point_evenly
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, VECTOR_BYTES, braid, evens, load, multiply_add, multiply_subtract, odds, plane, prefetch,
    splat, store, thirds, vec, weave_high, weave_low,
)
from pyx.simd.views cimport View, element, part, vec_rows

cdef enum:
    GROUPS = PASS_BYTES // (PLANES * VECTOR_BYTES)  # of lanes, whose vecs of one element lie side by side
    ROOM = BLOCK * BLOCK  # elements

cdef struct Block:
    vec* first
    Py_ssize_t down, across


cdef inline void move_short_vectors(bint storing, char* base, Py_ssize_t length, vec* work) noexcept nogil:
    """Two or three reals each, with no gaps. That is too few to transpose."""
    cdef plane[3] run
    if not storing:
        run[0], run[1], run[2] = load(base), load(base + VECTOR_BYTES), load(base + (length - 1) * VECTOR_BYTES)
    if not storing and length == 2:
        work[0].re, work[GROUPS].re = evens(run[0], run[1]), odds(run[0], run[1])
    elif not storing:
        work[0].re, work[GROUPS].re, work[2 * GROUPS].re = thirds(run, 0), thirds(run, 1), thirds(run, 2)
    elif length == 2:
        store(base, weave_low(work[0].re, work[GROUPS].re))
        store(base + VECTOR_BYTES, weave_high(work[0].re, work[GROUPS].re))
    else:
        store(base, braid(work[0].re, work[GROUPS].re, work[2 * GROUPS].re, 0))
        store(base + VECTOR_BYTES, braid(work[0].re, work[GROUPS].re, work[2 * GROUPS].re, 1))
        store(base + 2 * VECTOR_BYTES, braid(work[0].re, work[GROUPS].re, work[2 * GROUPS].re, 2))


cdef inline void move_block(
    bint storing, View a, Py_ssize_t m, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t members, vec* work
) noexcept nogil:
    """The work is row-major. Groups past the last member repeat the one before."""
    cdef Lines lines
    cdef Py_ssize_t group, i
    if a.row == n * a.col:
        m, n = 1, m * n
    if ITEM_BYTES == 4 and m == 1 < n < 4 and a.col == ITEM_BYTES and stride == n * a.col and members == GROUPS * LANES:
        for group in range(GROUPS):
            move_short_vectors(storing, a.data + group * LANES * stride, n, work + group)
        return
    point_evenly(&lines, a.data, stride, LANES)
    for group in range(GROUPS):
        if members >= LANES:
            lines.base = a.data + group * LANES * stride
        elif members > 0:
            point_evenly(&lines, a.data + group * LANES * stride, stride, members)
        elif storing:
            return
        for i in range(m):
            transfer_in_line(storing, &lines, i * a.row, a.col, n, vec_rows(work + i * n * GROUPS + group, GROUPS))
        members -= LANES


cdef inline bint runs_down(View a, Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    return n == 1 or (m > 1 and labs(a.row) < labs(a.col))


cdef inline Block block_for(View a, Py_ssize_t m, Py_ssize_t n, vec* work) noexcept nogil:
    return Block(work, GROUPS, m * GROUPS) if runs_down(a, m, n) else Block(work, n * GROUPS, GROUPS)


cdef inline Block transfer_block(
    bint storing, View a, Py_ssize_t m, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t members, vec* work
) noexcept nogil:
    cdef Block block = block_for(a, m, n, work)
    if runs_down(a, m, n):
        a.row, a.col, m, n = a.col, a.row, n, m
    move_block(storing, a, m, n, stride * ITEM_BYTES, members, work)
    return block


cdef inline vec plus_product(vec c, vec a, vec b) noexcept nogil:
    c = make(multiply_add(a.re, b.re, c.re), multiply_add(a.re, b.im, c.im))
    return make(multiply_subtract(a.im, b.im, c.re), multiply_add(a.im, b.re, c.im)) if COMPLEX else c


cdef inline void multiply_blocks(
    bint shared, const Products* p, Block out, Block left, Block right, View matrix, Py_ssize_t m, Py_ssize_t n,
    Py_ssize_t depth, bint adds,
) noexcept nogil:
    """`matrix` stands for `right` where that is shared. Its conjugation is moved to `left` and to the sums."""
    cdef plane empty = splat(empty_sum(p)), sign = splat(1 - 2 * p.conjugate_right)
    cdef vec[GROUPS] sums
    cdef vec factor, before
    cdef vec* target
    cdef Py_ssize_t i, j, k
    cdef int group
    for i in range(m):
        for j in range(n):
            for group in range(GROUPS):
                sums[group] = make(empty, empty)
            for k in range(depth):
                for group in range(GROUPS):
                    factor = element(matrix, k, j) if shared else right.first[k * right.down + j * right.across + group]
                    sums[group] = plus_product(sums[group], left.first[i * left.down + k * left.across + group], factor)
            target = out.first + i * out.down + j * out.across
            for group in range(GROUPS):
                if adds or COMPLEX:
                    before = target[group] if adds else make(empty, empty)
                    sums[group] = make(sums[group].re + before.re, multiply_add(sums[group].im, sign, before.im))
                target[group] = sums[group]


cdef inline View view_of(char* data, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return View(data, row * ITEM_BYTES, col * ITEM_BYTES, REAL_BYTES)


cdef inline void pass_block(
    const Products* p, View out, View left, View right, Py_ssize_t m, Py_ssize_t n, Py_ssize_t step, Py_ssize_t members
) noexcept nogil:
    """One block of the results, whose sums go `step` terms at a time."""
    cdef vec[3][ROOM * GROUPS] work
    cdef Block sums = block_for(out, m, n, work[2]), of_left, of_right
    cdef Py_ssize_t k, depth
    if p.adds:
        transfer_block(False, out, m, n, p.members.out, members, work[2])
    for k from 0 <= k < p.depth.size by step:
        depth = min(step, p.depth.size - k)
        of_left = transfer_block(False, part(left, 0, k), m, depth, p.members.left, members, work[0])
        if COMPLEX and p.conjugate_left != p.conjugate_right:
            conjugate_all(work[0], m * depth * GROUPS)
        if p.members.right:
            of_right = transfer_block(False, part(right, k, 0), depth, n, p.members.right, members, work[1])
            multiply_blocks(False, p, sums, of_left, of_right, right, m, n, depth, p.adds or k)
        else:
            multiply_blocks(True, p, sums, of_left, of_left, part(right, k, 0), m, n, depth, p.adds or k)
    transfer_block(True, out, m, n, p.members.out, members, work[2])


cdef void in_lanes(const Products* given) noexcept nogil:
    cdef Products p = given[0] if given.members.left else transposed(given)
    cdef View left = view_of(p.left, p.rows.left, p.depth.left), out = view_of(p.out, p.rows.out, p.columns.out)
    cdef View right = view_of(p.right, p.depth.right, p.columns.right)
    cdef int width = min(p.columns.size, <int>ROOM // <int>min(p.rows.size, <Py_ssize_t>BLOCK))
    cdef int height = min(p.rows.size, <int>ROOM // width)
    cdef int step = <int>ROOM // max(height, width if p.members.right else 1)
    cdef Py_ssize_t first, i, j
    for first from 0 <= first < p.members.size by GROUPS * LANES:
        for i from 0 <= i < p.rows.size by height:
            for j from 0 <= j < p.columns.size by width:
                pass_block(
                    &p, part(out, i, j), part(left, i, 0), part(right, 0, j), min(p.rows.size - i, height),
                    min(p.columns.size - j, width), step, min(p.members.size - first, <Py_ssize_t>GROUPS * LANES),
                )
        left.data += p.members.left * PASS_BYTES
        right.data += p.members.right * PASS_BYTES
        out.data += p.members.out * PASS_BYTES
