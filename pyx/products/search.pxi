# Chooses what is copied, which modes form the matrix product, and whose code multiplies.
# Uses: costs.pxi, gpu_costs.pxi, indices.pxi, nests.pxi

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from pyx.core.loops cimport Loop, Strided
from pyx.products.kernel_costs cimport Option
from pyx.products.program cimport Nest, Program

cdef unsigned[8] FEWEST_COPIES_FIRST = [0, 4, 2, 1, 6, 5, 3, 7]
cdef double WORTH_A_SEARCH = 1000, CPU_COPY = 1500, CPU_COPY_PER_BYTE = 0.09  # nanoseconds
cdef Py_ssize_t LONGEST_SERIAL_SUM = 256  # terms, as in the blocks of gemm and of the register tiles

cdef struct Choice:
    double time  # with copies and threads
    Option option
    unsigned copied
    int[3] picks


cdef void choose(Program* program, Loop* loops, Contraction* contraction, const Machine* machine) noexcept:
    """Given the program's dtype, fill in the rest, and the loops of each group."""
    cdef Choice best
    find_indices(contraction, program)
    cdef unsigned allowed = contraction.must_copy | optional_copies(contraction, program) if machine.on_cpu else 7
    cdef unsigned copied
    best.time = INFINITY
    for copied in FEWEST_COPIES_FIRST:
        if contraction.must_copy & ~copied or copied & ~allowed:
            continue
        if copying_time(copied, NULL, machine) + 2 * WORTH_A_SEARCH >= best.time:
            break
        arrange(program, loops, contraction, copied)
        try_nests(&best, program, loops, machine)
    if program.copied != best.copied:
        arrange(program, loops, contraction, best.copied)
    make_nest(&program.nest, loops, best.picks, program.conjugated & ~best.copied)
    program.method = best.option.method
    fit_to_blas(&program.nest)
    if machine.on_cpu:
        program.schedule = schedule_of(program, machine, best.option.time)


cdef unsigned optional_copies(const Contraction* contraction, const Program* program) noexcept:
    """Neither a batch nor an adjoint is copied for speed, but for a result that only the lanes could write."""
    cdef const Strided* out = &contraction.arrays[2]
    cdef bint has_lines = False
    cdef int axis
    for axis in range(max(out.ndim - 2, 0), out.ndim):
        has_lines |= out.strides[axis] == out.itemsize
    return ~(contraction.batched | program.conjugated) | (not has_lines) << OUT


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


cdef void try_nests(Choice* best, Program* program, const Loop* loops, const Machine* machine) noexcept:
    cdef int[3][MOST_PICKS] offered
    cdef int[3] counts, picks
    cdef double copying = copying_time(program.copied, program, machine)
    cdef int group, of_a, of_b, paired
    if copying >= best.time:
        return
    # A square result stays whole: the lanes would not keep an operand times its own transpose exactly symmetric.
    cdef bint is_square = loops[0].count == loops[1].count
    for group in range(3):
        counts[group] = list_picks(&offered[group][0], &loops[group], group != PAIRED and not is_square)
    for of_a in range(counts[0]):
        for of_b in range(counts[1]):
            if offered[0][of_a] == offered[1][of_b] == NONE and of_a and of_b:  # one element at a time
                continue
            for paired in range(counts[2]):
                picks[0], picks[1], picks[2] = offered[0][of_a], offered[1][of_b], offered[2][paired]
                try_nest(best, program, loops, machine, picks, copying)
                if best.time < WORTH_A_SEARCH:
                    return


cdef inline void try_nest(
    Choice* best, Program* program, const Loop* loops, const Machine* machine, const int* picks, double time
) noexcept:
    make_nest(&program.nest, loops, picks, program.conjugated & ~program.copied)
    # BLAS would lose the sign of a zero in a plain product, by adding it to +0.
    cdef bint library = is_inexact(program) and modes_in(&loops[2]) and suits_library(&program.nest, machine)
    cdef Option option
    if machine.on_cpu:
        if library and trades_gemm_for_gemv(&program.nest, loops):
            return
        option = best_on_cpu(program, machine, library)
        time += min(option.time, option.time / machine.threads + WORTH_A_THREAD)
    else:
        option = best_on_gpu(program, machine, library)
        time += option.time
    if time < best.time:
        best.time, best.option, best.copied = time, option, program.copied
        best.picks[0], best.picks[1], best.picks[2] = picks[0], picks[1], picks[2]


cdef inline bint suits_library(Nest* nest, const Machine* machine) noexcept:
    return fit_to_blas(nest) and (machine.on_cpu or max(nest.rows.size, nest.columns.size, nest.depth.size) <= INT_MAX)


cdef inline bint trades_gemm_for_gemv(const Nest* nest, const Loop* loops) noexcept:
    """On a long sum. gemv may add it term by term, and be 4% off after four million float32 terms."""
    return (
        nest.depth.size > LONGEST_SERIAL_SUM and min(nest.rows.size, nest.columns.size) == 1
        and min(loops[0].count, loops[1].count) > 1
    )
