# Built for each instruction set.
"""Decides whether a matrix is exactly singular, by elimination modulo a prime.

Floats are dyadic rationals, so each has a residue. A determinant that is not 0 modulo a prime is not 0. One that is 0
modulo both of ours counts as 0: by chance, that happens to one regular matrix in 2 * 10**17.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from pyx.runtime.pool cimport Team, interrupted, share

cdef enum:
    # Drawn at random, so that no ordinary number is their multiple. Each is 1 modulo 4, and so has a root of -1.
    FIRST_PRIME = 480494809
    FIRST_ROOT = 165664580
    SECOND_PRIME = 496600369
    SECOND_ROOT = 109989231
    BLOCK = 64  # products that a 64-bit sum has room for
    STRIP = 128  # rows that are summed at a time
    SHARED_COLUMNS = 32
    TILE = 4  # columns that take their terms together
    EXPONENTS = 2048

cdef uint32_t[2][EXPONENTS] powers_of_two

cdef struct Elimination:
    Matrix a
    bint second  # which prime
    bint finite
    Py_ssize_t n
    uint32_t* columns  # a finished one is minus its multipliers
    Py_ssize_t first, stop  # the finished columns that are being applied


cdef inline uint32_t residue(bint second, uint64_t value) noexcept nogil:
    return value % <uint64_t>SECOND_PRIME if second else value % <uint64_t>FIRST_PRIME


cdef inline uint32_t prime(bint second) noexcept nogil:
    return <uint32_t>SECOND_PRIME if second else <uint32_t>FIRST_PRIME


cdef uint32_t negated_inverse(bint second, uint32_t value) noexcept nogil:
    """By Euclid's algorithm."""
    cdef uint32_t other = prime(second)
    cdef int32_t factor = -1, other_factor = 0
    while value > 1:
        factor, other_factor = other_factor - <int32_t>(other // value) * factor, factor
        value, other = other % value, value
    return factor + (prime(second) if factor < 0 else 0)


cdef inline uint64_t read_real(const char* address, int real_bytes, bint second, bint* finite) noexcept nogil:
    """A number below 2**58 with the residue of the real times 2**1075."""
    cdef float narrow
    cdef double wide
    cdef uint64_t word, exponent, fraction
    if real_bytes == 4:
        memcpy(&narrow, address, 4)
        wide = narrow
    else:
        memcpy(&wide, address, 8)
    memcpy(&word, &wide, 8)
    exponent, fraction = word >> 52 & (EXPONENTS - 1), word << 12 >> 12
    finite[0] &= exponent < EXPONENTS - 1
    fraction |= <uint64_t>(exponent > 0) << 52
    if word >> 63:
        fraction = (<uint64_t>prime(second) << 25) - fraction
    return <uint64_t>residue(second, fraction) * powers_of_two[second][exponent]


cdef void read_columns(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Elimination* e = <Elimination*>context
    cdef Matrix a = e.a
    cdef uint64_t root = <uint64_t>SECOND_ROOT if e.second else <uint64_t>FIRST_ROOT, value
    cdef Py_ssize_t first = item * SHARED_COLUMNS, band, i, j
    cdef const char* address
    cdef bint finite = True, second = e.second
    for band from 0 <= band < a.n by BLOCK:
        for j in range(first, min(first + SHARED_COLUMNS, a.n)):
            for i in range(band, min(band + BLOCK, a.n)):
                address = a.data + i * a.row + j * a.col
                value = read_real(address, a.real_bytes, second, &finite)
                if a.is_complex:
                    value += root * residue(second, read_real(address + a.real_bytes, a.real_bytes, second, &finite))
                e.columns[j * a.n + i] = residue(second, value)
    if not finite:
        e.finite = False


cdef void update(const Elimination* e, uint32_t* column, Py_ssize_t stop, Py_ssize_t bottom) noexcept nogil:
    """Apply the eliminations of columns `e.first` to `stop`, to the rows above `bottom`."""
    cdef Py_ssize_t n = e.n, steps = stop - e.first, top, height, i, j
    cdef const uint32_t* block = e.columns + e.first * n
    cdef uint32_t* factors = column + e.first
    cdef uint64_t[STRIP] sums
    cdef bint second = e.second
    for top from e.first <= top < (bottom if steps else 0) by STRIP:
        height = min(bottom - top, <Py_ssize_t>STRIP)
        for i in range(height):
            sums[i] = column[top + i]
        for j from 0 <= j < steps by 4:
            if top == e.first:
                for i in range(j, min(j + 4, steps)):
                    factors[i] = residue(second, sums[i] + products_above(block + top + i, n, factors, j, i))
            i = min(j + 4, steps) if top == e.first else 0
            if j + 4 <= steps:
                add_multiples(1, sums + i, block + j * n + top + i, n, factors + j, height - i)
            else:
                for i in range(i, height):
                    sums[i] += products_above(block + top + i, n, factors, j, steps)
        for i in range(steps if top == e.first else 0, height):
            column[top + i] = residue(second, sums[i])


cdef void update_below(const Elimination* e, uint32_t* columns, Py_ssize_t top) noexcept nogil:
    """Apply a whole block to a strip of rows below it, in TILE columns."""
    cdef Py_ssize_t n = e.n, height = min(n - top, <Py_ssize_t>STRIP), i, j
    cdef uint64_t[TILE * STRIP] sums
    cdef bint second = e.second
    for j in range(TILE):
        for i in range(height):
            sums[j * STRIP + i] = columns[j * n + top + i]
    for j from e.first <= j < e.stop by 4:
        add_multiples(TILE, sums, e.columns + j * n + top, n, columns + j, height)
    for j in range(TILE):
        for i in range(height):
            columns[j * n + top + i] = residue(second, sums[j * STRIP + i])


cdef inline void add_multiples(
    int width, uint64_t* sums, const uint32_t* b, Py_ssize_t n, const uint32_t* factors, Py_ssize_t count
) noexcept nogil:
    """Of four columns, to each of `width`."""
    cdef uint32_t[TILE][4] f
    cdef uint32_t b0, b1, b2, b3
    cdef Py_ssize_t i
    cdef int j
    for j in range(width):
        for i in range(4):
            f[j][i] = factors[j * n + i]
    for i in range(count):
        b0, b1, b2, b3 = b[i], b[n + i], b[2 * n + i], b[3 * n + i]
        for j in range(width):
            sums[j * STRIP + i] += (
                <uint64_t>f[j][0] * b0 + <uint64_t>f[j][1] * b1 + <uint64_t>f[j][2] * b2 + <uint64_t>f[j][3] * b3
            )


cdef inline uint64_t products_above(
    const uint32_t* row, Py_ssize_t n, const uint32_t* factors, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t j
    for j in range(first, stop):
        total += <uint64_t>row[j * n] * factors[j]
    return total


cdef void update_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Elimination* e = <Elimination*>context
    cdef Py_ssize_t first = e.stop + item * SHARED_COLUMNS, stop = min(first + SHARED_COLUMNS, e.n), top, j
    cdef Py_ssize_t tiled = stop - (stop - first) % TILE
    for j in range(first, stop):
        update(e, e.columns + j * e.n, e.stop, e.stop if j < tiled else e.n)
    for top from e.stop <= top < e.n by STRIP:
        for j from first <= j < tiled by TILE:
            update_below(e, e.columns + j * e.n, top)


cdef bint finish_column(const Elimination* e, Py_ssize_t k) noexcept nogil:
    """Return whether it has a pivot. Any that is not 0 will do."""
    cdef Py_ssize_t n = e.n, row = k, i
    cdef uint32_t* column = e.columns + k * n
    cdef uint64_t inverse
    while row < n and column[row] == 0:
        row += 1
    if row == n or k == n - 1:
        return row < n
    for i from e.first * n <= i < (n * n if row > k else 0) by n:
        e.columns[i + k], e.columns[i + row] = e.columns[i + row], e.columns[i + k]
    inverse = negated_inverse(e.second, column[k])
    for i in range(k + 1, n):
        column[i] = residue(e.second, column[i] * inverse)
    return True


cdef Py_ssize_t eliminate(Elimination* e, Team* team) noexcept nogil:
    cdef Py_ssize_t n = e.n, first, k
    share(team if n > BLOCK else NULL, read_columns, e, (n - 1) // SHARED_COLUMNS + 1)
    if not e.finite or interrupted():
        return n
    for first from 0 <= first < n by BLOCK:
        e.first, e.stop = first, min(first + BLOCK, n)
        for k in range(first, e.stop):
            update(e, e.columns + k * n, k, n)
            if not finish_column(e, k):
                return k
        if e.stop < n:
            share(team, update_share, e, (n - e.stop - 1) // SHARED_COLUMNS + 1)
            if interrupted():
                break
    return n


cdef Py_ssize_t first_dependent_column(Matrix a, Team* team) noexcept nogil:
    cdef Elimination e = Elimination(a, False, True, a.n, <uint32_t*>malloc(a.n * a.n * sizeof(uint32_t)), 0, 0)
    if e.columns == NULL:
        return NO_MEMORY
    cdef Py_ssize_t column = eliminate(&e, team)
    if column < a.n:
        e.second = True
        column = max(column, eliminate(&e, team))
    free(e.columns)
    return column


cdef void fill_powers(bint second) noexcept:
    """A subnormal has the scale of the least exponent."""
    cdef int exponent
    powers_of_two[second][0] = powers_of_two[second][1] = 2
    for exponent in range(2, EXPONENTS):
        powers_of_two[second][exponent] = residue(second, 2 * powers_of_two[second][exponent - 1])


fill_powers(False)
fill_powers(True)
