# The program for `Spec`s as Python values, for `explain` and for the GPU.
# Uses: arguments.pxi, costs.pxi, indices.pxi, nests.pxi, search.pxi

from libc.string cimport memset

from pyx.core.loops cimport MAX_ARRAYS, MAX_AXES, Loop, nest_axis, start_loop
from pyx.core.specs cimport read_spec
from pyx.products.products cimport Mode
from pyx.products.program cimport Nest, Program, WorkingCopy

METHODS = "plain loops", "library", "SIMD lanes", "register tiles", "SIMD dot products", "shared-memory tiles"


def describe(specs, ranks, tuple options, dtype, unsigned converted, machine):
    """The fields of `gpulinalg._ops.products.plan.Program`, for a result that is not empty."""
    cdef Py_ssize_t[3][MAX_AXES] shapes, strides
    cdef Machine limits = machine_of(machine)
    cdef Contraction contraction
    cdef Program program
    cdef Loop[GROUPS] loops
    cdef const Nest* nest = &program.nest
    cdef int array, place
    for array in range(3):
        contraction.arrays[array] = read_spec(specs[array], &shapes[array][0], &strides[array][0])
    read_axes(&contraction, ranks, options)
    contraction.must_copy, program.kind, program.itemsize = converted, ord(dtype.kind), dtype.itemsize
    choose(&program, loops, &contraction, &limits)
    outer = [as_tuple(nest.outer[place]) for place in range(nest.outer_modes)]
    return {
        "method": METHODS[<int>program.method],
        "copies": [
            layout_of(&program.copies[array], specs[array].ndim) if has_bit(program.copied, array) else None
            for array in range(3)
        ],
        "summed": (axes_in(program.summed[0]), axes_in(program.summed[1])),
        "conjugated": (has_bit(program.conjugated, A), has_bit(program.conjugated, B)),
        "swapped": nest.swapped,
        "modes": (
            [as_tuple(nest.rows), as_tuple(nest.columns), as_tuple(nest.depth)],
            modes_of(&loops[<int>OF_BOTH]) + modes_of(&loops[0]) + modes_of(&loops[1]),
            modes_of(&loops[2]),
            outer[:nest.batch_modes],
            outer[nest.batch_modes:],
        ),
        "strided": strided_mode(nest),
        "matrices": [(chr(<unsigned char>nest.transposed[array]), nest.leading[array]) for array in range(3)],
    }


def merged(modes):
    """Join each mode to the one before it wherever every array runs through both at one pace."""
    cdef Py_ssize_t[MAX_ARRAYS] steps
    cdef Py_ssize_t size
    cdef Loop loop
    memset(steps, 0, sizeof(steps))
    start_loop(&loop)
    for size, steps[0], steps[1], steps[2] in modes:
        if size == 0:
            return [(0, 0, 0, 0)]
        nest_axis(&loop, size, steps, 7)
    return modes_of(&loop)


cdef tuple as_tuple(Mode mode):
    return mode.size, mode.left, mode.right, mode.out


cdef list modes_of(const Loop* loop):
    cdef int place
    return [as_tuple(mode_of(loop, place, False)) for place in range(modes_in(loop))]


cdef tuple layout_of(const WorkingCopy* copy, int ndim):
    cdef int axis
    return [copy.shape[axis] for axis in range(ndim)], [copy.strides[axis] for axis in range(ndim)]
