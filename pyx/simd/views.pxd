# Matrices in memory: the caller's, and our own work arrays.

from libc.math cimport INFINITY

from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, conjugate, constant, everywhere, magnitude, make, within
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, VECTOR_BYTES, choose, greater, lane, load, loose_real, plane, splat, store, vec,
)

cdef struct View:
    # A matrix, with strides in bytes. The caller's arrays interleave real and imaginary parts; work arrays keep the
    # real parts of a row together, so that a `vec` loads without shuffles.
    char* data
    Py_ssize_t row, col, imag


cdef inline View part(View a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    a.data += i * a.row + j * a.col
    return a


cdef inline View transposed(View a) noexcept nogil:
    a.row, a.col = a.col, a.row
    return a


cdef inline View upside_down(View a, Py_ssize_t rows) noexcept nogil:
    a = part(a, rows - 1, 0)
    a.row = -a.row
    return a


cdef inline bint is_work(View a) noexcept nogil:
    """Only a work array keeps its planes apart."""
    return a.imag != REAL_BYTES


cdef inline bint lies_by_rows(View a) noexcept nogil:
    return max(a.col, -a.col) <= max(a.row, -a.row)


cdef inline vec broadcast(const char* address, Py_ssize_t imag) noexcept nogil:
    return make(splat((<loose_real*>address)[0]), splat((<loose_real*>(address + COMPLEX * imag))[0]))


cdef inline vec element(View a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """In every lane."""
    return broadcast(part(a, i, j).data, a.imag)


cdef inline void set_element(View a, Py_ssize_t i, Py_ssize_t j, vec value) noexcept nogil:
    cdef char* address = part(a, i, j).data
    (<loose_real*>address)[0] = lane(value.re, 0)
    if COMPLEX:
        (<loose_real*>(address + a.imag))[0] = lane(value.im, 0)


cdef inline vec load_vec(const char* address, Py_ssize_t imag) noexcept nogil:
    return make(load(address), load(address + COMPLEX * imag))


cdef inline vec entry(View a, Py_ssize_t i, Py_ssize_t j, bint in_lanes) noexcept nogil:
    """Of the matrices that lie one to a lane, or else of a single one."""
    return load_vec(part(a, i, j).data, a.imag) if in_lanes else element(a, i, j)


cdef inline View lane_view(const vec* a, Py_ssize_t ld) noexcept nogil:
    return View(<char*>a, ld * <Py_ssize_t>sizeof(vec), sizeof(vec), VECTOR_BYTES)


cdef inline void store_vec(char* address, Py_ssize_t imag, vec value) noexcept nogil:
    store(address, value.re)
    if COMPLEX:
        store(address + imag, value.im)


cdef inline View vec_rows(vec* first, Py_ssize_t step) noexcept nogil:
    """Every `step`th of an array of vecs, as the rows of a work array."""
    return View(<char*>first, step * <Py_ssize_t>sizeof(vec), REAL_BYTES, VECTOR_BYTES)


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) // LANES * LANES


cdef inline View work_array(char* data, Py_ssize_t width) noexcept nogil:
    """Rows are an odd number of cache lines long, so that a column spreads over all cache sets."""
    cdef Py_ssize_t plane_bytes = padded(width) * REAL_BYTES
    return View(data, ((PLANES * plane_bytes + 63) // 64 | 1) * 64, REAL_BYTES, plane_bytes)


cdef inline View column_major(char* data, Py_ssize_t m) noexcept nogil:
    return View(data, ITEM_BYTES, m * ITEM_BYTES, REAL_BYTES)


cdef inline void fill_work(View x, Py_ssize_t rows, Py_ssize_t width, vec value) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j from 0 <= j < width by LANES:
            store_vec(part(x, i, j).data, x.imag, value)


cdef inline void conjugate_work(View x, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j from 0 <= j < width by LANES:
            store_vec(part(x, i, j).data, x.imag, conjugate(load_vec(part(x, i, j).data, x.imag)))


cdef inline void load_identity(View x, Py_ssize_t n, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    fill_work(x, n, width, constant(0))
    for j in range(width):
        set_element(x, first + j, j, constant(1))


cdef inline int first_zero(View a, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    cdef char* address
    for i in range(k):
        address = part(a, i, i).data
        if (<loose_real*>address)[0] == 0 and (<loose_real*>(address + COMPLEX * a.imag))[0] == 0:
            return i + 1
    return 0


cdef inline bint is_finite(View x, Py_ssize_t width) noexcept nogil:
    cdef plane total = splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < width by LANES:
        total = total + choose(within(width - j), magnitude(load_vec(x.data + j * REAL_BYTES, x.imag)), splat(0))
    return everywhere(greater(splat(INFINITY), total))
