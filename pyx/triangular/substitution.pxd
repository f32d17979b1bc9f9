# Substitution with one triangle in each lane.

from pyx.simd.lanes cimport subtract_dots, vectors
from pyx.simd.vector cimport vec


cdef inline void substitute_lower(
    const vec* t, Py_ssize_t row, Py_ssize_t col, Py_ssize_t n, bint unit, vec* x, Py_ssize_t ld, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const vec* diagonal = NULL
    for i in range(n):
        if not unit:
            diagonal = t + i * (row + col)
        subtract_dots(
            width, True, vectors(x + i * ld, 1, 0), vectors(t + i * row, 0, col), vectors(x, 1, ld), i, diagonal
        )


cdef inline void substitute_lanes(
    const vec* t, Py_ssize_t row, Py_ssize_t col, Py_ssize_t n, bint upper, bint unit, vec* x, Py_ssize_t ld,
    Py_ssize_t width,
) noexcept nogil:
    """Solve with a triangle. An upper one is a lower one read from its other end."""
    if upper:
        t, x = t + (n - 1) * (row + col), x + (n - 1) * ld
        row, col, ld = -row, -col, -ld
    substitute_lower(t, row, col, n, unit, x, ld, width)
