# Built for each instruction set.
"""Runs a `Program`: loops around one matrix product, which BLAS computes or, for any strides and dtype, we do."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from pyx.blas.blas_threads cimport enter_blas, leave_blas
from pyx.core.loops cimport pieces
from pyx.products.program cimport LIBRARY, Mode, Nest, Program, Schedule
from pyx.products.tiles cimport Tile, element, inexact, truth
from pyx.runtime.pool cimport run

cnp.import_array()

include "multiply_blas.pxi"
include "multiply_own.pxi"

cdef struct Tiling:
    const Program* program
    Tile whole
    Py_ssize_t row_tiles, column_tiles, tiles


def multiply(bytes stored, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
    """`stored` starts with the program. The arrays have its dtype, and are the working copies where it has any."""
    cdef const Program* program = <Program*>PyBytes_AS_STRING(stored)
    cdef const Nest* nest = &program.nest
    cdef Schedule schedule = program.schedule
    cdef Tiling tiling
    if nest.swapped:
        a, b = b, a
    tiling.program, tiling.whole = program, Tile(a.data, b.data, out.data, nest.rows.size, nest.columns.size, False)
    tiling.row_tiles = pieces(nest.rows.size, schedule.rows)
    tiling.column_tiles = pieces(nest.columns.size, schedule.columns)
    tiling.tiles = tiling.row_tiles * tiling.column_tiles * nest.members
    cdef bint threaded_gemm = schedule.blas_threads > 1 and min(schedule.rows, schedule.columns) > 1
    run(fill_tiles, &tiling, pieces(tiling.tiles, schedule.tiles_per_item), schedule.threads, NULL, threaded_gemm)


cdef void fill_tiles(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Tiling* tiling = <Tiling*>context
    cdef const Program* program = tiling.program
    cdef const Nest* nest = &program.nest
    cdef Schedule schedule = program.schedule
    cdef Py_ssize_t itemsize = program.itemsize, index, term, row, column, member
    cdef Tile first, tile
    if program.method == LIBRARY:
        enter_blas()
    for index in range(item * schedule.tiles_per_item, min((item + 1) * schedule.tiles_per_item, tiling.tiles)):
        member = index
        row = take_digit(&member, tiling.row_tiles) * schedule.rows
        column = take_digit(&member, tiling.column_tiles) * schedule.columns
        first = tiling.whole
        first.rows, first.columns = min(schedule.rows, first.rows - row), min(schedule.columns, first.columns - column)
        step(&first, &nest.rows, row * itemsize)
        step(&first, &nest.columns, column * itemsize)
        locate(&first, nest.outer, nest.batch_modes, member, itemsize)
        for term in range(nest.terms):
            tile = first
            tile.adds = term > 0
            locate(&tile, &nest.outer[nest.batch_modes], nest.outer_modes - nest.batch_modes, term, itemsize)
            multiply_tile(program, &tile)
    if program.method == LIBRARY:
        leave_blas()


cdef inline Py_ssize_t take_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    """A division takes as long as a small product, so the last digit does without."""
    cdef Py_ssize_t digit = number[0]
    number[0] = 0 if digit < base else digit // base
    return digit - number[0] * base


cdef inline void step(Tile* tile, const Mode* mode, Py_ssize_t scale) noexcept nogil:
    tile.left += mode.left * scale
    tile.right += mode.right * scale
    tile.out += mode.out * scale


cdef inline void locate(Tile* tile, const Mode* modes, int count, Py_ssize_t index, Py_ssize_t itemsize) noexcept nogil:
    cdef int place
    for place in reversed(range(count)):
        step(tile, modes + place, take_digit(&index, modes[place].size) * itemsize)


cdef void multiply_tile(const Program* program, const Tile* tile) noexcept nogil:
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


cdef void multiply_as(const Program* program, const Tile* tile, element* out) noexcept nogil:
    if element in inexact:
        if program.method == LIBRARY:
            with_blas(program, tile, out)
            return
    if program.schedule.by_columns:
        add_columns(&program.nest, tile, out)
    else:
        add_elements(&program.nest, tile, out)
