# Reads the arguments that both entries to the planner take.
# Uses: costs.pxi, indices.pxi

from pyx.core.loops cimport Strided
from pyx.core.specs cimport clipped


cdef Machine machine_of(machine) except *:
    return Machine(machine[0], machine[1], machine[2], machine[3], machine[4])


cdef bint pair_axes(Contraction* contraction, axes) except -1:
    """From a count, two tuples of axes, or None for `inner`. False for what the rules refuse."""
    cdef const Strided* arrays = contraction.arrays
    cdef Py_ssize_t count, pair
    cdef tuple of_a, of_b
    contraction.pairs = contraction.is_paired[0] = contraction.is_paired[1] = 0
    if axes is None:
        if not (arrays[0].ndim and arrays[1].ndim):
            return True
        count = arrays[0].shape[arrays[0].ndim - 1]
        return count == arrays[1].shape[arrays[1].ndim - 1] and add_pair(contraction, -1, -1)
    if type(axes) is int:
        count = clipped(axes)
        for pair in range(count):
            if not add_pair(contraction, pair - count, pair):
                return False
        return count >= 0
    of_a, of_b = axes
    for pair in range(min(len(of_a), len(of_b))):
        if not add_pair(contraction, clipped(of_a[pair]), clipped(of_b[pair])):
            return False
    return len(of_a) == len(of_b)
