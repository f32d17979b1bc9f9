# Rough times of a program in nanoseconds, of which only the order matters, and its division among the CPU's threads.
# Uses: nests.pxi

from libc.math cimport ceil
from libc.stdlib cimport labs

from pyx.products.program cimport LIBRARY, Mode, Nest, Program, Schedule

cdef struct Machine:
    bint on_cpu
    int threads, blas_callers, most_thin_rows
    Py_ssize_t longest_for_blas

cdef enum:
    CACHE_LINE = 64
    WORTH_A_THREAD = 7_000
    LONGEST_TILE = 20_000_000  # Ctrl-C is answered between tiles
    DOT_WORTH_THREADS = 100_000  # terms
    NARROW = 32
    SHORT_SUM = 16  # terms that lose little when they are added one after another

cdef double CPU_COPY = 1500, CPU_COPY_PER_BYTE = 0.09, CPU_READ_PER_BYTE = 0.03
cdef double BLAS_CALL = 60, BLAS_PER_BYTE_PRODUCT = 0.004
cdef double OWN_CALL = 10, OWN_VECTOR_PRODUCT = 0.15, OWN_SCALAR_PRODUCT = 1.2
# The most real and complex products that OpenBLAS 0.3.30 was seen to keep on one thread, in dot, gemv and gemm.
cdef Py_ssize_t[3][2] SERIAL_BLAS = [[10_000, 10_000], [448_900, 3969], [262_144, 32_768]]

# From an H100's data sheet, not from timings.
cdef double GPU_LAUNCH = 6000, GPU_PER_BYTE = 1.0 / 2500
cdef double CUBLAS_TILE = 32, CUBLAS_PER_BYTE_PRODUCT = 5e-6, GPU_OWN_PRODUCT = 2e-3


cdef inline bint is_inexact(const Program* program) noexcept:
    return program.kind == b"f" or program.kind == b"c"


cdef inline double products_in(const Nest* nest) noexcept:
    return <double>nest.rows.size * nest.columns.size * max(nest.depth.size, 1)


cdef inline double touched(Py_ssize_t m, Py_ssize_t down, Py_ssize_t n, Py_ssize_t across, Py_ssize_t size) noexcept:
    cdef Py_ssize_t step = labs(across) if m <= 1 else labs(down) if n <= 1 else min(labs(down), labs(across))
    return <double>m * n * min(max(step, 1) * size, <Py_ssize_t>CACHE_LINE)


cdef double traffic(const Nest* nest, Py_ssize_t itemsize) noexcept:
    """The bytes that one matrix product touches, counting what else its cache lines hold."""
    cdef Mode rows = nest.rows, columns = nest.columns, depth = nest.depth
    return (
        touched(rows.size, rows.left, depth.size, depth.left, itemsize)
        + touched(depth.size, depth.right, columns.size, columns.right, itemsize)
        + touched(rows.size, rows.out, columns.size, columns.out, itemsize)
    )


cdef inline bint adds_columns(const Program* program) noexcept:
    cdef Mode rows = program.nest.rows, depth = program.nest.depth
    return rows.left == rows.out == 1 and depth.size > 0 and (depth.size <= SHORT_SUM or not is_inexact(program))


cdef double cpu_time(const Program* program) noexcept:
    cdef const Nest* nest = &program.nest
    cdef bint in_step = not is_inexact(program) and nest.depth.left == nest.depth.right == 1
    cdef double product = OWN_VECTOR_PRODUCT if in_step or adds_columns(program) else OWN_SCALAR_PRODUCT
    cdef double call = OWN_CALL
    if program.method == LIBRARY:
        call, product = BLAS_CALL, BLAS_PER_BYTE_PRODUCT * program.itemsize
    # A long sum that is left to the outer loops is both slow and less accurate.
    cdef double penalty = 4 if nest.depth.size == 1 and nest.terms > 1 else 1
    cdef double each = call + product * products_in(nest) + CPU_READ_PER_BYTE * traffic(nest, program.itemsize)
    return penalty * nest.members * nest.terms * each


cdef double gpu_time(const Program* program) noexcept:
    cdef const Nest* nest = &program.nest
    cdef double count = <double>nest.members * nest.terms
    if program.method != LIBRARY:
        # Of two single launches cuBLAS wins, being tuned for each card.
        return 1.5 * GPU_LAUNCH + count * products_in(nest) * GPU_OWN_PRODUCT
    cdef double rows = max(<double>nest.rows.size, CUBLAS_TILE) if nest.rows.size > 1 else 1
    cdef double columns = max(<double>nest.columns.size, CUBLAS_TILE) if nest.columns.size > 1 else 1
    cdef double work = rows * columns * nest.depth.size * CUBLAS_PER_BYTE_PRODUCT * program.itemsize
    cdef int strided = strided_mode(nest)
    cdef double calls = count if strided == NONE else count / nest.outer[strided].size
    return calls * GPU_LAUNCH + count * (work + GPU_PER_BYTE * traffic(nest, program.itemsize))


cdef inline int workers_for(double time, const Program* program, const Machine* machine) noexcept:
    cdef int most = min(machine.threads, machine.blas_callers) if program.method == LIBRARY else machine.threads
    return 1 if time < 2 * WORTH_A_THREAD else <int>min(time / <double>WORTH_A_THREAD, most)


cdef double program_time(const Program* program, const Machine* machine) noexcept:
    if not machine.on_cpu:
        return gpu_time(program)
    cdef double time = cpu_time(program)
    return time / workers_for(time, program, machine)


cdef double copying_time(unsigned copied, const Program* program, const Machine* machine) noexcept:
    """Without the program, the least that it could be."""
    cdef double time = 0
    cdef int array
    for array in range(3):
        if copied >> array & 1:
            time += CPU_COPY if machine.on_cpu else GPU_LAUNCH
            if program:
                time += program.copies[array].nbytes * (CPU_COPY_PER_BYTE if machine.on_cpu else 2 * GPU_PER_BYTE)
    return time


cdef Schedule schedule_of(const Program* program, const Machine* machine) noexcept:
    cdef const Nest* nest = &program.nest
    cdef Py_ssize_t longest = machine.longest_for_blas, tiles = nest.members
    cdef Py_ssize_t rows = min(nest.rows.size, longest), columns = min(nest.columns.size, longest)
    cdef Py_ssize_t depth = min(nest.depth.size, longest)
    cdef bint alone = nest.members == nest.terms == 1, library = program.method == LIBRARY
    if rows == columns == 1 and not (alone and depth >= DOT_WORTH_THREADS):
        depth = min(depth, SERIAL_BLAS[0][0])  # in pieces, which spares setting the number of BLAS's threads
    cdef bint threaded = <double>rows * columns * depth > SERIAL_BLAS[(rows > 1) + (columns > 1)][program.kind == b"c"]
    # BLAS's own threads share what they pack, which ours could not. A narrow product has little to share.
    if library and alone and not (min(rows, columns) <= NARROW and max(rows, columns) >= 4 * NARROW):
        return Schedule(rows, columns, depth, 1, 1, machine.threads if threaded else 0, False)

    cdef double time = cpu_time(program)
    cdef int workers = workers_for(time, program, machine)
    while max(rows, columns) >= 32 and (time / tiles > LONGEST_TILE or (tiles < 4 * workers and tiles % workers)):
        # Our own loops stream along columns, which should stay long.
        if rows >= 32 and (rows > columns if library else rows > 8 * columns or columns < 32):
            rows = (rows + 15) // 16 * 8
        else:
            columns = (columns + 15) // 16 * 8
        tiles *= 2
    cdef Py_ssize_t per_item = steps_per_turn(tiles, time, workers)
    return Schedule(rows, columns, depth, per_item, workers, library and threaded, adds_columns(program))


cdef inline Py_ssize_t steps_per_turn(Py_ssize_t steps, double time, int workers) noexcept:
    """How many of the equal steps that take this time a thread should claim at once."""
    cdef double turn = min(max(time / (16 * workers), <double>WORTH_A_THREAD), <double>LONGEST_TILE)
    return <Py_ssize_t>ceil(steps * turn / time)
