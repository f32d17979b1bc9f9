# Built for each instruction set.
"""Runs a `Nest`: loops around one matrix product, which BLAS computes or, for any strides and dtype, we do."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.runtime.pool cimport run

cnp.import_array()

ctypedef signed char truth  # a type of its own, to tell booleans from uint8

ctypedef fused inexact:
    float
    double
    float complex
    double complex

# Signed integers wrap to the same bits as unsigned ones.
ctypedef fused element:
    truth
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    float complex
    double complex

cdef enum:
    MAX_AXES = 64

cdef struct Axis:
    Py_ssize_t size, left, right, out

cdef struct Product:
    # One tile of the result, and the parts of the operands that it needs.
    char* left
    char* right
    char* out
    Py_ssize_t rows, columns
    bint adds  # to what `out` holds

cdef struct Nest:
    Axis rows, columns, depth
    Axis[MAX_AXES] batch, sums
    int batch_axes, sum_axes
    Py_ssize_t itemsize, tile_rows, tile_columns, tile_depth, row_tiles, column_tiles, tiles, tiles_per_item, terms
    char[3] transposed  # for BLAS, as is `leading`: left, right, out
    int[3] leading
    char kind  # of the dtype
    bint library, by_columns

cdef struct Call:
    const Nest* nest
    char* left
    char* right
    char* out


cdef class Products:
    """A kernel that takes a, b and the result, all of the program's dtype."""

    cdef Nest nest
    cdef bint swapped, deep_stack
    cdef int threads
    cdef object if_unaligned

    def __init__(self, program, schedule, if_unaligned):
        cdef Nest* nest = &self.nest
        loops, dtype = program.nest, program.layout.dtype
        self.swapped, self.threads, self.if_unaligned = loops.swapped, schedule.threads, if_unaligned
        self.deep_stack = schedule.blas_threads > 1 and min(schedule.rows, schedule.columns) > 1  # threaded gemm
        nest.rows, nest.columns, nest.depth = as_axis(loops.rows), as_axis(loops.columns), as_axis(loops.depth)
        nest.itemsize, nest.tile_rows, nest.tile_columns = dtype.itemsize, schedule.rows, schedule.columns
        nest.row_tiles = (nest.rows.size - 1) // nest.tile_rows + 1
        nest.column_tiles = (nest.columns.size - 1) // nest.tile_columns + 1
        nest.batch_axes, nest.sum_axes = len(loops.batch), len(loops.sums)
        nest.tiles = nest.row_tiles * nest.column_tiles * store_axes(nest.batch, loops.batch)
        nest.terms = store_axes(nest.sums, loops.sums)
        nest.tile_depth, nest.tiles_per_item = schedule.depth, schedule.tiles_per_item
        if program.library:
            for index, matrix in enumerate(loops.matrices()):
                nest.transposed[index], nest.leading[index] = ord("T" if matrix.transposed else "N"), matrix.leading
        nest.library, nest.by_columns, nest.kind = program.library, schedule.by_columns, ord(dtype.kind)

    def __call__(self, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
        if not (cnp.PyArray_ISALIGNED(a) and cnp.PyArray_ISALIGNED(b) and cnp.PyArray_ISALIGNED(out)):
            return self.if_unaligned(a, b, out)
        cdef Call call = Call(&self.nest, cnp.PyArray_BYTES(a), cnp.PyArray_BYTES(b), cnp.PyArray_BYTES(out))
        if self.swapped:
            call.left, call.right = call.right, call.left
        cdef Py_ssize_t items = (self.nest.tiles - 1) // self.nest.tiles_per_item + 1
        run(fill_tiles, &call, items, self.threads, NULL, self.deep_stack)


cdef Axis as_axis(axis):
    return Axis(axis.size, axis.left, axis.right, axis.out)


cdef Py_ssize_t store_axes(Axis* stored, axes) except -1:
    """Store the axes innermost first, and return the product of their sizes."""
    count = 1
    for index, axis in enumerate(reversed(axes)):
        stored[index] = as_axis(axis)
        count *= axis.size
    return count


cdef void fill_tiles(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Nest* nest = call.nest
    cdef Py_ssize_t tile, term, row, column, member
    cdef Product first, product
    if nest.library:
        enter_blas()
    for tile in range(item * nest.tiles_per_item, min((item + 1) * nest.tiles_per_item, nest.tiles)):
        row, member = tile % nest.row_tiles * nest.tile_rows, tile // nest.row_tiles
        column, member = member % nest.column_tiles * nest.tile_columns, member // nest.column_tiles
        first = Product(
            call.left, call.right, call.out,
            min(nest.tile_rows, nest.rows.size - row), min(nest.tile_columns, nest.columns.size - column), False,
        )
        step(&first, &nest.rows, row * nest.itemsize)
        step(&first, &nest.columns, column * nest.itemsize)
        locate(&first, nest.batch, nest.batch_axes, member, nest.itemsize)
        for term in range(nest.terms):
            product = first
            product.adds = term > 0
            locate(&product, nest.sums, nest.sum_axes, term, nest.itemsize)
            multiply(nest, &product)
    if nest.library:
        leave_blas()


cdef inline void step(Product* product, const Axis* axis, Py_ssize_t scale) noexcept nogil:
    product.left += axis.left * scale
    product.right += axis.right * scale
    product.out += axis.out * scale


cdef inline void locate(
    Product* product, const Axis* axes, int count, Py_ssize_t index, Py_ssize_t itemsize
) noexcept nogil:
    cdef int axis
    for axis in range(count):
        step(product, axes + axis, index % axes[axis].size * itemsize)
        index //= axes[axis].size


cdef void multiply(const Nest* nest, const Product* product) noexcept nogil:
    if nest.kind == b"f" and nest.itemsize == 4:
        multiply_as(nest, product, <float*>product.out)
    elif nest.kind == b"f":
        multiply_as(nest, product, <double*>product.out)
    elif nest.kind == b"c" and nest.itemsize == 8:
        multiply_as(nest, product, <float complex*>product.out)
    elif nest.kind == b"c":
        multiply_as(nest, product, <double complex*>product.out)
    elif nest.kind == b"b":
        multiply_as(nest, product, <truth*>product.out)
    elif nest.itemsize == 1:
        multiply_as(nest, product, <uint8_t*>product.out)
    elif nest.itemsize == 2:
        multiply_as(nest, product, <uint16_t*>product.out)
    elif nest.itemsize == 4:
        multiply_as(nest, product, <uint32_t*>product.out)
    else:
        multiply_as(nest, product, <uint64_t*>product.out)


cdef void multiply_as(const Nest* nest, const Product* product, element* out) noexcept nogil:
    if element in inexact:
        if nest.library:
            with_blas(nest, product, out)
            return
    if nest.by_columns:
        add_columns(nest, product, out)
    else:
        add_elements(nest, product, out)


include "contract_blas.pxi"
include "contract_own.pxi"
