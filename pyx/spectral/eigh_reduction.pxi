# Reduces Hermitian matrices, by their lower triangles, to real tridiagonal ones: LAPACK's hetd2 and ungtr.
# The reflectors lie below the subdiagonal, and their taus in the first row.

from pyx.qr.householder cimport form_column, make_reflector, plus_inner
from pyx.simd.numbers cimport constant, minus_product, plus, scaled, times
from pyx.simd.vector cimport splat, vec


cdef inline void multiply_rows(
    int rows, const vec* a, Py_ssize_t ld, Py_ssize_t top, const vec* v, vec* w
) noexcept nogil:
    """Add to w = -A v the terms of these rows of the triangle, and of their mirror images."""
    cdef vec[2] sums, factors
    cdef vec element, mirrored
    cdef Py_ssize_t j
    cdef int i
    for i in range(rows):
        factors[i], sums[i] = scaled(v[top + i], splat(-1)), constant(0)
    for j in range(top):
        mirrored = w[j]
        for i in range(rows):
            element = a[(top + i) * ld + j]
            sums[i], mirrored = minus_product(sums[i], element, v[j]), plus_inner(mirrored, element, factors[i])
        w[j] = mirrored
    if rows == 2:
        element = a[(top + 1) * ld + top]
        sums[0], sums[1] = plus_inner(sums[0], element, factors[1]), minus_product(sums[1], element, v[top])
    for i in range(rows):
        w[top + i] = plus(sums[i], scaled(factors[i], a[(top + i) * (ld + 1)].re))


cdef inline void update_rows(
    int rows, vec* a, Py_ssize_t ld, Py_ssize_t top, const vec* v, const vec* w
) noexcept nogil:
    """Add v w^H + w v^H to these rows of the triangle."""
    cdef vec[2] own_v, own_w
    cdef vec other_v, other_w
    cdef vec* element
    cdef Py_ssize_t j
    cdef int i
    for i in range(rows):
        own_v[i], own_w[i] = v[top + i], w[top + i]
    for j in range(top + 1):
        other_v, other_w = v[j], w[j]
        for i in range(rows):
            element = a + (top + i) * ld + j
            element[0] = plus_inner(plus_inner(element[0], other_w, own_v[i]), other_v, own_w[i])
    if rows == 2:
        element = a + (top + 1) * (ld + 1)
        element[0] = plus_inner(plus_inner(element[0], own_w[1], own_v[1]), own_v[1], own_w[1])


cdef inline void find_reflector(vec* a, Py_ssize_t ld, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    a[k + 1] = make_reflector(a + (k + 1) * ld + k, ld, n - k - 1)


cdef void reflect_both_sides(vec* a, Py_ssize_t ld, Py_ssize_t n, Py_ssize_t k, vec* room) noexcept nogil:
    """Apply reflector k to what lies below and beside it. The room is for 2 n vecs."""
    cdef Py_ssize_t size = n - k - 1, i
    cdef vec tau = a[k + 1], overlap = constant(0)
    cdef vec* v = room
    cdef vec* w = room + n
    a += (k + 1) * (ld + 1)
    v[0] = constant(1)
    for i in range(1, size):
        v[i] = a[i * ld - 1]
    if size & 1:
        multiply_rows(1, a, ld, 0, v, w)
    for i from size & 1 <= i < size by 2:
        multiply_rows(2, a, ld, i, v, w)
    for i in range(size):
        w[i] = times(w[i], tau)
        overlap = plus_inner(overlap, w[i], v[i])
    overlap = scaled(times(overlap, tau), splat(0.5))
    for i in range(size):
        w[i] = minus_product(w[i], overlap, v[i])
    if size & 1:
        update_rows(1, a, ld, 0, v, w)
    for i from size & 1 <= i < size by 2:
        update_rows(2, a, ld, i, v, w)


cdef void form_basis(vec* a, Py_ssize_t ld, Py_ssize_t n) noexcept nogil:
    """Replace the reflectors by their product."""
    cdef Py_ssize_t i, k
    for k in reversed(range(1, n)):
        for i in range(k + 1, n):
            a[i * ld + k] = a[i * ld + k - 1]
        form_column(a + ld + 1, ld, n - 1, n - 1, a[k], k - 1)
    for k in range(n):
        a[k] = a[k * ld] = constant(k == 0)
