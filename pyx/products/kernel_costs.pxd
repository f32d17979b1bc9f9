# Rough times of the SIMD kernels, in nanoseconds for one member that is in cache. Fitted on AVX2 (Zen 3).

from libc.math cimport INFINITY, ceil

from pyx.products.products cimport (
    BLOCK, DOT_PRODUCTS, LANES_OF_MEMBERS, PASS_BYTES, REGISTER_TILES, Method, Mode, Products,
)

cdef struct Vectors:
    int nbytes, itemsize, planes  # 2 planes for complex numbers


cdef inline Py_ssize_t vectors_in(Py_ssize_t elements, Vectors v) noexcept nogil:
    return (elements * v.itemsize + v.nbytes - 1) >> (4 + (v.nbytes >> 5))


cdef inline double moving_time(
    Py_ssize_t m, Py_ssize_t down, Py_ssize_t n, Py_ssize_t across, Py_ssize_t between, Vectors v
) noexcept nogil:
    """Between an array and the lanes."""
    cdef Py_ssize_t run = m * (n if across == m else 1) if down == 1 else n * (m if down == n else 1) * (across == 1)
    cdef double per_vector = 0.6 * v.itemsize / v.nbytes
    if between == 1 or between == run == m * n:
        return per_vector * m * n
    return <double>m * n * (per_vector + 0.8 / run if run * v.itemsize >= 16 else 0.4 * v.planes)


cdef inline double lanes_time(const Products* p, Vectors v) noexcept nogil:
    cdef Mode members = p.members, rows = p.rows, columns = p.columns, depth = p.depth
    cdef double m = rows.size, n = columns.size, k = depth.size, per_pass = <double>PASS_BYTES / v.itemsize
    cdef double time = (
        (members.left != 0) * moving_time(rows.size, rows.left, depth.size, depth.left, members.left, v)
        * (ceil(n / BLOCK) if m > 1 else 1)
        + (members.right != 0) * moving_time(depth.size, depth.right, columns.size, columns.right, members.right, v)
        * (ceil(m / BLOCK) if n > 1 else 1)
        + moving_time(rows.size, rows.out, columns.size, columns.out, members.out, v)
        + (30 + m * n * (1.5 + k * (0.6 + 0.7 * v.planes) * 32 / v.nbytes)) / per_pass
    )
    return time * ceil(members.size / per_pass) * per_pass / members.size


cdef inline double tiles_time(const Products* p, Vectors v) noexcept nogil:
    cdef double vectors = vectors_in(p.rows.size, v), n = p.columns.size, k = p.depth.size
    cdef double strips = ceil(vectors / 3), tiles = max(strips, vectors * n * v.planes / 12)
    cdef double time = 4 * strips + 4 * tiles + k * max(0.17 * vectors * n * v.planes, tiles)
    time += vectors * n * (3 if p.rows.size * v.itemsize < v.nbytes <= 32 else 0.3 * v.planes)  # masked stores are slow
    if p.rows.size > 1 and p.rows.left != 1 and (p.members.left or strips > 1 or p.members.size == 1):
        time += vectors * (6 + k * (0.6 if p.depth.left == v.planes == 1 else 0.4 * v.nbytes / v.itemsize))
    return time * (1.25 if min(p.rows.size, p.columns.size) > 40 else 1)  # nothing is blocked for the caches


cdef inline double dots_time(const Products* p, Vectors v) noexcept nogil:
    cdef double m = p.rows.size, n = p.columns.size, tiles = ceil(m / 3) * ceil(n / (4 - v.planes))
    cdef double step = max(0.19 * m * n * v.planes, 0.9 * tiles)
    return (2.5 * tiles + m * n * (0.4 + 0.5 * v.planes) + step * vectors_in(p.depth.size, v)) * (
        1.25 if min(m, n) > 24 else 1
    )


cdef inline double kernel_time(Method method, const Products* p, Vectors v) noexcept nogil:
    """Infinite where the kernel does not serve the strides."""
    if method == LANES_OF_MEMBERS:
        return lanes_time(p, v)
    if method == REGISTER_TILES:
        return tiles_time(p, v) if p.rows.out == 1 or p.rows.size == 1 else INFINITY
    return dots_time(p, v) if p.depth.left == p.depth.right == 1 and p.depth.size > 1 else INFINITY


cdef inline Method fastest_kernel(const Products* p, Vectors v, double* time) noexcept nogil:
    cdef double lanes = kernel_time(LANES_OF_MEMBERS, p, v), tiles = kernel_time(REGISTER_TILES, p, v)
    time[0] = min(lanes, tiles, kernel_time(DOT_PRODUCTS, p, v))
    return LANES_OF_MEMBERS if time[0] == lanes else REGISTER_TILES if time[0] == tiles else DOT_PRODUCTS
