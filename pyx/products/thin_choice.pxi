# Finds the contractions on the CPU that are one small matrix times many vectors, where our tiles save the copy
# of the vectors that BLAS would need. Where it reads them in place, BLAS is faster, by up to three times on AVX2.
# Uses: costs.pxi, indices.pxi, nests.pxi

from pyx.core.loops cimport Loop
from pyx.products.program cimport THIN, Mode, Nest, Program, Schedule

cdef enum:
    MOST_THIN_TERMS = 1 << 16  # Ctrl-C is answered between groups of vectors
    MOST_ACCURATE_TERMS = 1 << 13  # beyond, BLAS's longer blocks of terms round less
    LEAST_VECTORS = 8
    LARGE_PRODUCT = 1_000_000  # multiplications, from which each thread needs many vectors
    VECTORS_PER_THREAD = 48

cdef double THIN_PER_ELEMENT = 0.5


cdef bint take_as_thin(Program* program, const Loop* loops, const Machine* machine, unsigned spared) noexcept:
    """Complete the program, if the thin product is the fastest. `spared` are the copies that the best other makes."""
    cdef Nest* nest = &program.nest
    cdef bint swapped = loops[1].count > loops[0].count
    if loops[swapped].count < LEAST_VECTORS or loops[not swapped].depth > 1 or loops[2].depth > 1:
        return False
    nest.swapped, nest.rows, nest.terms, nest.outer_modes = swapped, mode_of(loops, NONE, swapped), 1, 0
    nest.columns, nest.depth = mode_of(&loops[not swapped], 0, swapped), mode_of(&loops[2], 0, swapped)
    nest.members = add_outer(nest, &loops[swapped], NONE)
    nest.batch_modes = nest.outer_modes
    if not (fits_thin(nest, machine) and thin_wins(program, machine, has_bit(spared, swapped))):
        return False
    program.method = THIN
    cdef double each = BLAS_PER_BYTE_PRODUCT * program.itemsize * (1 + (program.kind == b"c")) * products_in(nest)
    cdef double time = nest.members * (each + THIN_PER_ELEMENT * (nest.depth.size + nest.columns.size))
    cdef int workers = workers_for(time, program, machine)
    program.schedule = Schedule(1, 1, 1, steps_per_turn(nest.members, time, workers), workers, 0, False)
    return True


cdef bint fits_thin(const Nest* nest, const Machine* machine) noexcept:
    cdef Mode many = nest.outer[0], few = nest.columns, depth = nest.depth
    # An operand times its own transpose should be exactly symmetric.
    if nest.batch_modes == 1 and depth.left == depth.right and many.size == few.size and many.left == few.right:
        return False
    return few.size <= machine.most_thin_rows and 1 < depth.size <= MOST_THIN_TERMS


cdef bint thin_wins(const Program* program, const Machine* machine, bint spares_a_copy) noexcept:
    cdef const Nest* nest = &program.nest
    cdef bint strided = nest.depth.left != 1
    cdef int place
    for place in range(nest.batch_modes):
        strided &= nest.outer[place].left != 1
    if nest.members * products_in(nest) >= LARGE_PRODUCT and nest.members < VECTORS_PER_THREAD * machine.threads:
        return False
    if nest.columns.size == 1:  # gemv packs nothing either
        return strided and program.itemsize == (8 if program.kind == b"c" else 4)
    return strided or (spares_a_copy and program.kind == b"c" and nest.depth.size <= MOST_ACCURATE_TERMS)
