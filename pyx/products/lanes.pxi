# One member to a lane, for the smallest members and for a batch axis with unit stride. Blocks of the members pass
# through the stack, so any strides will do. A shared operand is read where it lies.
# Uses: streams.pxi

from libc.stdlib cimport llabs

from pyx.core.loops cimport pieces
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.products.products cimport BLOCK, TURN_BYTES, Blocking, Products, blocking_of, empty_sum, transposed
from pyx.simd.blocks cimport transfer
from pyx.simd.lanes cimport conjugate_all
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, make
from pyx.simd.transposes cimport Lines, move_adjacent, move_step, point_evenly
from pyx.simd.vector cimport (
    LANES, PLANES, QUAD, REAL_BYTES, VECTOR_BYTES, braid, evens, load, multiply_add, multiply_subtract, odds, plane,
    splat, store, thirds, vec, weave_high, weave_low,
)
from pyx.simd.views cimport View, element, load_vec, part, vec_rows

cdef enum:
    GROUPS = TURN_BYTES // (PLANES * VECTOR_BYTES)  # of lanes, that are multiplied side by side
    SHORT_RUN = 32  # reals

cdef struct Pass:
    # The members that are on the stack together. The groups' vecs of one element lie side by side.
    Py_ssize_t members, groups
    Readahead ahead


cdef inline void move_short_vectors(
    bint storing, char* base, Py_ssize_t length, vec* work, Py_ssize_t step
) noexcept nogil:
    """Two or three reals each, with no gaps. That is too few to transpose."""
    cdef plane[3] run
    if not storing:
        run[0], run[1], run[2] = load(base), load(base + VECTOR_BYTES), load(base + (length - 1) * VECTOR_BYTES)
    if not storing and length == 2:
        work[0].re, work[step].re = evens(run[0], run[1]), odds(run[0], run[1])
    elif not storing:
        work[0].re, work[step].re, work[2 * step].re = thirds(run, 0), thirds(run, 1), thirds(run, 2)
    elif length == 2:
        store(base, weave_low(work[0].re, work[step].re))
        store(base + VECTOR_BYTES, weave_high(work[0].re, work[step].re))
    else:
        store(base, braid(work[0].re, work[step].re, work[2 * step].re, 0))
        store(base + VECTOR_BYTES, braid(work[0].re, work[step].re, work[2 * step].re, 1))
        store(base + 2 * VECTOR_BYTES, braid(work[0].re, work[step].re, work[2 * step].re, 2))


cdef inline Py_ssize_t move_whole_groups(
    bint storing, char* base, Py_ssize_t stride, Py_ssize_t step, Py_ssize_t length, const Pass* these, vec* work
) noexcept nogil:
    """The usual runs, with the groups in the innermost loop. Return how many groups that was."""
    cdef Py_ssize_t whole = <size_t>these.members // LANES, reals = length * PLANES, groups = these.groups
    cdef Py_ssize_t group, start, first
    cdef Lines lines
    if stride == ITEM_BYTES:
        for first in range(length):
            move_adjacent(
                storing, base + first * step, LANES, LANES * stride, whole, vec_rows(work + first * groups, 1)
            )
    elif step == ITEM_BYTES and QUAD <= reals <= SHORT_RUN:
        point_evenly(&lines, base, stride, LANES)
        for start from 0 <= start < reals by QUAD:
            first = min(start, reals - QUAD)
            for group in range(whole):
                move_step(
                    storing, QUAD, &lines, base + first * REAL_BYTES + group * LANES * stride, PLANES,
                    vec_rows(work + <size_t>first // PLANES * groups + group, groups),
                )
    elif step == ITEM_BYTES == 4 and 1 < length < 4 and stride == length * step:
        for group in range(whole):
            move_short_vectors(storing, base + group * LANES * stride, length, work + group, groups)
    else:
        return 0
    return whole


cdef inline void move_run(
    bint storing, char* base, Py_ssize_t stride, Py_ssize_t step, Py_ssize_t length, const Pass* these, vec* work
) noexcept nogil:
    """Groups past the last member repeat the first."""
    cdef Py_ssize_t group, count
    cdef Lines lines
    for group in range(move_whole_groups(storing, base, stride, step, length, these, work), these.groups):
        count = min(these.members - group * LANES, <Py_ssize_t>LANES)
        if count > 0 or not storing:
            point_evenly(&lines, base + (count > 0) * group * LANES * stride, stride, max(count, 1))
            transfer(storing, &lines, 0, step, length, vec_rows(work + group, these.groups))


cdef void load_one_run(
    char* base, Py_ssize_t stride, Py_ssize_t step, Py_ssize_t length, const Pass* these, vec* work
) noexcept nogil:
    move_run(False, base, stride, step, length, these, work)


cdef void store_one_run(
    char* base, Py_ssize_t stride, Py_ssize_t step, Py_ssize_t length, const Pass* these, vec* work
) noexcept nogil:
    move_run(True, base, stride, step, length, these, work)


cdef inline bint runs_down(View a, Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    return n == 1 or (m > 1 and llabs(a.row) < llabs(a.col))


cdef inline View view_of(void* data, Py_ssize_t row, Py_ssize_t col, Py_ssize_t itemsize) noexcept nogil:
    return View(<char*>data, row * itemsize, col * itemsize, REAL_BYTES)


cdef inline View staged(View a, Py_ssize_t m, Py_ssize_t n, Py_ssize_t groups, vec* work) noexcept nogil:
    """In the array's own order."""
    cdef bint down = runs_down(a, m, n)
    return view_of(work, 1 if down else n, m if down else 1, groups * <Py_ssize_t>sizeof(vec))


cdef inline void move_block(
    bint storing, View a, Py_ssize_t m, Py_ssize_t n, Py_ssize_t between, const Pass* these, vec* work
) noexcept nogil:
    cdef Py_ssize_t i
    if runs_down(a, m, n):
        a.row, a.col, m, n = a.col, a.row, n, m
    if a.row == n * a.col:
        m, n = 1, m * n
    for i in range(m):
        if storing:
            store_one_run(a.data + i * a.row, between * ITEM_BYTES, a.col, n, these, work + i * n * these.groups)
        else:
            load_one_run(a.data + i * a.row, between * ITEM_BYTES, a.col, n, these, work + i * n * these.groups)


cdef inline View in_vecs(
    View a, Py_ssize_t m, Py_ssize_t n, Py_ssize_t between, const Pass* these, vec* work
) noexcept nogil:
    """A block of an operand. Reals of adjacent members are vecs as they lie."""
    if between == 1 and not COMPLEX and these.members == these.groups * LANES:
        return a
    move_block(False, a, m, n, between, these, work)
    return staged(a, m, n, these.groups, work)


cdef inline void sum_products(
    bint shared, const Products* p, vec* out, View left, View right, Py_ssize_t depth, Py_ssize_t groups, bint adds
) noexcept nogil:
    """The first element of each result. The conjugation of `right` has been moved to `left` and to the sums.

    The two halves of an imaginary part are summed apart, so that A A^T is exactly symmetric and x^H x exactly real.
    """
    cdef plane empty = splat(empty_sum(p)), sign = splat(1 - 2 * p.conjugate_right)
    cdef vec[GROUPS] sums
    cdef plane[GROUPS] crossed
    cdef vec a, b, before
    cdef Py_ssize_t first, k, place
    cdef int group
    for first from 0 <= first < groups by GROUPS:
        for group in range(GROUPS):
            sums[group], crossed[group] = make(empty, empty), empty
        for k in range(depth):
            for group in range(GROUPS):
                place = (first + group) * <Py_ssize_t>sizeof(vec)
                a = load_vec(part(left, 0, k).data + place, VECTOR_BYTES)
                b = element(right, k, 0) if shared else load_vec(part(right, k, 0).data + place, VECTOR_BYTES)
                sums[group] = make(multiply_add(a.re, b.re, sums[group].re), multiply_add(a.re, b.im, sums[group].im))
                if COMPLEX:
                    sums[group].re = multiply_subtract(a.im, b.im, sums[group].re)
                    crossed[group] = multiply_add(a.im, b.re, crossed[group])
        for group in range(GROUPS):
            if adds or COMPLEX:
                before = out[first + group] if adds else make(empty, empty)
                if COMPLEX:
                    sums[group].im = sums[group].im + crossed[group]
                sums[group] = make(sums[group].re + before.re, multiply_add(sums[group].im, sign, before.im))
            out[first + group] = sums[group]


cdef inline void multiply_blocks(
    bint shared, const Products* p, View out, View left, View right, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth,
    Pass* these, bint adds,
) noexcept nogil:
    cdef Py_ssize_t groups = these.groups, i, j
    cdef vec* sums
    for i in range(m):
        for j in range(n):
            read_ahead(&these.ahead)
            sums = <vec*>part(out, i, j).data
            sum_products(shared, p, sums, part(left, i, 0), part(right, 0, j), depth, groups, adds)


cdef inline void pass_block(
    const Products* p, View out, View left, View right, Py_ssize_t m, Py_ssize_t n, Py_ssize_t step, Pass* these
) noexcept nogil:
    """One block of the results, whose sums go `step` terms at a time."""
    cdef vec[3][BLOCK * BLOCK * GROUPS] work
    cdef View sums = staged(out, m, n, these.groups, work[2]), of_left, of_right
    cdef Py_ssize_t k, depth
    if p.adds:
        move_block(False, out, m, n, p.members.out, these, work[2])
    for k from 0 <= k < p.depth.size by step:
        depth = min(step, p.depth.size - k)
        of_left = in_vecs(part(left, 0, k), m, depth, p.members.left, these, work[0])
        if COMPLEX and p.conjugate_left != p.conjugate_right:
            conjugate_all(work[0], m * depth * these.groups)
        if p.members.right:
            of_right = in_vecs(part(right, k, 0), depth, n, p.members.right, these, work[1])
            multiply_blocks(False, p, sums, of_left, of_right, m, n, depth, these, p.adds or k)
        else:
            multiply_blocks(True, p, sums, of_left, part(right, k, 0), m, n, depth, these, p.adds or k)
    move_block(True, out, m, n, p.members.out, these, work[2])


cdef void in_lanes(const Products* given) noexcept nogil:
    cdef Products p = given[0] if given.members.left else transposed(given)
    cdef View left = view_of(p.left, p.rows.left, p.depth.left, ITEM_BYTES)
    cdef View right = view_of(p.right, p.depth.right, p.columns.right, ITEM_BYTES)
    cdef View out = view_of(p.out, p.rows.out, p.columns.out, ITEM_BYTES)
    cdef Blocking block = blocking_of(&p)
    cdef Py_ssize_t most = block.turns * GROUPS * LANES, first, i, j
    cdef Pass these
    follow_all(&these.ahead, &p, most, p.rows.size * p.columns.size * pieces(p.depth.size, block.depth))
    for first from 0 <= first < p.members.size by most:
        these.members = min(p.members.size - first, most)
        these.groups = <size_t>(these.members + GROUPS * LANES - 1) // (GROUPS * LANES) * GROUPS
        for i from 0 <= i < p.rows.size by block.height:
            for j from 0 <= j < p.columns.size by block.width:
                pass_block(
                    &p, part(out, i, j), part(left, i, 0), part(right, 0, j), min(p.rows.size - i, block.height),
                    min(p.columns.size - j, block.width), block.depth, &these,
                )
        left.data += most * p.members.left * ITEM_BYTES
        right.data += most * p.members.right * ITEM_BYTES
        out.data += most * p.members.out * ITEM_BYTES
