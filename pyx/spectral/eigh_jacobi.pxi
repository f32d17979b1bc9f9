# Cyclic Jacobi for the smallest matrices, whose size is a constant. It works on lower triangles.

from pyx.drivers.body cimport Interleaved
from pyx.qr.householder cimport plus_inner, plus_square
from pyx.simd.lanes cimport fill_identity
from pyx.simd.numbers cimport absolute, conjugate, constant, minus_product, pick, scaled
from pyx.simd.vector cimport (
    as_bits, as_plane, choose, greater, lanes_of, mask, multiply_add, plane, splat, square_root, vec,
)
from pyx.spectral.rotations cimport couples

cdef enum:
    JACOBI_SIZE = 3
    JACOBI_SWEEPS = 30  # five are usual


cdef inline void turn(vec* x, vec* y, plane c, vec s) noexcept nogil:
    x[0], y[0] = minus_product(scaled(x[0], c), s, y[0]), plus_inner(scaled(y[0], c), s, x[0])


cdef inline void annihilate(vec* a, vec* v, int n, int p, int q) noexcept nogil:
    """Rotate element (q, p) away. `v` may be null."""
    cdef vec b = a[q * n + p], s, y
    cdef plane first = a[p * n + p].re, second = a[q * n + q].re, square = plus_square(splat(0), b)
    cdef mask active = couples(square, first, second)
    cdef plane half_gap = splat(0.5) * (second - first)
    cdef plane sign = as_plane(as_bits(half_gap) & as_bits(splat(-0.0)) | as_bits(splat(1)))
    cdef int r
    square = choose(active, square, splat(0))
    cdef plane radius = square_root(multiply_add(half_gap, half_gap, square))
    cdef plane run = choose(active, absolute(half_gap) + radius, splat(1))  # the tangent is sign * b / run
    cdef plane inverse = splat(1) / square_root(multiply_add(run, run, square)), c = run * inverse
    cdef plane change = sign * square / run
    s = scaled(pick(active, b, constant(0)), sign * inverse)
    a[p * n + p].re, a[q * n + q].re, a[q * n + p] = first - change, second + change, constant(0)
    for r in range(n):
        if r < p:
            turn(a + p * n + r, a + q * n + r, c, conjugate(s))
        elif r > q:
            turn(a + r * n + p, a + r * n + q, c, s)
        elif p < r < q:
            y = conjugate(a[q * n + r])
            turn(a + r * n + p, &y, c, s)
            a[q * n + r] = conjugate(y)
    if v != NULL:
        for r in range(n):
            turn(v + r * n + p, v + r * n + q, c, s)


cdef inline unsigned coupled_lanes(const vec* a, int n) noexcept nogil:
    cdef unsigned found = 0
    cdef int p, q
    for q in range(n):
        for p in range(q):
            found |= lanes_of(couples(plus_square(splat(0), a[q * n + p]), a[p * n + p].re, a[q * n + q].re))
    return found


cdef inline void annihilate_each(Interleaved matrices, vec* vectors, int n, int p, int q) noexcept nogil:
    cdef Py_ssize_t group
    for group in range(matrices.groups):
        annihilate(matrices.a + group * matrices.spacing, vectors + group * n * n if vectors else NULL, n, p, q)


cdef inline void jacobi(Interleaved matrices, vec* vectors, int n) noexcept nogil:
    """Leave the eigenvalues on the diagonals, and any eigenvectors in `vectors`, one group after another."""
    cdef Py_ssize_t group
    cdef unsigned coupled
    cdef int sweep
    for group in range(matrices.groups if vectors else 0):
        fill_identity(vectors + group * n * n, n, 0, n)
    for sweep in range(JACOBI_SWEEPS):
        annihilate_each(matrices, vectors, n, 0, 1)
        if n == 2:
            return
        annihilate_each(matrices, vectors, n, 0, 2)
        annihilate_each(matrices, vectors, n, 1, 2)
        coupled = 0
        for group in range(matrices.groups):
            coupled |= coupled_lanes(matrices.a + group * matrices.spacing, n)
        if not coupled:
            return


cdef inline void sort_small(plane* values, vec* v, int n) noexcept nogil:
    cdef int last, j, i
    cdef mask swaps
    cdef vec* row
    for last in reversed(range(n)):
        for j in range(last):
            swaps = greater(values[j], values[j + 1])
            values[j], values[j + 1] = choose(swaps, values[j + 1], values[j]), choose(swaps, values[j], values[j + 1])
            if v != NULL:
                for i in range(n):
                    row = v + i * n + j
                    row[0], row[1] = pick(swaps, row[1], row[0]), pick(swaps, row[0], row[1])
