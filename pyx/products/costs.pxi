# Rough times of a program in nanoseconds, of which only the order matters, and its division among the CPU's threads.
# Uses: nests.pxi

from libc.math cimport ceil
from libc.stdlib cimport labs

from pyx.core.loops cimport pieces
from pyx.products.kernel_costs cimport Vectors, fastest_kernel, kernel_time
from pyx.products.products cimport (
    LANES_OF_MEMBERS, LIBRARY, TURN_BYTES, PLAIN_LOOPS, SHARED_TILES, Method, Mode, Products,
)
from pyx.products.program cimport Nest, Program, Schedule, products_of

cdef struct Machine:
    bint on_cpu
    int threads, blas_callers, vector_bytes
    Py_ssize_t longest_for_blas

cdef enum:
    CACHE_LINE = 64
    WORTH_A_THREAD = 7_000
    LONGEST_TILE = 20_000_000  # Ctrl-C is answered between tiles
    DOT_WORTH_THREADS = 100_000  # terms
    NARROW = 32
    SHORT_SUM = 16  # terms that lose little when they are added one after another

cdef double CPU_COPY = 1500, CPU_COPY_PER_BYTE = 0.09, CPU_READ_PER_BYTE = 0.03, KERNEL_CALL = 30
cdef double PLAIN_CALL = 3, PLAIN_VECTOR_PRODUCT = 0.15, PLAIN_SCALAR_PRODUCT = 1.2
# The most real and complex products that OpenBLAS 0.3.30 was seen to keep on one thread, in dot, gemv and gemm.
cdef Py_ssize_t[3][2] SERIAL_BLAS = [[10_000, 10_000], [448_900, 3969], [262_144, 32_768]]

# From an H100's data sheet, not from timings.
cdef double GPU_LAUNCH = 6000, GPU_PER_BYTE = 1.0 / 2500
cdef double CUBLAS_TILE = 32, CUBLAS_PER_BYTE_PRODUCT = 5e-6, GPU_PLAIN_PRODUCT = 2e-3
cdef double GPU_TILES_PER_BYTE_PRODUCT = 1.2e-5, GPU_TILES_PER_BYTE_IN_TURN = 0.06

cdef enum:
    # The limits of cuda/products/tiles.cu, which is compiled for each size, and so only for large calls.
    LEAST_STAGED = 1 << 19
    MOST_LINES = 160
    MOST_RESULTS = 4096
    MOST_RESULT_BYTES = 32 << 10


cdef inline bint is_inexact(const Program* program) noexcept:
    return program.kind == b"f" or program.kind == b"c"


cdef inline double products_in(const Nest* nest) noexcept:
    return <double>nest.rows.size * nest.columns.size * max(nest.depth.size, 1)


cdef inline Vectors vectors_of(const Program* program, const Machine* machine) noexcept:
    return Vectors(machine.vector_bytes, program.itemsize, 1 + (program.kind == b"c"))


cdef inline double touched(
    Py_ssize_t m, Py_ssize_t down, Py_ssize_t n, Py_ssize_t across, Py_ssize_t members, Py_ssize_t between,
    Py_ssize_t itemsize,
) noexcept:
    # A step of 0 wraps round to the widest.
    cdef size_t step = min(<size_t>labs(down) - 1, <size_t>labs(across) - 1, <size_t>labs(between) - 1) + 1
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


cdef double cpu_time(const Program* program, Method method, const Machine* machine) noexcept:
    cdef const Nest* nest = &program.nest
    cdef Products p = products_of(nest)
    cdef double each = CPU_READ_PER_BYTE * traffic(&p, program.itemsize) + KERNEL_CALL / p.members.size
    each += plain_time(program) if method == PLAIN_LOOPS else kernel_time(method, &p, vectors_of(program, machine))
    # A long sum that is left to the outer loops is both slow and less accurate.
    return each * nest.members * nest.terms * (4 if nest.depth.size == 1 and nest.terms > 1 else 1)


cdef double staged_by_gpu(const Nest* nest) noexcept:
    """The elements of one member that pass through shared memory. An operand that all have in common does once."""
    cdef bint left_moves = False, right_moves = False
    cdef int place
    for place in range(nest.batch_modes):
        left_moves, right_moves = left_moves or nest.outer[place].left, right_moves or nest.outer[place].right
    cdef double m = nest.rows.size, n = nest.columns.size
    return (m * left_moves + n * right_moves) * nest.depth.size + m * n


cdef double gpu_time(const Program* program, Method method) noexcept:
    cdef const Nest* nest = &program.nest
    cdef Products p = products_of(nest)
    cdef double count = <double>nest.members * nest.terms, moving = GPU_PER_BYTE * traffic(&p, program.itemsize)
    cdef double weight = program.itemsize * (1 + (program.kind == b"c")), staged
    if method == PLAIN_LOOPS:
        # Of two single launches cuBLAS wins, being tuned for each card.
        return 1.5 * GPU_LAUNCH + count * products_in(nest) * GPU_PLAIN_PRODUCT
    if method == SHARED_TILES:
        staged = staged_by_gpu(nest) * program.itemsize
        moving = max(moving, GPU_PER_BYTE * staged, products_in(nest) * weight * GPU_TILES_PER_BYTE_PRODUCT)
        return GPU_LAUNCH + max(count * moving, staged * GPU_TILES_PER_BYTE_IN_TURN)
    cdef double rows = max(<double>nest.rows.size, CUBLAS_TILE) if nest.rows.size > 1 else 1
    cdef double columns = max(<double>nest.columns.size, CUBLAS_TILE) if nest.columns.size > 1 else 1
    cdef double work = rows * columns * max(<double>nest.depth.size, CUBLAS_TILE) * CUBLAS_PER_BYTE_PRODUCT * weight
    cdef int strided = strided_mode(nest)
    cdef double calls = count if strided == NONE else count / nest.outer[strided].size
    return calls * GPU_LAUNCH + count * (work + moving)


cdef Method own_method(const Program* program, const Machine* machine) noexcept:
    """The fastest that is not the library's."""
    cdef const Nest* nest = &program.nest
    cdef Py_ssize_t m = nest.rows.size, n = nest.columns.size
    cdef Products p
    cdef Method method = SHARED_TILES
    cdef double time
    if nest.depth.size == 0:
        return PLAIN_LOOPS
    if not machine.on_cpu:
        if nest.terms > 1 or program.itemsize < 4 or m + n > MOST_LINES or nest.members == 1:
            return PLAIN_LOOPS
        if m * n > min(<Py_ssize_t>MOST_RESULTS, MOST_RESULT_BYTES // program.itemsize):
            return PLAIN_LOOPS
        if nest.members * staged_by_gpu(nest) < LEAST_STAGED or gpu_time(program, PLAIN_LOOPS) < gpu_time(program, method):
            return PLAIN_LOOPS
        return method
    if not is_inexact(program):
        return PLAIN_LOOPS
    p = products_of(nest)
    method = fastest_kernel(&p, vectors_of(program, machine), &time)
    return method if nest.conjugate_left or nest.conjugate_right or time < plain_time(program) else PLAIN_LOOPS


cdef inline int workers_for(double time, Method method, const Machine* machine) noexcept:
    cdef int most = min(machine.threads, machine.blas_callers) if method == LIBRARY else machine.threads
    return 1 if time < 2 * WORTH_A_THREAD else <int>min(time / <double>WORTH_A_THREAD, most)


cdef double program_time(const Program* program, Method method, const Machine* machine) noexcept:
    if not machine.on_cpu:
        return gpu_time(program, method)
    cdef double time = cpu_time(program, method, machine)
    return time / workers_for(time, method, machine)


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

    cdef double time = cpu_time(program, program.method, machine)
    cdef int workers = workers_for(time, program.method, machine)
    cdef Py_ssize_t run = products_of(nest).members.size, members = run
    cdef Py_ssize_t at_once = TURN_BYTES // program.itemsize if program.method == LANES_OF_MEMBERS else 1
    if time > WORTH_A_THREAD:  # a tile stays in cache for the other modes, and for the terms
        members = min(run, <Py_ssize_t>ceil(WORTH_A_THREAD / time * nest.members / at_once) * at_once)
    cdef Py_ssize_t tiles = nest.members // run * pieces(run, members)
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
