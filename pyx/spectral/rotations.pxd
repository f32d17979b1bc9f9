# Plane rotations, a member to each lane. A lane that has converged gets the identity, which changes no bit but the sign
# of a zero.

from pyx.simd.numbers cimport EXPONENT_BIAS, FRACTION_BITS, absolute, make, power_bits
from pyx.simd.vector cimport PLANES, greater, mask, multiply_add, multiply_subtract, plane, vec

cdef enum:
    ROTATED_ROWS = 4 // PLANES  # side by side, to hide the latency of each

cdef struct Rotation:
    plane cosine, sine


cdef inline mask couples(plane square, plane before, plane after) noexcept nogil:
    """LAPACK's test of an off-diagonal element, by its square and its neighbours on the diagonal of a scaled matrix."""
    cdef plane roundoff_squared = power_bits(EXPONENT_BIAS - 2 * FRACTION_BITS - 2)
    return greater(square, multiply_add(absolute(before * after), roundoff_squared, power_bits(1)))


cdef inline void rotate_rows(int rows, vec* z, Py_ssize_t ld, const Rotation* sweep, Py_ssize_t count) noexcept nogil:
    cdef vec[ROTATED_ROWS] left
    cdef vec right
    cdef plane c, s
    cdef Py_ssize_t j
    cdef int i
    for i in range(rows):
        left[i] = z[i * ld]
    for j in range(count):
        c, s = sweep[j].cosine, sweep[j].sine
        for i in range(rows):
            right = z[i * ld + j + 1]
            z[i * ld + j] = make(multiply_add(c, left[i].re, s * right.re), multiply_add(c, left[i].im, s * right.im))
            left[i] = make(
                multiply_subtract(s, left[i].re, c * right.re), multiply_subtract(s, left[i].im, c * right.im)
            )
    for i in range(rows):
        z[i * ld + count] = left[i]


cdef inline void rotate_columns(
    vec* z, Py_ssize_t ld, Py_ssize_t rows, const Rotation* sweep, Py_ssize_t count
) noexcept nogil:
    """For each j in turn, columns (x, y) = (j, j + 1) become (c x + s y, c y - s x)."""
    cdef Py_ssize_t whole = rows // ROTATED_ROWS * ROTATED_ROWS, i
    for i from 0 <= i < whole by ROTATED_ROWS:
        rotate_rows(ROTATED_ROWS, z + i * ld, ld, sweep, count)
    if rows - whole & 2:
        rotate_rows(2, z + whole * ld, ld, sweep, count)
    if rows & 1:
        rotate_rows(1, z + (rows - 1) * ld, ld, sweep, count)
