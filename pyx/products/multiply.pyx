# Built for each instruction set.
"""Runs a `Program`: loops around a run of matrix products, which go to BLAS, a SIMD kernel or plain loops."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.core.loops cimport pieces
from pyx.products.elements cimport element, inexact, truth
from pyx.products.products cimport LIBRARY, PLAIN_LOOPS, Mode, Products, advance
from pyx.products.program cimport Nest, Program, Schedule, products_of
from pyx.runtime.pool cimport run

cnp.import_array()

include "multiply_blas.pxi"
include "multiply_plain.pxi"
include "symmetry.pxi"

cdef struct Tiling:
    const Program* program
    Products whole
    Py_ssize_t member_tiles, row_tiles, column_tiles, tiles


def multiply(bytes stored, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
    """`stored` starts with the program. The arrays have its dtype, and are the working copies where it has any."""
    cdef const Program* program = <Program*>PyBytes_AS_STRING(stored)
    cdef const Nest* nest = &program.nest
    cdef Schedule schedule = program.schedule
    cdef Tiling tiling
    if nest.swapped:
        a, b = b, a
    tiling.program, tiling.whole = program, products_of(nest)
    tiling.whole.left, tiling.whole.right, tiling.whole.out = a.data, b.data, out.data
    tiling.member_tiles = pieces(tiling.whole.members.size, schedule.members)
    tiling.row_tiles = pieces(nest.rows.size, schedule.rows)
    tiling.column_tiles = pieces(nest.columns.size, schedule.columns)
    tiling.tiles = tiling.row_tiles * tiling.column_tiles * tiling.member_tiles
    if nest.batch_modes > 1:
        tiling.tiles *= nest.members // tiling.whole.members.size
    cdef bint threaded_gemm = schedule.blas_threads > 1 and min(schedule.rows, schedule.columns) > 1
    run(fill_tiles, &tiling, pieces(tiling.tiles, schedule.tiles_per_item), schedule.threads, NULL, threaded_gemm)


cdef void fill_tiles(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Tiling* tiling = <Tiling*>context
    cdef const Program* program = tiling.program
    cdef const Nest* nest = &program.nest
    cdef Schedule schedule = program.schedule
    cdef Py_ssize_t itemsize = program.itemsize, index, term, rest
    cdef int place
    cdef Products first, tile
    if program.method == LIBRARY:
        enter_blas()
    for index in range(item * schedule.tiles_per_item, min((item + 1) * schedule.tiles_per_item, tiling.tiles)):
        first, rest = tiling.whole, index
        cut(&first, &first.rows, take_digit(&rest, tiling.row_tiles), schedule.rows, itemsize)
        cut(&first, &first.columns, take_digit(&rest, tiling.column_tiles), schedule.columns, itemsize)
        for place in reversed(range(nest.batch_modes)):
            if place == nest.along:
                cut(&first, &first.members, take_digit(&rest, tiling.member_tiles), schedule.members, itemsize)
            else:
                advance(&first, &nest.outer[place], take_digit(&rest, nest.outer[place].size) * itemsize)
        for term in range(nest.terms):
            tile, rest = first, term
            tile.adds = term > 0
            for place in reversed(range(nest.batch_modes, nest.outer_modes)):
                advance(&tile, &nest.outer[place], take_digit(&rest, nest.outer[place].size) * itemsize)
            multiply_tile(program, &tile)
    if program.method == LIBRARY:
        leave_blas()


cdef inline Py_ssize_t take_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    """A division takes as long as a small product, so the last digit does without."""
    cdef Py_ssize_t digit = number[0]
    number[0] = 0 if digit < base else digit // base
    return digit - number[0] * base


cdef inline void cut(Products* tile, Mode* mode, Py_ssize_t piece, Py_ssize_t size, Py_ssize_t itemsize) noexcept nogil:
    """Narrow one of the tile's modes to one of its pieces."""
    advance(tile, mode, piece * size * itemsize)
    mode.size = min(size, mode.size - piece * size)


cdef void multiply_tile(const Program* program, const Products* tile) noexcept nogil:
    if program.kind == b"f" and program.itemsize == 4:
        multiply_as(program, tile, <float*>tile.out)
    elif program.kind == b"f":
        multiply_as(program, tile, <double*>tile.out)
    elif program.kind == b"c" and program.itemsize == 8:
        multiply_as(program, tile, <float complex*>tile.out)
    elif program.kind == b"c":
        multiply_as(program, tile, <double complex*>tile.out)
    elif program.kind == b"b":
        multiply_as(program, tile, <truth*>tile.out)
    elif program.itemsize == 1:
        multiply_as(program, tile, <uint8_t*>tile.out)
    elif program.itemsize == 2:
        multiply_as(program, tile, <uint16_t*>tile.out)
    elif program.itemsize == 4:
        multiply_as(program, tile, <uint32_t*>tile.out)
    else:
        multiply_as(program, tile, <uint64_t*>tile.out)


cdef void multiply_as(const Program* program, const Products* tile, element* out) noexcept nogil:
    cdef Products one = tile[0]
    cdef Py_ssize_t member
    one.lower = program.nest.terms == 1 and is_mirrored(tile, program.method)
    if program.method > LIBRARY and not one.lower:
        program.simd(program.method, tile)
        return
    if element not in inexact:
        if tile.members.size > 1 and max(tile.rows.size, tile.depth.size) <= TINY:
            add_members(tile, out)
            return
    one.members.size = 1
    for member in range(tile.members.size):
        out = <element*>one.out
        if program.method == PLAIN_LOOPS and program.schedule.by_columns:
            add_columns(&one, out)
        elif program.method == PLAIN_LOOPS:
            add_elements(&one, out)
        elif element in inexact:
            if program.method == LIBRARY:
                with_blas(program, &one, out)
            else:
                program.simd(program.method, &one)
            if one.lower:
                mirror(one.conjugate_left or one.conjugate_right, out, one.rows.size, one.columns.out)
        advance(&one, &one.members, sizeof(element))
