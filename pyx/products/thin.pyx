# Built for each dtype and instruction set.
"""Multiplies each vector of a long batch by one small matrix.

The vectors take a lane each and pass through L1 a block at a time, so they may have any strides, and nothing else is
copied.
"""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdlib cimport labs

from pyx.core.loops cimport MAX_ARRAYS, Loop, nest_axis, pieces, start_loop
from pyx.products.program cimport Nest, Program
from pyx.runtime.pool cimport run
from pyx.runtime.scratch cimport GAP_BYTES, aligned, keep_scratch, take_scratch
from pyx.simd.blocks cimport SUBTRACT_SUM, TILE_VECS, load_run, point_lanes, store_run, strips
from pyx.simd.numbers cimport ITEM_BYTES, constant, plus, scaled
from pyx.simd.transposes cimport Lines
from pyx.simd.vector cimport LANES, REAL_BYTES, splat, vec
from pyx.simd.views cimport View, fill_work, load_vec, padded, part, store_vec, work_array

cnp.import_array()

cdef enum:
    VECTORS, RESULTS  # the arrays that the batch moves through

cdef enum:
    BLOCK_BYTES = 18 << 10  # for a block of the vectors, and again for their sums
    MOST_VECS = 12
    TERMS_ALONG = 96  # in a block, where each vector is contiguous
    TERMS_ACROSS = 32

cdef struct ThinProduct:
    View matrix
    Py_ssize_t m, n  # of the matrix
    char* data[2]
    Py_ssize_t[2] along  # a vector, in bytes
    Py_ssize_t depth, width  # of a block
    Py_ssize_t chunk, scratch_bytes
    char* scratch
    Loop batch


def multiply(bytes stored, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
    """Takes what `multiply` in multiply.pyx does."""
    cdef const Program* program = <Program*>PyBytes_AS_STRING(stored)
    cdef const Nest* nest = &program.nest
    cdef int threads = program.schedule.threads
    cdef ThinProduct thin
    if nest.swapped:
        a, b = b, a
    thin.matrix = View(b.data, nest.columns.right * ITEM_BYTES, nest.depth.right * ITEM_BYTES, REAL_BYTES)
    thin.data[0], thin.data[1] = a.data, out.data
    lay_out(&thin, nest)
    cdef Py_ssize_t step = LANES * (TILE_VECS if nest.members >= 16 * threads * LANES else 1)
    thin.chunk = pieces(program.schedule.tiles_per_item, step) * step
    cdef Py_ssize_t size = (thin.depth + thin.m) * work_array(NULL, thin.width).row
    thin.scratch_bytes = size + GAP_BYTES
    cdef cnp.ndarray scratch = take_scratch(size + (threads - 1) * thin.scratch_bytes)
    thin.scratch = aligned(scratch)
    run(multiply_chunk, &thin, pieces(nest.members, thin.chunk), threads)
    keep_scratch(scratch, threads)


cdef void lay_out(ThinProduct* thin, const Nest* nest) noexcept:
    """A block is long along the axis on which the vectors are contiguous."""
    cdef Py_ssize_t[MAX_ARRAYS] steps
    cdef int place
    for place in range(MAX_ARRAYS):
        steps[place] = 0
    start_loop(&thin.batch)
    for place in range(nest.batch_modes):
        steps[0], steps[1] = nest.outer[place].left * ITEM_BYTES, nest.outer[place].out * ITEM_BYTES
        nest_axis(&thin.batch, nest.outer[place].size, steps, 3)
    thin.m, thin.n = nest.columns.size, nest.depth.size
    thin.along[0], thin.along[1] = nest.depth.left * ITEM_BYTES, nest.columns.out * ITEM_BYTES
    cdef bint contiguous = labs(thin.along[0]) < labs(steps[0])
    thin.depth = pieces(thin.n, pieces(thin.n, <int>TERMS_ALONG if contiguous else <int>TERMS_ACROSS))
    cdef Py_ssize_t vecs = BLOCK_BYTES // (max(thin.depth, thin.m) * <Py_ssize_t>sizeof(vec)) // TILE_VECS * TILE_VECS
    thin.width = max(<Py_ssize_t>TILE_VECS, min(vecs, <Py_ssize_t>MOST_VECS)) * LANES


cdef void multiply_chunk(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const ThinProduct* thin = <ThinProduct*>context
    cdef Py_ssize_t stop = min((item + 1) * thin.chunk, thin.batch.count), first
    cdef View vectors = work_array(thin.scratch + worker * thin.scratch_bytes, thin.width)
    for first from item * thin.chunk <= first < stop by thin.width:
        multiply_block(thin, vectors, first, min(first + thin.width, stop))


cdef void multiply_block(const ThinProduct* thin, View vectors, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef View sums = part(vectors, thin.depth, 0)
    cdef Lines[MOST_VECS] lines
    cdef Py_ssize_t vecs = padded(stop - first) // LANES, along = thin.along[0], index, k, terms, i
    cdef char* place
    for index in range(vecs):
        point_lanes(&lines[index], thin.data[0], &thin.batch, VECTORS, first + index * LANES, stop)
    fill_work(sums, thin.m, stop - first, constant(0))
    for k from 0 <= k < thin.n by thin.depth:
        terms = min(thin.n - k, thin.depth)
        for index in range(vecs):
            load_run(&lines[index], k * along, along, terms, part(vectors, 0, index * LANES))
        strips(sums, part(thin.matrix, 0, k), vectors, thin.m, stop - first, terms, SUBTRACT_SUM)
    for index in range(vecs):
        for i in range(thin.m):  # the tiles subtract, and a sum that cancels is a positive zero
            place = part(sums, i, index * LANES).data
            store_vec(place, sums.imag, plus(constant(0), scaled(load_vec(place, sums.imag), splat(-1))))
        point_lanes(lines, thin.data[1], &thin.batch, RESULTS, first + index * LANES, stop)
        store_run(lines, 0, thin.along[1], thin.m, part(sums, 0, index * LANES))
