# The key under which a call's arrays find their plan.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_TYPE

from pyx.core.loops cimport EXACT_EXTENT, MAX_ARRAYS, MAX_AXES, rough

cdef struct Extents:
    # The distinct long extents of a call.
    int count, rigid  # those that the plan depends on come first
    cnp.npy_intp values[MAX_ARRAYS * MAX_AXES]


cdef inline bint is_number(value):
    cdef type kind = type(value)
    return kind is float or kind is int or kind is complex or kind is bool


cdef inline int place_of(Extents* seen, cnp.npy_intp extent) noexcept:
    cdef int place = 0
    seen.values[seen.count] = extent
    while seen.values[place] != extent:
        place += 1
    seen.count += place == seen.count
    return place


cdef inline void blur(Extents* seen, cnp.ndarray array, cnp.npy_intp* words) noexcept:
    """Of a long extent, keep only its rough size and which others it equals; of a stride, which axis it steps over."""
    cdef const cnp.npy_intp* shape = cnp.PyArray_DIMS(array)
    cdef const cnp.npy_intp* strides = cnp.PyArray_STRIDES(array)
    cdef int ndim = cnp.PyArray_NDIM(array), axis, inner, place
    for axis in range(ndim):
        if shape[axis] > EXACT_EXTENT:
            place = place_of(seen, shape[axis])
            if place >= seen.rigid:
                words[3 * axis], words[3 * axis + 2] = rough(shape[axis]), place + 1
        for inner in range(ndim if strides[axis] else 0):
            if shape[inner] > 1 and strides[axis] == strides[inner] * shape[inner]:
                words[3 * axis + 1] = 0
                words[3 * axis + 2] |= (inner + 1) << 16
                break


cdef inline key_of(tuple arrays, tuple rigid_axes):
    """Equal for arrays with the same devices, dtypes, shapes and strides.

    With `rigid_axes`, arrays on the CPU may also differ a little in their other extents, and in the strides that follow
    from those. That changes neither what a rule says nor which kernel is chosen.
    """
    cdef Py_ssize_t words = 0, index
    cdef cnp.npy_intp* cursor
    cdef cnp.ndarray array
    cdef Extents seen
    cdef int axis, ndim
    seen.count = 0
    for index, value in enumerate(arrays):
        if cnp.PyArray_CheckExact(value):
            ndim = cnp.PyArray_NDIM(<cnp.ndarray>value)
            words += 2 + 3 * ndim
            if rigid_axes is not None and index < len(rigid_axes):
                for axis in range(max(ndim - <int>rigid_axes[index], 0), ndim):
                    place_of(&seen, cnp.PyArray_DIM(<cnp.ndarray>value, axis))
        elif is_number(value):
            words += 1
        else:
            return exact_key(arrays)
    seen.rigid = seen.count
    # One run of bytes is built and hashed several times faster than tuples are.
    key = PyBytes_FromStringAndSize(NULL, words * sizeof(cnp.npy_intp))
    cursor = <cnp.npy_intp*>PyBytes_AS_STRING(key)
    for value in arrays:
        cursor[0] = <cnp.npy_intp>Py_TYPE(value)
        if not is_number(value):
            array = <cnp.ndarray>value
            cursor[0] = ndim = cnp.PyArray_NDIM(array)
            cursor[1] = 2 * cnp.PyArray_TYPE(array) + cnp.PyArray_ISBYTESWAPPED(array)
            for axis in range(ndim):
                cursor[2 + 3 * axis] = cnp.PyArray_DIM(array, axis)
                cursor[3 + 3 * axis] = cnp.PyArray_STRIDE(array, axis)
                cursor[4 + 3 * axis] = 0
            if rigid_axes is not None:
                blur(&seen, array, cursor + 2)
            cursor += 1 + 3 * ndim
        cursor += 1
    return key


cdef inline kinds_of(tuple arrays):
    """Equal for arrays on the CPU that have the same dtypes, and of which the same ones are 0-d. Otherwise None."""
    cdef unsigned long long kinds = 1, kind
    for value in arrays:
        if cnp.PyArray_CheckExact(value):
            kind = cnp.PyArray_TYPE(<cnp.ndarray>value)
            if kind > cnp.NPY_FLOAT16:  # the last of NumPy's numbers
                return None
            kind = 4 + 4 * kind + 2 * cnp.PyArray_ISBYTESWAPPED(<cnp.ndarray>value) + ((<cnp.ndarray>value).ndim > 0)
        elif is_number(value):
            kind = 0 if type(value) is float else 1 if type(value) is int else 2 if type(value) is complex else 3
        else:
            return None
        kinds = kinds << 7 | kind
    return kinds


cdef inline tuple exact_key(tuple arrays):
    cdef list parts = []
    for value in arrays:
        if is_number(value):
            parts.append(type(value))
        else:
            device = None if cnp.PyArray_CheckExact(value) else value.data.device_id
            parts.append((value.shape, value.strides, value.dtype, device))
    return tuple(parts)
