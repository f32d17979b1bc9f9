# Reads the arguments that both entries to the planner take.
# Uses: costs.pxi, indices.pxi

from numbers import Number

import numpy as np

from pyx.core.loops cimport Strided
from pyx.core.specs cimport clipped


cdef Machine machine_of(machine) except *:
    return Machine(machine[0], machine[1], machine[2], machine[3], machine[4], machine[5])


cdef bint read_axes(Contraction* contraction, ranks, tuple options) except -1:
    """See `rules.Pairing`. Finds the result's shape, or returns False for what the rules refuse."""
    cdef int side, axis
    contraction.pairs = contraction.is_paired[0] = contraction.is_paired[1] = contraction.arrays[2].ndim = 0
    contraction.batched = contraction.conjugated = 0
    if ranks is not None:
        return pair_members(contraction, ranks[0], ranks[1], options)
    if not pair_axes(contraction, options[0] if options else None):
        return False
    for side in range(2):
        for axis in range(contraction.arrays[side].ndim):
            if not has_bit(contraction.is_paired[side], axis):
                if not keep_axis(contraction, -1 if side else axis, axis if side else -1):
                    return False
    return True


cdef bint pair_members(Contraction* contraction, int rank_a, int rank_b, tuple adjoints) except -1:
    cdef int ndim_a = contraction.arrays[0].ndim, ndim_b = contraction.arrays[1].ndim, from_end
    cdef bint adjoint_a = rank_a == 1, adjoint_b = False
    if adjoints:
        if not (is_flag(adjoints[0]) and is_flag(adjoints[1])):
            return False
        adjoint_a, adjoint_b = adjoints
        rank_a, rank_b = min(rank_a, ndim_a), min(rank_b, ndim_b)
    if not (0 < rank_a <= ndim_a and 0 < rank_b <= ndim_b):
        return False
    cdef int batch_a = ndim_a - rank_a, batch_b = ndim_b - rank_b
    cdef int depth_a = batch_a + (rank_a == 2 and not adjoint_a), depth_b = batch_b + (rank_b == 2 and adjoint_b)
    contraction.conjugated = adjoint_a | adjoint_b << 1
    contraction.batched = (batch_a > 0) | (batch_b > 0) << 1 | (batch_a + batch_b > 0) << 2
    for from_end in range(max(batch_a, batch_b), 0, -1):
        if not keep_axis(contraction, max(batch_a - from_end, -1), max(batch_b - from_end, -1)):
            return False
    return (
        contraction.arrays[0].shape[depth_a] == contraction.arrays[1].shape[depth_b]
        and add_pair(contraction, depth_a, depth_b)
        and (rank_a == 1 or keep_axis(contraction, batch_a + adjoint_a, -1))
        and (rank_b == 1 or keep_axis(contraction, -1, batch_b + (not adjoint_b)))
    )


cdef inline bint is_flag(value) except -1:
    return value is False or value is True or (isinstance(value, (Number, np.bool_)) and value in (0, 1))


cdef bint pair_axes(Contraction* contraction, axes) except -1:
    """From a count, two tuples of axes, or None for `inner`."""
    cdef const Strided* arrays = contraction.arrays
    cdef Py_ssize_t count, pair
    cdef tuple of_a, of_b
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
