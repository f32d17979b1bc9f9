"""The loops of loops.pxd as Python values, for planning and for the GPU."""

from pyx.core.loops cimport MAX_ARRAYS, MAX_AXES, Layout, Loop, Roles, Strided, lay_out, read_roles
from pyx.core.specs cimport read_spec


cdef list axes_of(const Loop* loop, int arrays):
    cdef int axis, array
    return [
        (loop.extents[axis], tuple([loop.strides[axis][array] for array in range(arrays)]))
        for axis in range(loop.depth)
    ]


def describe(given_roles, specs):
    """The fields of the `Layout` of these `Spec`s."""
    cdef Py_ssize_t[MAX_ARRAYS][MAX_AXES] shapes, strides
    cdef Strided[MAX_ARRAYS] arrays
    cdef Roles roles
    cdef Layout layout
    cdef int array
    read_roles(&roles, given_roles)
    for array, spec in enumerate(specs):
        arrays[array] = read_spec(spec, &shapes[array][0], &strides[array][0])
    lay_out(&layout, &roles, arrays)
    return {
        "m": layout.m,
        "n": layout.n,
        "rows": tuple([layout.rows[array] for array in range(roles.count)]),
        "cols": tuple([layout.cols[array] for array in range(roles.count)]),
        "loops": (
            axes_of(&layout.members, roles.count),
            axes_of(&layout.columns, roles.count),
            axes_of(&layout.repeats, roles.count),
        ),
        "counts": (layout.members.count, layout.columns.count),
        "rough_counts": (layout.members.rough_count, layout.columns.rough_count),
    }
