# Products in plain loops, which the compiler vectorises. They conjugate nothing.

cimport cython
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memchr

from pyx.products.elements cimport element, truth
from pyx.products.products cimport Mode, Products

cdef enum:
    TINY = 6  # rows and terms
    TRUTHS_AT_ONCE = 64
    STRIP = 1024  # rows of a column that stay in L1 while it is added up

# C11's macros, which glibc hides from Clang.
cdef extern from * nogil:
    float complex CMPLXF "__builtin_complex"(float, float)
    double complex CMPLX "__builtin_complex"(double, double)


cdef inline element times(element x, element y) noexcept nogil:
    # C's own complex product calls a library to rescue infinities, which BLAS and NumPy do not do.
    if element is cython.floatcomplex:
        return CMPLXF(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)
    elif element is cython.doublecomplex:
        return CMPLX(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)
    elif element is truth:
        return (x != 0) & (y != 0)
    elif element is uint16_t:
        return <uint32_t>x * y  # C would multiply them as ints, which may not overflow
    else:
        return x * y


cdef inline element plus(element x, element y) noexcept nogil:
    if element is truth:
        return x | y
    else:
        return x + y


cdef void add_columns(const Products* tile, element* out) noexcept nogil:
    """Each column of the result is a sum of multiples of `left`'s columns, and both have unit stride."""
    cdef Mode columns = tile.columns, depth = tile.depth
    cdef Py_ssize_t strip, first, height, row, column, term
    cdef element* source
    cdef element* target
    cdef element factor
    for strip in range((tile.rows.size + STRIP - 1) // STRIP):
        first = strip * STRIP
        height = min(STRIP, tile.rows.size - first)
        for column in range(tile.columns.size):
            target = out + first + column * columns.out
            for term in range(depth.size):
                source = <element*>tile.left + first + term * depth.left
                factor = (<element*>tile.right)[term * depth.right + column * columns.right]
                if term or tile.adds:
                    for row in range(height):
                        target[row] = plus(target[row], times(source[row], factor))
                else:
                    for row in range(height):
                        target[row] = times(source[row], factor)
                if element is truth:
                    if term % 4 == 3 and not memchr(target, 0, height):  # no further term can change anything
                        break


cdef void add_members(const Products* tile, element* out) noexcept nogil:
    """One element of all members at a time, for members so small that their own loops would hardly start."""
    cdef Mode members = tile.members, rows = tile.rows, columns = tile.columns, depth = tile.depth
    cdef Py_ssize_t row, column, member
    cdef bint adds = tile.adds
    cdef element* left
    cdef element* right
    cdef element* target
    cdef element total
    cdef int term
    for row in range(rows.size):
        for column in range(columns.size):
            left, right = <element*>tile.left + row * rows.left, <element*>tile.right + column * columns.right
            target = out + row * rows.out + column * columns.out
            for member in range(members.size):
                total = target[0] if adds else 0
                for term in range(TINY):
                    if term < depth.size:
                        total = plus(total, times(left[term * depth.left], right[term * depth.right]))
                target[0] = total
                left, right, target = left + members.left, right + members.right, target + members.out


cdef void add_elements(const Products* tile, element* out) noexcept nogil:
    cdef Mode rows = tile.rows, columns = tile.columns, depth = tile.depth
    cdef Py_ssize_t row, column
    cdef element* left
    cdef element* right
    cdef element* target
    cdef element total
    for column in range(tile.columns.size):
        right = <element*>tile.right + column * columns.right
        for row in range(tile.rows.size):
            left, target = <element*>tile.left + row * rows.left, out + row * rows.out + column * columns.out
            if element is truth:
                total = (tile.adds and target[0]) or any_product(depth.size, left, depth.left, right, depth.right)
            elif depth.size == 1:
                total = times(left[0], right[0])
            elif depth.left == depth.right == 1:
                total = sum_of_products(depth.size, left, 1, right, 1)
            else:
                total = sum_of_products(depth.size, left, depth.left, right, depth.right)
            target[0] = plus(target[0], total) if tile.adds else total


cdef inline element sum_of_products(
    Py_ssize_t terms, element* x, Py_ssize_t x_step, element* y, Py_ssize_t y_step
) noexcept nogil:
    cdef Py_ssize_t term
    cdef element total = 0
    cdef double real_total = 0  # one float32 total would stop growing at 2 ** 24 terms
    cdef double complex complex_total = 0
    for term in range(terms):
        if element is float:
            real_total = real_total + times(x[term * x_step], y[term * y_step])
        elif element is cython.floatcomplex:
            complex_total = complex_total + times(x[term * x_step], y[term * y_step])
        else:
            total = total + times(x[term * x_step], y[term * y_step])
    if element is float:
        return <float>real_total
    elif element is cython.floatcomplex:
        return CMPLXF(<float>complex_total.real, <float>complex_total.imag)
    else:
        return total


cdef inline truth any_product(
    Py_ssize_t terms, truth* x, Py_ssize_t x_step, truth* y, Py_ssize_t y_step
) noexcept nogil:
    cdef Py_ssize_t term, done = 0
    cdef truth found = False
    while done + TRUTHS_AT_ONCE <= terms and x_step == y_step == 1 and not found:
        for term in range(TRUTHS_AT_ONCE):
            found |= times(x[done + term], y[done + term])
        done += TRUTHS_AT_ONCE
    while done < terms and not found:
        found, done = times(x[done * x_step], y[done * y_step]), done + 1
    return found
