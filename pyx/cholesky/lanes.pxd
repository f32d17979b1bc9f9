# Cholesky with one matrix in each lane. Only the lower triangle is read.

from pyx.drivers.body cimport Interleaved
from pyx.simd.lanes cimport subtract_dots, vectors
from pyx.simd.numbers cimport COMPLEX, conjugate, constant, everywhere, make, scaled
from pyx.simd.vector cimport choose, greater, plane, rarely, splat, square_root, vec


cdef inline void factor_column(Interleaved matrices, Py_ssize_t ld, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """A leading minor that is not positive leaves 0 or NaN on the diagonal."""
    cdef Py_ssize_t group, i
    cdef vec* a
    cdef vec* row
    cdef vec* column
    cdef plane inverse
    for group in range(matrices.groups):
        a = matrices.a + group * matrices.spacing
        row, column = matrices.extra + group * matrices.spacing if COMPLEX else a + k * ld, a + k * ld + k
        for i in range(k * COMPLEX):
            row[i] = conjugate(a[k * ld + i])
        subtract_dots(n - k, False, vectors(column, ld, 0), vectors(row, 0, 1), vectors(a + k * ld, ld, 1), k, NULL)
        column[0] = make(square_root(column[0].re), splat(0))
    for group in range(matrices.groups if k + 1 < n else 0):
        column = matrices.a + group * matrices.spacing + k * ld + k
        inverse = splat(1) / column[0].re  # a root is never so extreme that this leaves the range
        for i in range(1, n - k):
            column[i * ld] = scaled(column[i * ld], inverse)


cdef inline void factor_small(Interleaved matrices, int n) noexcept nogil:
    """Up to UNROLLED_SIZE. Compilers would not unroll a loop this large."""
    factor_column(matrices, n, n, 0)
    factor_column(matrices, n, n, 1)
    if n > 2:
        factor_column(matrices, n, n, 2)
    if n > 3:
        factor_column(matrices, n, n, 3)


cdef inline plane first_failure(const vec* a, Py_ssize_t ld, Py_ssize_t n) noexcept nogil:
    """After a failure, the rest of the diagonal is NaN."""
    cdef plane info = splat(0)
    cdef Py_ssize_t k
    if rarely(not everywhere(greater(a[(n - 1) * (ld + 1)].re, splat(0)))):
        for k in reversed(range(n)):
            info = choose(greater(a[k * ld + k].re, splat(0)), info, splat(k + 1))
    return info


cdef inline void clear_upper(vec* a, Py_ssize_t ld, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i + 1, n):
            a[i * ld + j] = constant(0)


cdef inline void multiply_inverses(
    vec* x, Py_ssize_t ld, Py_ssize_t n, const vec* w, vec* column, bint conjugated
) noexcept nogil:
    """x = w^H w, exactly Hermitian, for a lower triangle w with n to a row. `column` is room for one."""
    cdef Py_ssize_t i, j
    cdef vec value
    for i in range(n):
        for j in range(i, n):
            column[j] = scaled(conjugate(w[j * n + i]), splat(-1))
        for j in range(i + 1):
            x[i * ld + j] = constant(0)
        subtract_dots(
            i + 1, True, vectors(x + i * ld, 1, 0), vectors(column + i, 0, 1), vectors(w + i * n, 1, n), n - i, NULL
        )
        for j in range(i):
            value = conjugate(x[i * ld + j]) if conjugated else x[i * ld + j]
            x[i * ld + j], x[j * ld + i] = value, conjugate(value)
        x[i * ld + i] = make(x[i * ld + i].re, splat(0))
