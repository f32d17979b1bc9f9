# A matrix times its own transpose or adjoint takes half the work: one triangle is computed, and copied to the other.

cimport cython

from pyx.products.elements cimport inexact
from pyx.products.products cimport LIBRARY, REGISTER_TILES, Method, Products

cdef enum:
    MIRROR_BLOCK = 16
    LEAST_MIRRORED = 32


cdef inline bint is_mirrored(const Products* p, Method method) noexcept nogil:
    """The tiles are exactly symmetric anyway, so for them it must pay."""
    return (
        (method == LIBRARY or (method == REGISTER_TILES and p.depth.size >= LEAST_MIRRORED))
        and p.left == p.right and p.rows.size == p.columns.size >= LEAST_MIRRORED
        and p.rows.left == p.columns.right and p.depth.left == p.depth.right and p.members.left == p.members.right
        and not (p.conjugate_left and p.conjugate_right)
    )


cdef void mirror(bint hermitian, inexact* matrix, Py_ssize_t n, Py_ssize_t leading) noexcept nogil:
    """Copy the lower triangle to the upper, a few columns at a time so that whole cache lines are read."""
    cdef Py_ssize_t first = 0, end, row, column
    cdef inexact value
    while first < n:
        end = min(first + MIRROR_BLOCK, n)
        for row in range(end):
            for column in range(max(first, row + 1), end):
                value = matrix[column + row * leading]
                if inexact is cython.floatcomplex or inexact is cython.doublecomplex:
                    value = value.conjugate() if hermitian else value
                matrix[row + column * leading] = value
        first = end
