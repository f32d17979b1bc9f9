# Gaussian elimination with partial pivoting, on banded systems that lie one to a lane.
#
# A row holds `width = lower + upper + 1` vecs, from its first column that is not yet eliminated. Each step moves the
# rows below the pivot one place left, which makes room for what a swap fills in, so a finished row is that of U.
# The row goes on with its right-hand side, or else with the step's swap and multipliers, for those that come later.

from libc.math cimport INFINITY

from pyx.simd.numbers cimport constant, is_zero, magnitude, minus_product, pick, plus, quotient, scaled, times
from pyx.simd.vector cimport choose, equal, greater, is_constant, lanes_of, mask, plane, splat, vec


cdef inline Py_ssize_t row_vecs(Py_ssize_t lower, Py_ssize_t width, bint carrying) noexcept nogil:
    return width + 1 + (0 if carrying else lower)


cdef inline void swap_where(mask where, vec* a, vec* b) noexcept nogil:
    a[0], b[0] = pick(where, b[0], a[0]), pick(where, a[0], b[0])


cdef inline void align_first_rows(vec* a, Py_ssize_t ld, Py_ssize_t lower, Py_ssize_t width) noexcept nogil:
    """They were loaded like the others, from a column left of the matrix."""
    cdef Py_ssize_t i, j
    for i in range(lower):
        for j in range(width):
            a[i * ld + j] = a[i * ld + j + lower - i] if j + lower - i < width else constant(0)


cdef inline unsigned eliminate(
    vec* top, Py_ssize_t ld, Py_ssize_t below, Py_ssize_t width, bint carrying
) noexcept nogil:
    """One step, on `below` rows under the `top` one. Return the lanes whose pivot is zero, or may be infinite."""
    cdef plane largest = magnitude(top[0]), chosen = splat(0)
    cdef Py_ssize_t i, j
    cdef vec multiplier, pivot
    cdef vec* row
    cdef mask swaps
    for i in range(1, below + 1):
        swaps = greater(magnitude(top[i * ld]), largest)
        largest, chosen = choose(swaps, magnitude(top[i * ld]), largest), choose(swaps, splat(i), chosen)
    for i in range(1, below + 1):
        if below > 1:
            swaps = equal(chosen, splat(i))
        if is_constant(below) or lanes_of(swaps):
            for j in range(width + carrying):
                swap_where(swaps, top + j, top + i * ld + j)
    pivot = top[0]
    for i in range(1, below + 1):
        row = top + i * ld
        multiplier = quotient(row[0], pivot)
        for j in range(1, width):
            # Rounded twice, as in LAPACK. A fused product would keep a singular matrix's pivot from cancelling.
            row[j - 1] = plus(row[j], scaled(times(multiplier, top[j]), splat(-1)))
        row[width - 1] = constant(0)
        if carrying:
            row[width] = minus_product(row[width], multiplier, top[width])
        else:
            top[width + i] = multiplier
    if not carrying:
        top[width].re = chosen
    return lanes_of(is_zero(pivot) | equal(magnitude(pivot), splat(INFINITY)))


cdef inline void substitute_forward(const vec* step, vec* x, Py_ssize_t below) noexcept nogil:
    """Repeat a step of `eliminate` on a right-hand side."""
    cdef Py_ssize_t i
    for i in range(1, below + 1):
        swap_where(equal(step[0].re, splat(i)), x, x + i)
    for i in range(1, below + 1):
        x[i] = minus_product(x[i], step[i], x[0])


cdef inline vec remainder(const vec* u, const vec* x, Py_ssize_t ldx, Py_ssize_t right) noexcept nogil:
    """Of a row with `right` elements beyond its diagonal. The newest unknown comes last, as it is still awaited."""
    cdef vec total = x[0]
    cdef Py_ssize_t j
    for j in range(right, 0, -1):
        total = minus_product(total, u[j], x[j * ldx])
    return total
