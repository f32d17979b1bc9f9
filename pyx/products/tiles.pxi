# One member at a time, in register tiles whose vectors lie along the result's rows. `right` is read where it lies, an
# element at a time. `left` is too, a strip of vectors at a time, or that strip is first packed on the stack.
# Uses: streams.pxi

from libc.string cimport memcpy

from pyx.core.loops cimport pieces
from pyx.drivers.readahead cimport LEAST_LEAD, Readahead, read_ahead
from pyx.products.products cimport Products, advance, empty_sum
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
    TILE_DEPTH = 256 // (1 + VECTOR_BYTES // 64)
    PER_VECTOR = LANES // PLANES  # elements

cdef struct Strip:
    # Its last vector may overlap the one before. Only a strip of one vector has fewer `reals` than that holds.
    char* left
    char* right
    char* out
    Py_ssize_t columns, step, left_last, out_last, reals
    plane empty
    plane real_signs, imag_signs  # of `left` times those parts of `right`, which are summed apart


cdef inline void tile_of(
    int vectors, int columns, const Products* p, const Strip* strip, const char* right, char* out
) noexcept nogil:
    cdef plane[TILE_SUMS] sums
    cdef plane[STRIP_VECTORS] held
    cdef plane factor
    cdef const char* left = strip.left
    cdef Py_ssize_t across = p.columns.right * ITEM_BYTES, k
    cdef int v, j
    if vectors * columns * PLANES > TILE_SUMS or columns * PLANES > 8:
        return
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
    for j in range(columns):
        for v in range(vectors):
            held[v] = sums[j * PLANES * vectors + v]
            if COMPLEX:
                held[v] = multiply_add(held[v], strip.real_signs, strip.empty)
                held[v] = multiply_add(partner(sums[(2 * j + 1) * vectors + v], 1), strip.imag_signs, held[v])
        store_column(vectors, p, strip, held, out + j * p.columns.out * ITEM_BYTES)


cdef inline void store_column(
    int vectors, const Products* p, const Strip* strip, plane* sums, char* out
) noexcept nogil:
    cdef int v
    if p.adds:
        for v in range(vectors - 1):
            sums[v] += load(out + v * VECTOR_BYTES)
        sums[vectors - 1] += load(out + strip.out_last) if vectors > 1 else load_first(out, strip.reals)
    for v in range(vectors - 1):
        store(out + v * VECTOR_BYTES, sums[v])
    store_some(out + strip.out_last, sums[vectors - 1], LANES if vectors > 1 else strip.reals)


cdef inline void strip_of(int vectors, const Products* p, const Strip* strip, Readahead* ahead) noexcept nogil:
    cdef Py_ssize_t most = min(TILE_SUMS // vectors, 8) // PLANES, remaining = strip.columns, columns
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


cdef void pack_vector(const Products* p, char* left, Py_ssize_t rows, plane* packed) noexcept nogil:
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


cdef void in_tiles(const Products* given) noexcept nogil:
    cdef plane[TILE_DEPTH * STRIP_VECTORS] packed
    cdef Products p = given[0]
    cdef Py_ssize_t m = p.rows.size, member, first, last, remaining, vectors, v
    # Far apart, a strip's vectors would evict one another while it is used again and again.
    cdef bint packs = m > 1 and (p.rows.left != 1 or (p.columns.size >= 32 and p.depth.left * ITEM_BYTES >= 512))
    cdef char* source
    cdef char* packed_from = NULL
    cdef Strip strip
    cdef plane of_left = splat(1 - 2 * p.conjugate_left), of_right = splat(1 - 2 * p.conjugate_right)
    strip.real_signs, strip.imag_signs = zip_low(splat(1), of_left), zip_low(-of_left * of_right, of_right)
    strip.empty, strip.reals = splat(empty_sum(&p)), min(m * PLANES, <Py_ssize_t>LANES)
    strip.step = STRIP_VECTORS * VECTOR_BYTES if packs else p.depth.left * ITEM_BYTES
    cdef Readahead ahead
    cdef Py_ssize_t steps = pieces(m, STRIP_VECTORS * PER_VECTOR) * pieces(p.columns.size * PLANES, 4)
    for member in range(p.members.size):
        ahead.streams = 0
        if (m + p.columns.size) * p.depth.size * ITEM_BYTES > LEAST_LEAD:  # the hardware follows smaller ones
            follow_all(&ahead, &p, 1, steps)
        first, strip.right = 0, p.right
        while first < m:
            remaining = <size_t>(m - first + PER_VECTOR - 1) // PER_VECTOR
            vectors = 2 if remaining == 4 else min(remaining, <Py_ssize_t>STRIP_VECTORS)
            last = max(0, min((vectors - 1) * PER_VECTOR, m - first - PER_VECTOR))
            source = p.left + first * p.rows.left * ITEM_BYTES
            strip.out = p.out + first * ITEM_BYTES
            strip.columns = min(first + vectors * PER_VECTOR, m) if p.lower else p.columns.size
            strip.left, strip.left_last, strip.out_last = source, last * ITEM_BYTES, last * ITEM_BYTES
            if packs:
                for v in range(vectors if source != packed_from or m > vectors * PER_VECTOR else 0):
                    pack_vector(
                        &p, source + min(v * PER_VECTOR, last) * p.rows.left * ITEM_BYTES, strip.reals // PLANES,
                        packed + v,
                    )
                packed_from, strip.left, strip.left_last = source, <char*>packed, (vectors - 1) * VECTOR_BYTES
            if vectors == 3:
                strip_of(3, &p, &strip, &ahead)
            elif vectors == 2:
                strip_of(2, &p, &strip, &ahead)
            else:
                strip_of(1, &p, &strip, &ahead)
            first += vectors * PER_VECTOR
        advance(&p, &p.members, ITEM_BYTES)
