# The SVD of scaled, finite matrices with m >= n > 0, one to a lane: A = U S W^T, where W is the conjugate of V.

from pyx.qr.householder cimport make_reflector, reflect
from pyx.simd.lanes cimport Vectors, vectors
from pyx.simd.numbers cimport absolute, conjugate, constant, make, pick, scaled
from pyx.simd.vector cimport choose, greater, lanes_of, mask, plane, splat, vec
from pyx.spectral.bidiagonal cimport Bidiagonal, diagonalise, packed_entry, packed_rows
from pyx.spectral.rotations cimport Rotation

cdef struct Reflectors:
    # Number k starts at element k of column k.
    Vectors columns
    vec* taus
    Py_ssize_t length, count

cdef struct Reduction:
    # A = Q B P^T, where B is bidiagonal. P leaves the first row alone.
    Reflectors q, p


cdef inline vec* entry_of(Vectors columns, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return columns.first + i * columns.step + j * columns.spacing


cdef inline Vectors columns_from(Vectors columns, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return vectors(entry_of(columns, i, j), columns.spacing, columns.step)


cdef inline Py_ssize_t svd_vecs(Py_ssize_t n) noexcept nogil:
    """The room that `prepare` needs."""
    return 9 * n + 2 * packed_rows(n) * n


cdef inline void prepare(
    Reduction* reduction, Bidiagonal* b, vec* room, Vectors a, Py_ssize_t m, Py_ssize_t n, bint with_vectors
) noexcept nogil:
    """`a` are the matrix's columns."""
    cdef Py_ssize_t size = packed_rows(n) * n, side, i
    reduction.q = Reflectors(a, room, m, n)
    reduction.p = Reflectors(vectors(entry_of(a, 0, 1), a.step, a.spacing), room + n, n - 1, n - 1)
    b.d, b.e, b.inside = <plane*>(room + 2 * n), <plane*>(room + 3 * n), <mask*>(room + 4 * n)
    for side in range(2):
        b.turns[side] = <Rotation*>(room + (5 + 2 * side) * n)
        b.vectors[side] = room + 9 * n + side * size if with_vectors else NULL
        if with_vectors:
            for i in range(size):
                b.vectors[side][i] = constant(0)
            for i in range(n):
                packed_entry(b.vectors[side], n, i, i)[0] = splat(1)


cdef inline plane eliminate(const Reflectors* h, Py_ssize_t k, Py_ssize_t width) noexcept nogil:
    """Clear column k below the diagonal, in a matrix of this width, and return what is left on the diagonal."""
    cdef vec* v = entry_of(h.columns, k, k)
    h.taus[k] = make_reflector(v, h.columns.step, h.length - k)
    reflect(v, h.columns.step, h.length - k, conjugate(h.taus[k]), columns_from(h.columns, k, k + 1), width - k - 1)
    return v.re


cdef inline void apply_reflectors(const Reflectors* h, Vectors target, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    for k in reversed(range(h.count)):
        reflect(entry_of(h.columns, k, k), h.columns.step, h.length - k, h.taus[k], columns_from(target, k, 0), width)


cdef inline void decompose(
    const Reduction* reductions, Bidiagonal* b, Py_ssize_t groups, Py_ssize_t m, Py_ssize_t n
) noexcept nogil:
    """Leave the singular values in each `b.d`, descending."""
    cdef Py_ssize_t g, k
    for k in range(n):
        for g in range(groups):
            b[g].d[k] = eliminate(&reductions[g].q, k, n)
        for g in range(groups if k + 1 < n else 0):
            b[g].e[k] = eliminate(&reductions[g].p, k, m)
    diagonalise(b, groups, n)
    for g in range(groups):
        drop_signs(b + g, n)
        sort_values(b + g, n)


cdef inline void drop_signs(Bidiagonal* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef plane sign
    for j in range(n):
        sign, b.d[j] = choose(greater(splat(0), b.d[j]), splat(-1), splat(1)), absolute(b.d[j])
        for i in range(packed_rows(n) if b.vectors[0] != NULL else 0):
            b.vectors[1][i * n + j] = scaled(b.vectors[1][i * n + j], sign)


cdef inline void order_pair(Bidiagonal* b, Py_ssize_t n, Py_ssize_t j, Py_ssize_t other) noexcept nogil:
    cdef mask swaps = greater(b.d[other], b.d[j])
    cdef vec* row = b.vectors[0]
    cdef Py_ssize_t i
    b.d[j], b.d[other] = choose(swaps, b.d[other], b.d[j]), choose(swaps, b.d[j], b.d[other])
    for i in range(2 * packed_rows(n) if row != NULL and lanes_of(swaps) else 0):  # the two sides lie together
        row[j], row[other] = pick(swaps, row[other], row[j]), pick(swaps, row[j], row[other])
        row += n


cdef inline void sort_values(Bidiagonal* b, Py_ssize_t n) noexcept nogil:
    """By Batcher's merge exchange (Knuth, algorithm 5.2.2M), whose comparisons are the same for all lanes."""
    cdef Py_ssize_t top = 1, p, q, r, distance, j
    while 2 * top < n:
        top *= 2
    p = top
    while p:
        q, r, distance = top, 0, p
        while distance:
            for j in range(n - distance):
                if j & p == r:
                    order_pair(b, n, j, j + distance)
            distance, q, r = q - p, q // 2, p
        p //= 2


cdef inline void singular_vectors(
    const Reduction* reduction, const Bidiagonal* b, bint right, Vectors target, Py_ssize_t length, Py_ssize_t width
) noexcept nogil:
    """Write the columns of U, or of W, and continue them as the identity to a `length` x `width` matrix."""
    cdef Py_ssize_t n = reduction.q.count, i, j
    for i in range(length):
        for j in range(n if i < n else 0):  # adding 0 removes the signs of zeros, which depend on the other lanes
            entry_of(target, i, j)[0] = make(packed_entry(b.vectors[right], n, i, j)[0] + splat(0), splat(0))
        for j in range(n if i < n else 0, width):
            entry_of(target, i, j)[0] = constant(i == j)
    if right:
        apply_reflectors(&reduction.p, columns_from(target, 1, 0), n)
    else:
        apply_reflectors(&reduction.q, target, min(width, reduction.q.length))
