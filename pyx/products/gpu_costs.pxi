# Rough times of a program on a GPU in nanoseconds, of which only the order matters. On an H100, the tiles beat cuBLAS
# up to 24 x 24 and for thin members, and lose from 32 x 32 on. The rest is from its data sheet.
# Uses: costs.pxi, nests.pxi

from pyx.products.kernel_costs cimport Option, faster
from pyx.products.products cimport LIBRARY, PLAIN_LOOPS, SHARED_TILES, Products
from pyx.products.program cimport Nest, Program, products_of

cdef double GPU_LAUNCH = 6000, GPU_PER_BYTE = 1.0 / 2500, GPU_PLAIN_PRODUCT = 2e-3
cdef double CUBLAS_TILE = 32, CUBLAS_PER_BYTE_PRODUCT = 8e-6
cdef double TILES_PER_BYTE_PRODUCT = 4.65e-5, BLOCK_PER_BYTE = 0.06

cdef enum:
    # The limits of cuda/products/tiles.cu.
    MOST_LINES = 160  # rows and columns together
    MOST_RESULTS = 4096
    MOST_RESULT_BYTES = 32 << 10


cdef double staged_elements(const Nest* nest) noexcept:
    """Those of one member that pass through shared memory. An operand that all have in common does so once."""
    cdef bint left_moves = False, right_moves = False
    cdef int place
    for place in range(nest.batch_modes):
        left_moves, right_moves = left_moves or nest.outer[place].left, right_moves or nest.outer[place].right
    cdef double m = nest.rows.size, n = nest.columns.size
    return (m * left_moves + n * right_moves) * nest.depth.size + m * n


cdef bint fits_tiles(const Nest* nest, Py_ssize_t itemsize, const Machine* machine) noexcept:
    return (
        nest.terms == 1 and nest.depth.size > 0 and itemsize >= 4 and nest.rows.size + nest.columns.size <= MOST_LINES
        and nest.rows.size * nest.columns.size <= min(<Py_ssize_t>MOST_RESULTS, MOST_RESULT_BYTES // itemsize)
        and nest.members > 1 and nest.members * staged_elements(nest) >= machine.least_staged
    )


cdef inline double padded_to_tile(Py_ssize_t size) noexcept:
    return max(<double>size, CUBLAS_TILE) if size > 1 else 4


cdef Option best_on_gpu(const Program* program, const Machine* machine, bint library) noexcept:
    """`library` says whether cuBLAS can read the nest."""
    cdef const Nest* nest = &program.nest
    cdef Products p = products_of(nest)
    cdef double count = <double>nest.members * nest.terms, moving = GPU_PER_BYTE * traffic(&p, program.itemsize)
    cdef double each, staged, calls
    cdef int strided = strided_mode(nest)
    cdef Option best = Option(PLAIN_LOOPS, GPU_LAUNCH + count * (moving + products_in(nest) * GPU_PLAIN_PRODUCT))
    if fits_tiles(nest, program.itemsize, machine):
        staged = staged_elements(nest) * program.itemsize
        each = max(moving, GPU_PER_BYTE * staged, products_in(nest) * program.itemsize * TILES_PER_BYTE_PRODUCT)
        best = faster(best, SHARED_TILES, max(GPU_LAUNCH + count * each, staged * BLOCK_PER_BYTE))
    if library:
        each = padded_to_tile(p.rows.size) * padded_to_tile(p.columns.size) * padded_to_tile(p.depth.size)
        each *= program.itemsize * CUBLAS_PER_BYTE_PRODUCT
        # For one small product cuBLAS wins, being tuned for each card.
        calls = 0.5 if count == 1 else count if strided == NONE else count / nest.outer[strided].size
        best = faster(best, LIBRARY, calls * GPU_LAUNCH + count * (moving + each))
    return best
