# One member at a time, in register tiles whose vectors lie along the result's rows. `right` is read where it lies, an
# element at a time. `left` is too, a strip of vectors at a time, or that strip is first packed on the stack.
# Uses: streams.pxi

from libc.string cimport memcpy

from pyx.core.loops cimport pieces
from pyx.drivers.readahead cimport LEAST_LEAD, Readahead, read_ahead
from pyx.products.products cimport Products, advance, empty_sum, is_dense
from pyx.simd.blocks cimport load_run
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES
from pyx.simd.transposes cimport Lines, point_evenly, store_some
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, VECTOR_BYTES, load, load_first, loose_real, multiply_add, partner, plane, splat,
    store, zip_low,
)
from pyx.simd.views cimport View

cdef enum:
    STRIP_VECTORS = 3
    TILE_SUMS = 12  # vectors, which leave registers for a column of the strip and one factor
    MOST_COLUMNS = 8  # of reals
    TILE_DEPTH = 256 // (1 + VECTOR_BYTES // 64)
    PER_VECTOR = LANES // PLANES  # elements

cdef struct Strip:
    # Its last vector may overlap the one before. Only a strip of one vector has fewer `reals` than that holds.
    char* left
    char* right
    char* out
    Py_ssize_t members, columns, step, left_last, out_last, reals
    char* spill_end  # up to here, whatever follows a column is written later. Masked stores can be slow
    plane empty
    plane real_signs, imag_signs  # of `left` times those parts of `right`, which are summed apart


cdef inline void sum_tile(
    int vectors, int columns, const Products* p, const Strip* strip, const char* left, const char* right, plane* sums
) noexcept nogil:
    cdef plane[STRIP_VECTORS] held
    cdef plane factor
    cdef Py_ssize_t across = p.columns.right * ITEM_BYTES, k
    cdef int v, j
    for j in range(vectors * columns * PLANES):
        sums[j] = strip.empty
    for k in range(p.depth.size):
        for v in range(vectors - 1):
            held[v] = load(left + v * VECTOR_BYTES)
        held[vectors - 1] = load(left + strip.left_last) if vectors > 1 else load_first(left, strip.reals)
        for j in range(columns * PLANES):
            factor = splat((<loose_real*>(right + j // PLANES * across))[j % PLANES])
            for v in range(vectors):
                sums[j * vectors + v] = multiply_add(held[v], factor, sums[j * vectors + v])
        left += strip.step
        right += p.depth.right * ITEM_BYTES


cdef inline void store_tile(
    int vectors, int columns, bint adds, bint whole, const Strip* strip, plane* sums, char* out, Py_ssize_t across
) noexcept nogil:
    cdef plane[STRIP_VECTORS] column
    cdef int v, j
    for j in range(columns):
        for v in range(vectors):
            column[v] = sums[j * PLANES * vectors + v]
            if COMPLEX:
                column[v] = multiply_add(column[v], strip.real_signs, strip.empty)
                column[v] = multiply_add(partner(sums[(2 * j + 1) * vectors + v], 1), strip.imag_signs, column[v])
        if adds:
            for v in range(vectors - 1):
                column[v] += load(out + v * VECTOR_BYTES)
            column[vectors - 1] += load(out + strip.out_last) if vectors > 1 else load_first(out, strip.reals)
        for v in range(vectors - 1):
            store(out + v * VECTOR_BYTES, column[v])
        store_some(out + (vectors > 1) * strip.out_last, column[vectors - 1], LANES if whole else strip.reals)
        out += across


cdef inline void tile_of(
    int vectors, int columns, const Products* p, const Strip* strip, const char* right, char* out
) noexcept nogil:
    """The same tile of each of the strip's members."""
    cdef plane[TILE_SUMS] sums
    cdef const char* left = strip.left
    cdef Py_ssize_t across = p.columns.out * ITEM_BYTES, member
    cdef bint whole
    if vectors * columns * PLANES > TILE_SUMS or columns * PLANES > MOST_COLUMNS:
        return
    for member in range(strip.members):
        sum_tile(vectors, columns, p, strip, left, right, sums)
        whole = vectors > 1 or strip.reals == LANES or out + columns * across + VECTOR_BYTES <= strip.spill_end
        if whole and not p.adds:
            store_tile(vectors, columns, False, True, strip, sums, out, across)
        else:
            store_tile(vectors, columns, p.adds, vectors > 1, strip, sums, out, across)
        left += p.members.left * ITEM_BYTES
        right += p.members.right * ITEM_BYTES
        out += p.members.out * ITEM_BYTES


cdef inline void strip_of(int vectors, const Products* p, const Strip* strip, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t most = min(TILE_SUMS // vectors, <int>MOST_COLUMNS) // PLANES, remaining = strip.columns, columns
    cdef const char* right = strip.right
    cdef char* out = strip.out
    while remaining:
        read_ahead(ahead)
        columns = remaining if remaining <= most else min((remaining + 1) >> 1, most)
        if columns == 1:
            tile_of(vectors, 1, p, strip, right, out)
        elif columns == 2:
            tile_of(vectors, 2, p, strip, right, out)
        elif columns == 3:
            tile_of(vectors, 3, p, strip, right, out)
        elif columns == 4:
            tile_of(vectors, 4, p, strip, right, out)
        elif columns == 5:
            tile_of(vectors, 5, p, strip, right, out)
        elif columns == 6:
            tile_of(vectors, 6, p, strip, right, out)
        elif columns == 7:
            tile_of(vectors, 7, p, strip, right, out)
        else:
            tile_of(vectors, 8, p, strip, right, out)
        remaining -= columns
        right += columns * p.columns.right * ITEM_BYTES
        out += columns * p.columns.out * ITEM_BYTES


cdef void pack_vector(const Products* p, char* left, plane* packed) noexcept nogil:
    cdef Py_ssize_t rows = min(p.rows.size, <Py_ssize_t>PER_VECTOR)
    cdef Py_ssize_t down = p.rows.left * ITEM_BYTES, along = p.depth.left * ITEM_BYTES, k, i
    cdef Lines lines
    if p.rows.left == 1:
        for k in range(p.depth.size):
            packed[k * STRIP_VECTORS] = load_first(left + k * along, rows * PLANES)
        return
    if not COMPLEX:
        point_evenly(&lines, left, down, rows)
        load_run(&lines, 0, along, p.depth.size, View(<char*>packed, STRIP_VECTORS * VECTOR_BYTES, REAL_BYTES, 0))
        return
    for k in range(p.depth.size):
        for i in range(PER_VECTOR):
            memcpy(<char*>&packed[k * STRIP_VECTORS] + i * ITEM_BYTES, left + min(i, rows - 1) * down, ITEM_BYTES)
        left += along


cdef inline void start_strip(Strip* strip, const Products* p, bint packs, Py_ssize_t together) noexcept nogil:
    """All that is the same for every strip."""
    cdef plane of_left = splat(1 - 2 * p.conjugate_left), of_right = splat(1 - 2 * p.conjugate_right)
    cdef Py_ssize_t m = p.rows.size, n = p.columns.size
    strip.real_signs, strip.imag_signs = zip_low(splat(1), of_left), zip_low(-of_left * of_right, of_right)
    strip.empty, strip.reals = splat(empty_sum(p)), min(m * PLANES, <Py_ssize_t>LANES)
    strip.step = STRIP_VECTORS * VECTOR_BYTES if packs else p.depth.left * ITEM_BYTES
    cdef bint in_order = min(together, p.members.size) == 1 or n * PLANES <= MOST_COLUMNS
    strip.spill_end = p.out + p.members.size * m * n * ITEM_BYTES if is_dense(p) and in_order else NULL


cdef void in_tiles(const Products* given) noexcept nogil:
    cdef plane[TILE_DEPTH * STRIP_VECTORS] packed
    cdef Products p = given[0]
    cdef Py_ssize_t m = p.rows.size, n = p.columns.size, nbytes = (m + n) * p.depth.size * ITEM_BYTES
    # Far apart, a strip's vectors would evict one another while it is used again and again.
    cdef bint packs = m > 1 and (p.rows.left != 1 or (n >= 32 and p.depth.left * ITEM_BYTES >= 512))
    cdef bint repacks = packs and (p.members.left or m > STRIP_VECTORS * PER_VECTOR)
    cdef Py_ssize_t together = 1 if repacks or nbytes > LEAST_LEAD // 2 else <int>LEAST_LEAD // <int>nbytes
    cdef Py_ssize_t tiles = pieces(m, STRIP_VECTORS * PER_VECTOR) * pieces(n * PLANES, 4)
    cdef Py_ssize_t member, first, last, remaining, vectors, v
    cdef Readahead ahead
    cdef Strip strip
    start_strip(&strip, &p, packs, together)
    for member from 0 <= member < p.members.size by together:
        first, ahead.streams, strip.right, strip.members = 0, 0, p.right, min(together, p.members.size - member)
        if nbytes > LEAST_LEAD:  # the hardware follows smaller ones
            follow_all(&ahead, &p, 1, tiles)
        while first < m:
            remaining = <size_t>(m - first + PER_VECTOR - 1) // PER_VECTOR
            vectors = 2 if remaining == 4 else min(remaining, <Py_ssize_t>STRIP_VECTORS)
            last = max(0, min((vectors - 1) * PER_VECTOR, m - first - PER_VECTOR))
            strip.left, strip.out = p.left + first * p.rows.left * ITEM_BYTES, p.out + first * ITEM_BYTES
            strip.left_last = strip.out_last = last * ITEM_BYTES
            strip.columns = min(first + vectors * PER_VECTOR, m) if p.lower else n
            if packs:
                for v in range(vectors if repacks or member == 0 else 0):
                    pack_vector(&p, strip.left + min(v * PER_VECTOR, last) * p.rows.left * ITEM_BYTES, packed + v)
                strip.left, strip.left_last = <char*>packed, (vectors - 1) * VECTOR_BYTES
            if vectors == 3:
                strip_of(3, &p, &strip, &ahead)
            elif vectors == 2:
                strip_of(2, &p, &strip, &ahead)
            else:
                strip_of(1, &p, &strip, &ahead)
            first += vectors * PER_VECTOR
        advance(&p, &p.members, strip.members * ITEM_BYTES)
