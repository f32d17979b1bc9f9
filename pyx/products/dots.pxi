# One member at a time, with the vectors along the sums: for few results, and operands that are contiguous that way.

from pyx.products.products cimport Products
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, lane, load, load_first, loose_real, multiply_add, partner, plane, prefetch, splat,
    zip_high, zip_low,
)

cdef enum:
    DOT_DEPTH = 4096
    DOT_ROWS = 3
    DOT_COLUMNS = 3 - COMPLEX

cdef struct Signs:
    # Complex numbers have two sums, of (re re, im im) and of (re im, im re), with `left` first.
    plane straight, crossed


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


cdef inline plane load_some(const char* address, Py_ssize_t reals) noexcept nogil:
    return load(address) if reals == LANES else load_first(address, reals)


cdef inline void store_total(const Products* p, plane straight, plane crossed, Signs signs, char* out) noexcept nogil:
    cdef loose_real* target = <loose_real*>out
    cdef int component
    if COMPLEX:
        straight, crossed = straight * signs.straight, crossed * signs.crossed
        straight = zip_low(straight, crossed) + zip_high(straight, crossed)
    if LANES > 8:
        straight += partner(straight, 8)
    if LANES > 4:
        straight += partner(straight, 4)
    if LANES > 2:
        straight += partner(straight, 2)
    if not COMPLEX:
        straight += partner(straight, 1)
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


cdef inline void rows_of_dots(
    int rows, const Products* p, const char* left, const char* right, char* out, Signs signs
) noexcept nogil:
    cdef Py_ssize_t remaining = p.columns.size
    while remaining >= DOT_COLUMNS:
        dots_of(rows, DOT_COLUMNS, p, left, right, out, signs)
        remaining -= DOT_COLUMNS
        right += DOT_COLUMNS * p.columns.right * ITEM_BYTES
        out += DOT_COLUMNS * p.columns.out * ITEM_BYTES
    if remaining == 2 and not COMPLEX:
        dots_of(rows, 2, p, left, right, out, signs)
    elif remaining:
        dots_of(rows, 1, p, left, right, out, signs)


cdef void by_dots(const Products* given) noexcept nogil:
    cdef Products p = given[0]
    cdef plane of_left = splat(1 - 2 * p.conjugate_left), of_right = splat(1 - 2 * p.conjugate_right)
    cdef Signs signs = Signs(zip_low(splat(1), -of_left * of_right), zip_low(of_right, of_left))
    cdef Py_ssize_t member, i
    cdef const char* left
    cdef const char* right
    cdef char* out
    for member in range(p.members.size):
        right = p.right + member * p.members.right * ITEM_BYTES
        for i from 0 <= i < p.rows.size by DOT_ROWS:
            left = p.left + (member * p.members.left + i * p.rows.left) * ITEM_BYTES
            out = p.out + (member * p.members.out + i * p.rows.out) * ITEM_BYTES
            if p.rows.size - i >= 3:
                rows_of_dots(3, &p, left, right, out, signs)
            elif p.rows.size - i == 2:
                rows_of_dots(2, &p, left, right, out, signs)
            else:
                rows_of_dots(1, &p, left, right, out, signs)
