# One member at a time, with the vectors along the sums: for few results, and operands that are contiguous that way.
# Uses: streams.pxi

from libc.string cimport memcpy

from pyx.core.loops cimport pieces
from pyx.drivers.readahead cimport Readahead, read_ahead
from pyx.products.products cimport Mode, Products, advance, goes_in_fours
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.vector cimport (
    LANES, PLANES, QUAD, REAL_BYTES, lane, load, load_first, loose_real, multiply_add, partner, plane, splat, zip_high,
    zip_low,
)

cdef enum:
    DOT_DEPTH = 4096
    DOT_ROWS = 3
    DOT_COLUMNS = 3 - COMPLEX

cdef struct Signs:
    # Complex numbers have two sums, of (re re, im im) and of (re im, im re), with `left` first.
    plane straight, crossed


cdef inline plane load_some(const char* address, Py_ssize_t reals) noexcept nogil:
    return load(address) if reals == LANES else load_first(address, reals)


cdef inline plane folded(plane a, plane b) noexcept nogil:
    """Half as many partial sums of each, in turn."""
    return zip_low(a, b) + zip_high(a, b)


cdef inline plane across_quads(plane sums) noexcept nogil:
    if LANES > 2 * QUAD:
        sums += partner(sums, 2 * QUAD)
    return sums + partner(sums, QUAD) if LANES > QUAD else sums


cdef inline void add_terms(
    int rows, int columns, const Products* p, const char* left, const char* right, Py_ssize_t reals, plane* sums
) noexcept nogil:
    """A vector of terms, or fewer `reals`."""
    cdef plane[DOT_ROWS] held
    cdef plane factor
    cdef int i, j, component
    for i in range(rows):
        held[i] = load_some(left + i * p.rows.left * ITEM_BYTES, reals)
    for j in range(columns):
        factor = load_some(right + j * p.columns.right * ITEM_BYTES, reals)
        for component in range(PLANES):
            for i in range(rows):
                sums[(j * PLANES + component) * rows + i] = multiply_add(
                    held[i], factor, sums[(j * PLANES + component) * rows + i]
                )
            factor = partner(factor, 1)


cdef inline void store_total(const Products* p, plane straight, plane crossed, Signs signs, char* out) noexcept nogil:
    cdef loose_real* target = <loose_real*>out
    cdef int component
    if COMPLEX:
        straight, crossed = straight * signs.straight, crossed * signs.crossed
    straight = across_quads(folded(straight, crossed))
    if QUAD == 4:
        straight += partner(straight, 2)
    for component in range(PLANES):
        target[component] = target[component] + lane(straight, component) if p.adds else lane(straight, component)


cdef inline void dots_of(
    int rows, int columns, const Products* p, const char* left, const char* right, char* out, Signs signs
) noexcept nogil:
    cdef plane[DOT_ROWS * DOT_COLUMNS * PLANES] sums
    cdef Py_ssize_t reals = p.depth.size * PLANES, whole = reals & -LANES, done
    cdef int i, j
    for i in range(rows * columns * PLANES):
        sums[i] = splat(0)
    for done from 0 <= done < whole by LANES:
        add_terms(rows, columns, p, left + done * REAL_BYTES, right + done * REAL_BYTES, LANES, sums)
    if whole < reals:
        add_terms(rows, columns, p, left + whole * REAL_BYTES, right + whole * REAL_BYTES, reals & (LANES - 1), sums)
    for j in range(columns):
        for i in range(rows):
            store_total(
                p, sums[j * PLANES * rows + i], sums[(j * PLANES + COMPLEX) * rows + i], signs,
                out + (i * p.rows.out + j * p.columns.out) * ITEM_BYTES,
            )


cdef inline void rows_of_dots(int rows, const Products* p, Py_ssize_t i, Signs signs, Readahead* ahead) noexcept nogil:
    cdef const char* left = p.left + i * p.rows.left * ITEM_BYTES
    cdef const char* right
    cdef char* out
    cdef Py_ssize_t j
    for j from 0 <= j < p.columns.size by DOT_COLUMNS:
        right = p.right + j * p.columns.right * ITEM_BYTES
        out = p.out + (i * p.rows.out + j * p.columns.out) * ITEM_BYTES
        read_ahead(ahead)
        if p.columns.size - j == 1:
            dots_of(rows, 1, p, left, right, out, signs)
        elif p.columns.size - j == 2 or COMPLEX:
            dots_of(rows, 2, p, left, right, out, signs)
        else:
            dots_of(rows, DOT_COLUMNS, p, left, right, out, signs)


cdef inline void in_squares(Products* p, Signs signs) noexcept nogil:
    cdef Py_ssize_t steps = pieces(p.rows.size, DOT_ROWS) * pieces(p.columns.size, DOT_COLUMNS), member, i
    cdef Readahead ahead
    follow_all(&ahead, p, 1, steps)
    for member in range(p.members.size):
        for i from 0 <= i < p.rows.size by DOT_ROWS:
            if p.rows.size - i >= 3:
                rows_of_dots(3, p, i, signs, &ahead)
            elif p.rows.size - i == 2:
                rows_of_dots(2, p, i, signs, &ahead)
            else:
                rows_of_dots(1, p, i, signs, &ahead)
        advance(p, &p.members, ITEM_BYTES)


cdef inline void add_to_four(
    bint shared, const char* left, const char* right, Mode along, Py_ssize_t reals, plane* sums
) noexcept nogil:
    cdef plane first, second
    cdef int i
    for i in range(4):
        first = load_some(left + i * along.left * ITEM_BYTES, reals)
        second = load_some(right + (not shared) * i * along.right * ITEM_BYTES, reals)
        sums[i * PLANES] = multiply_add(first, second, sums[i * PLANES])
        if COMPLEX:
            sums[2 * i + 1] = multiply_add(first, partner(second, 1), sums[2 * i + 1])


cdef inline void in_fours(bint shared, const Products* p, Mode along, Signs signs) noexcept nogil:
    """The results along one mode, which are contiguous. Four are reduced together, and the last four may overlap."""
    cdef plane[4 * PLANES] sums
    cdef plane total
    cdef Py_ssize_t reals = p.depth.size * PLANES, whole = reals & -LANES, start, first, done
    cdef const char* left
    cdef const char* right
    cdef int i
    for start from 0 <= start < along.size by 4:
        first = min(start, along.size - 4)
        left, right = p.left + first * along.left * ITEM_BYTES, p.right + first * along.right * ITEM_BYTES
        for i in range(4 * PLANES):
            sums[i] = splat(0)
        for done from 0 <= done < whole by LANES:
            add_to_four(shared, left + done * REAL_BYTES, right + done * REAL_BYTES, along, LANES, sums)
        if whole < reals:
            add_to_four(shared, left + whole * REAL_BYTES, right + whole * REAL_BYTES, along, reals & (LANES - 1), sums)
        for i in range(4 * COMPLEX):
            sums[2 * i], sums[2 * i + 1] = sums[2 * i] * signs.straight, sums[2 * i + 1] * signs.crossed
        for i in range(4 * PLANES // QUAD):
            if QUAD == 2:
                total = folded(sums[2 * i], sums[2 * i + 1])
            else:
                total = folded(folded(sums[4 * i], sums[4 * i + 2]), folded(sums[4 * i + 1], sums[4 * i + 3]))
            total = across_quads(total)
            memcpy(p.out + first * ITEM_BYTES + 16 * i, &total, 16)


cdef void by_dots(const Products* given) noexcept nogil:
    cdef Products p = given[0]
    cdef plane of_left = splat(1 - 2 * p.conjugate_left), of_right = splat(1 - 2 * p.conjugate_right)
    cdef Signs signs = Signs(zip_low(splat(1), -of_left * of_right), zip_low(of_right, of_left))
    cdef Py_ssize_t member
    cdef Readahead ahead
    if not goes_in_fours(&p):
        in_squares(&p, signs)
    elif p.rows.size == 1:
        in_fours(False, &p, p.members, signs)
    else:
        follow_all(&ahead, &p, 1, 1)
        for member in range(p.members.size):
            read_ahead(&ahead)
            in_fours(True, &p, p.rows, signs)
            advance(&p, &p.members, ITEM_BYTES)
