# Rough times of the SIMD kernels and of BLAS, in nanoseconds for one member that is in cache. They were fitted to
# some 9,000 random shapes and layouts on AVX2 (Zen 3, OpenBLAS), and `at_width` to 3,000 on AVX-512 (Zen 5).

from libc.math cimport INFINITY
from libc.stdlib cimport llabs

from pyx.core.loops cimport pieces
from pyx.products.products cimport (
    DOT_PRODUCTS, LANES_OF_MEMBERS, REGISTER_TILES, TURN_BYTES, Blocking, Method, Products, blocking_of, goes_in_fours,
    is_dense, transposed,
)

cdef struct Vectors:
    int nbytes, itemsize, planes  # 2 planes for complex numbers

cdef struct Option:
    Method method
    double time


cdef inline Option faster(Option first, Method method, double time) noexcept nogil:
    return Option(method, time) if time < first.time else first


cdef inline double at_width(double time, double shortfall, Vectors v) noexcept nogil:
    """Transposes, and the copies that BLAS makes, gain less from the widest vectors than the tiles do."""
    return time * shortfall if v.nbytes == 64 else time


cdef inline Py_ssize_t vectors_in(Py_ssize_t elements, Vectors v) noexcept nogil:
    return (elements * v.itemsize + v.nbytes - 1) >> (4 + (v.nbytes >> 5))


cdef inline double moving_time(
    int m, Py_ssize_t down, int n, Py_ssize_t across, Py_ssize_t between, int turns, Vectors v
) noexcept nogil:
    """Of a turn's worth of one element, between a block of an array and the lanes."""
    if n == 1 or (m > 1 and llabs(down) < llabs(across)):
        m, down, n, across = n, across, m, down
    if between == v.planes == 1:
        return 35.0 / v.nbytes
    cdef int run = m * n if down == n * across else n
    cdef bint in_vectors = between == 1 or (across == 1 and (run * v.itemsize >= 16 or between == run))
    cdef double each = 115.0 / v.nbytes if in_vectors or v.itemsize == 16 else 64.0 * v.planes / v.itemsize
    return each + 4.5 / (run * turns)


cdef inline double lanes_time(const Products* given, Vectors v) noexcept nogil:
    cdef Products p = given[0] if given.members.left else transposed(given)
    cdef Blocking b = blocking_of(&p)
    cdef double m = p.rows.size, n = p.columns.size, k = p.depth.size
    cdef double left = moving_time(b.height, p.rows.left, b.depth, p.depth.left, p.members.left, b.turns, v)
    cdef double right = moving_time(b.depth, p.depth.right, b.width, p.columns.right, p.members.right, b.turns, v)
    cdef double out = moving_time(b.height, p.rows.out, b.width, p.columns.out, p.members.out, b.turns, v)
    cdef double product = (70.0 if p.members.right or v.planes == 2 else 32.0) / v.nbytes
    cdef double turn = (
        m * k * left * pieces(p.columns.size, b.width)
        + k * n * right * (pieces(p.rows.size, b.height) if p.members.right else 0)
        + m * n * (out + k * product + pieces(p.depth.size, b.depth) * (1.5 + 6.0 / b.turns))
    )
    return at_width(turn, 1.5, v) * pieces(p.members.size * v.itemsize, TURN_BYTES) / p.members.size


cdef inline bint is_far(Py_ssize_t step, double terms, Vectors v) noexcept nogil:
    """Whether a tile's walk along the depth is one that no prefetcher follows, through more than L2 holds."""
    return llabs(step) * v.itemsize >= 1024 and terms > 16 and terms * llabs(step) * v.itemsize > 128 << 10


cdef inline double tiles_time(const Products* p, Vectors v) noexcept nogil:
    cdef Py_ssize_t vectors = vectors_in(p.rows.size, v), strips = pieces(vectors, 3), n = p.columns.size * v.planes
    cdef double tiles = <double>strips * (pieces(n, 8) if vectors == 1 else pieces(n, 6 if vectors in (2, 4) else 4))
    cdef double sums = <double>vectors * n, k = p.depth.size
    cdef bint repacks = p.rows.size > 1 and p.rows.left != 1 and (p.members.left or strips > 1 or p.members.size == 1)
    cdef double time = tiles * (2.0 if strips == 1 and p.members.size > 1 and not repacks else 5)
    time += 0.4 * sums + k * (0.115 * sums + 0.8 * tiles)
    if p.rows.size * v.itemsize < v.nbytes <= 32 and not is_dense(p):  # masked stores
        time += 18.0 * n / v.itemsize
    if repacks:
        time += vectors * (3.8 + k * (1.2 if p.depth.left == v.planes == 1 and k > 3 else 0.3 * v.nbytes / v.itemsize))
    if is_far(p.depth.left, k, v):
        time += 1.5 * vectors * k
    if is_far(p.depth.right, k, v):
        time += (0.5 if v.planes == 1 else 2.0) * tiles / strips * k
    # Where members are adjacent, each element is a cache line of its own.
    return time + 0.6 * k * (p.rows.size * (p.members.left == 1) + p.columns.size * (p.members.right == 1))


cdef inline double dots_time(const Products* p, Vectors v) noexcept nogil:
    cdef double vectors = vectors_in(p.depth.size, v), sums = <double>p.rows.size * p.columns.size * v.planes, tiles
    if goes_in_fours(p):
        tiles = pieces(p.rows.size, 4) if p.rows.size > 1 else 0.3
        return tiles * (1.2 + 1.6 * v.planes + vectors * (0.65 + 0.8 * v.planes))
    tiles = <double>pieces(p.rows.size, 3) * (pieces(p.columns.size, 3 if v.planes == 1 else 2))
    return 7 * tiles + 0.25 * sums + vectors * (tiles + 0.11 * sums)


cdef inline double blas_time(const Products* p, Vectors v) noexcept nogil:
    cdef double m = p.rows.size, n = p.columns.size, k = p.depth.size
    if m == n == 1 and not p.depth.left == p.depth.right == 1:
        return 40 + 1.2 * k * v.planes
    if m == n == 1 or (not p.conjugate_right and (n == 1 or (m == 1 and not p.conjugate_left))):  # dot or gemv
        return 40 + 1.2 * (m + n) + 0.55 * m * n * vectors_in(p.depth.size, v) * v.planes
    cdef double packing = (m + n) * k * (0.08 * v.planes + 0.025 * v.itemsize)
    cdef double storing = m * n * (0.2 * v.planes + 0.032 * v.itemsize)
    return at_width(90 + packing + storing + 0.16 * vectors_in(p.rows.size, v) * n * k * v.planes, 1.3, v)


cdef inline Option fastest_kernel(const Products* p, Vectors v) noexcept nogil:
    """Of the SIMD kernels that serve the strides."""
    cdef Option best = Option(REGISTER_TILES, tiles_time(p, v) if p.rows.out == 1 or p.rows.size == 1 else INFINITY)
    if p.depth.left == p.depth.right == 1:
        best = faster(best, DOT_PRODUCTS, dots_time(p, v))
    if p.members.size > 1 or best.time == INFINITY:
        best = faster(best, LANES_OF_MEMBERS, lanes_time(p, v))
    return best
