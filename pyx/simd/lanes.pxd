# Matrices that lie one to a lane. Each is an array of vecs, row-major with `ld` to a row. No lane affects the bits of
# another.

from pyx.simd.numbers cimport absolute, conjugate, constant, is_zero, minus_product, not_a_number, pick, quotient
from pyx.simd.vector cimport choose, equal, greater, lanes_of, plane, splat, vec

cdef enum:
    UNROLLED_SIZE = 4  # up to here, a matrix fits the registers
    DOTS = 4  # sums that are built side by side, to hide the latency of each


cdef struct Vectors:
    # Vectors of vecs, side by side.
    vec* first
    Py_ssize_t spacing, step  # from one vector to the next, and along one


cdef inline Vectors vectors(const vec* first, Py_ssize_t spacing, Py_ssize_t step) noexcept nogil:
    return Vectors(<vec*>first, spacing, step)


cdef inline void subtract_dots_of(
    int width, bint triangle_shared, Vectors* targets, Vectors shared, Vectors* own, Py_ssize_t depth,
    const vec* diagonal,
) noexcept nogil:
    """Do `width` of them, and step past those."""
    cdef vec[DOTS] sums
    cdef vec factor, other
    cdef Py_ssize_t k
    cdef int index
    for index in range(width):
        sums[index] = targets.first[index * targets.spacing]
    for k in range(depth):
        factor = shared.first[k * shared.step]
        for index in range(width):
            other = own.first[index * own.spacing + k * own.step]
            if triangle_shared:
                sums[index] = minus_product(sums[index], factor, other)
            else:
                sums[index] = minus_product(sums[index], other, factor)
    if diagonal != NULL:
        factor = diagonal[0]
        for index in range(width):
            sums[index] = quotient(sums[index], factor)
    for index in range(width):
        targets.first[index * targets.spacing] = sums[index]
    targets.first += width * targets.spacing
    own.first += width * own.spacing


cdef inline void subtract_dots(
    Py_ssize_t count, bint triangle_shared, Vectors targets, Vectors shared, Vectors own, Py_ssize_t depth,
    const vec* diagonal,
) noexcept nogil:
    """From each target subtract the dot product of `shared` with its `own` vector, and divide by any diagonal."""
    cdef Py_ssize_t first
    for first in range(count // DOTS):
        subtract_dots_of(DOTS, triangle_shared, &targets, shared, &own, depth, diagonal)
    if count & 2:
        subtract_dots_of(2, triangle_shared, &targets, shared, &own, depth, diagonal)
    if count & 1:
        subtract_dots_of(1, triangle_shared, &targets, shared, &own, depth, diagonal)


cdef inline void transpose_vecs(
    vec* target, Py_ssize_t target_ld, const vec* source, Py_ssize_t source_ld, Py_ssize_t m, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(m):
        for j in range(n):
            target[j * target_ld + i] = source[i * source_ld + j]


cdef inline void conjugate_all(vec* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        values[index] = conjugate(values[index])


cdef inline void fill_identity(vec* x, Py_ssize_t n, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(n * width):
        x[index] = constant(0)
    for index in range(width):
        x[(first + index) * width + index] = constant(1)


cdef inline plane first_zero_lanes(const vec* a, Py_ssize_t ld, Py_ssize_t k) noexcept nogil:
    cdef plane info = splat(0)
    cdef Py_ssize_t i
    for i in reversed(range(k)):
        info = choose(is_zero(a[i * ld + i]), splat(i + 1), info)
    return info


cdef inline bint any_failed(plane info) noexcept nogil:
    return lanes_of(greater(absolute(info), splat(0))) != 0


cdef inline void fill_nan(vec* values, Py_ssize_t count, plane info) noexcept nogil:
    """In the lanes whose info is not 0."""
    cdef Py_ssize_t index
    for index in range(count):
        values[index] = pick(equal(info, splat(0)), values[index], not_a_number())
