# Rough times of a program on the CPU in nanoseconds, and its division among threads.

from libc.math cimport INFINITY, ceil
from libc.stdlib cimport llabs

from pyx.core.loops cimport pieces
from pyx.products.kernel_costs cimport Option, Vectors, blas_time, faster, fastest_kernel
from pyx.products.products cimport LANES_OF_MEMBERS, LIBRARY, PLAIN_LOOPS, REGISTER_TILES, TURN_BYTES, Mode, Products
from pyx.products.program cimport Nest, Program, Schedule, products_of

cdef struct Machine:
    bint on_cpu
    int threads, blas_callers, vector_bytes
    Py_ssize_t longest_for_blas, least_staged

cdef enum:
    CACHE_LINE = 64
    WORTH_A_THREAD = 7_000
    LONGEST_TILE = 20_000_000  # Ctrl-C is answered between tiles
    DOT_WORTH_THREADS = 100_000  # terms
    NARROW = 32
    CACHED_COLUMNS = 96  # that stay in L2 while the register tiles pass over them
    MOST_ACCURATE_TERMS = 1 << 13  # in single precision; beyond, BLAS's longer blocks of terms round less
    SHORT_SUM = 16  # terms that lose little when they are added one after another

cdef double CPU_READ_PER_BYTE = 0.03, KERNEL_CALL = 60
cdef double PLAIN_CALL = 3, PLAIN_VECTOR_PRODUCT = 0.15, PLAIN_SCALAR_PRODUCT = 1.2
# The most real and complex products that OpenBLAS 0.3.30 was seen to keep on one thread, in dot, gemv and gemm.
cdef Py_ssize_t[3][2] SERIAL_BLAS = [[10_000, 10_000], [448_900, 3969], [262_144, 32_768]]


cdef inline bint is_inexact(const Program* program) noexcept:
    return program.kind == b"f" or program.kind == b"c"


cdef inline double products_in(const Nest* nest) noexcept:
    return <double>nest.rows.size * nest.columns.size * max(nest.depth.size, 1)


cdef inline double touched(
    Py_ssize_t m, Py_ssize_t down, Py_ssize_t n, Py_ssize_t across, Py_ssize_t members, Py_ssize_t between,
    Py_ssize_t itemsize,
) noexcept:
    # A step of 0 wraps round to the widest.
    cdef size_t step = min(<size_t>llabs(down) - 1, <size_t>llabs(across) - 1, <size_t>llabs(between) - 1) + 1
    cdef double each = <double>m * n * min(max(<Py_ssize_t>step, 1) * itemsize, <Py_ssize_t>CACHE_LINE)
    return each if between else each / members


cdef double traffic(const Products* p, Py_ssize_t itemsize) noexcept:
    """The bytes that one member brings in, counting what else its cache lines hold."""
    cdef Mode rows = p.rows, columns = p.columns, depth = p.depth, members = p.members
    return (
        touched(rows.size, rows.left, depth.size, depth.left, members.size, members.left, itemsize)
        + touched(depth.size, depth.right, columns.size, columns.right, members.size, members.right, itemsize)
        + touched(rows.size, rows.out, columns.size, columns.out, members.size, members.out, itemsize)
    )


cdef inline bint adds_columns(const Program* program) noexcept:
    cdef Mode rows = program.nest.rows, depth = program.nest.depth
    return rows.left == rows.out == 1 and depth.size > 0 and (depth.size <= SHORT_SUM or not is_inexact(program))


cdef double plain_time(const Program* program) noexcept:
    cdef const Nest* nest = &program.nest
    cdef bint in_step = not is_inexact(program) and nest.depth.left == nest.depth.right == 1
    cdef double products = products_in(nest)
    if adds_columns(program):
        return products * (PLAIN_VECTOR_PRODUCT * (1 + 3 * (program.kind == b"c")) + PLAIN_CALL / nest.rows.size)
    cdef double each = PLAIN_VECTOR_PRODUCT if in_step else PLAIN_SCALAR_PRODUCT
    return products * (each + PLAIN_CALL / max(nest.depth.size, 1))


cdef Option best_on_cpu(const Program* program, const Machine* machine, bint library) noexcept:
    """With its time on one thread. `library` says whether BLAS can read the nest."""
    cdef const Nest* nest = &program.nest
    cdef Products p = products_of(nest)
    cdef Vectors vectors = Vectors(machine.vector_bytes, program.itemsize, 1 + (program.kind == b"c"))
    cdef Option best = Option(PLAIN_LOOPS, plain_time(program))
    cdef Option simd
    if is_inexact(program) and p.depth.size:
        simd = fastest_kernel(&p, vectors)
        best = simd if p.conjugate_left or p.conjugate_right else faster(best, simd.method, simd.time)
    if library and nest.members == nest.terms == 1 and min(p.rows.size, p.columns.size, p.depth.size) > NARROW:
        best.time = INFINITY  # BLAS divides one product better, and keeps the symmetry of a Gram matrix
    if library and p.depth.size > MOST_ACCURATE_TERMS and program.itemsize == 4 * vectors.planes:
        best.time = INFINITY
    if library:
        best = faster(best, LIBRARY, blas_time(&p, vectors))
    best.time += CPU_READ_PER_BYTE * traffic(&p, program.itemsize) + KERNEL_CALL / p.members.size
    best.time *= <double>nest.members * nest.terms
    return best


cdef Schedule schedule_of(const Program* program, const Machine* machine, double time) noexcept:
    cdef const Nest* nest = &program.nest
    cdef Py_ssize_t longest = machine.longest_for_blas
    cdef Py_ssize_t rows = min(nest.rows.size, longest), columns = min(nest.columns.size, longest)
    cdef Py_ssize_t depth = min(nest.depth.size, longest)
    cdef bint alone = nest.members == nest.terms == 1, library = program.method == LIBRARY
    if rows == columns == 1 and not (alone and depth >= DOT_WORTH_THREADS):
        depth = min(depth, SERIAL_BLAS[0][0])  # in pieces, which spares setting the number of BLAS's threads
    cdef bint threaded = <double>rows * columns * depth > SERIAL_BLAS[(rows > 1) + (columns > 1)][program.kind == b"c"]
    # BLAS's own threads share what they pack, which ours could not. A narrow product has little to share.
    if library and alone and not (min(rows, columns) <= NARROW and max(rows, columns) >= 4 * NARROW):
        return Schedule(1, rows, columns, depth, 1, 1, machine.threads if threaded else 0, False)

    cdef int most = min(machine.threads, machine.blas_callers) if library else machine.threads
    cdef int workers = 1 if time < 2 * WORTH_A_THREAD else <int>min(time / <double>WORTH_A_THREAD, most)
    cdef Py_ssize_t run = products_of(nest).members.size, members = run
    cdef Py_ssize_t at_once = TURN_BYTES // program.itemsize if program.method == LANES_OF_MEMBERS else 1
    # Each term is a call, which should take enough members to pay for itself.
    cdef double tile_time = min(max(<double>WORTH_A_THREAD, 50 * KERNEL_CALL * nest.terms), <double>LONGEST_TILE)
    if time > WORTH_A_THREAD:  # a tile stays in cache for the other modes, and for the terms
        members = min(run, <Py_ssize_t>ceil(tile_time / time * nest.members / at_once) * at_once)
    if program.method == REGISTER_TILES and rows > NARROW and columns > 2 * CACHED_COLUMNS:
        columns = CACHED_COLUMNS
    cdef Py_ssize_t tiles = nest.members // run * pieces(run, members) * pieces(nest.columns.size, columns)
    while max(rows, columns) >= 32 and (time / tiles > LONGEST_TILE or (tiles < 4 * workers and tiles % workers)):
        # The plain loops stream along columns, which should stay long.
        if rows >= 32 and (rows > 8 * columns or columns < 32 if program.method == PLAIN_LOOPS else rows > columns):
            rows = (rows + 15) // 16 * 8
        else:
            columns = (columns + 15) // 16 * 8
        tiles *= 2
    cdef Py_ssize_t per_item = steps_per_turn(tiles, time, workers)
    return Schedule(members, rows, columns, depth, per_item, workers, library and threaded, adds_columns(program))


cdef inline Py_ssize_t steps_per_turn(Py_ssize_t steps, double time, int workers) noexcept:
    """How many of the equal steps that take this time a thread should claim at once."""
    cdef double turn = min(max(time / (16 * workers), <double>WORTH_A_THREAD), <double>LONGEST_TILE)
    return <Py_ssize_t>ceil(steps * turn / time)
