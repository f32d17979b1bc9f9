"""The same values, laid out in memory in different ways."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

FILLER = 0xFF  # NaN in every float dtype, so that a kernel that reads a gap spoils its result


def span(array):
    """The bytes that an array reaches, counted from its first element."""
    if not array.size:
        return 0, 0
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, array.strides, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + array.itemsize


def storage(array):
    """A view of all those bytes, gaps included."""
    if not array.size:
        return np.empty(0, np.uint8)
    low, high = span(array)
    lowest = array[(*(slice(-1, None) if stride < 0 else slice(1) for stride in array.strides), ...)]
    return as_strided(lowest.reshape(1).view(np.uint8), (high - low,), (1,))


def blank(shape, dtype, offset=0):
    """An array of filler that starts `offset` bytes into its allocation."""
    buffer = np.full(offset + int(np.prod(shape)) * np.dtype(dtype).itemsize, FILLER, np.uint8)
    return np.ndarray(shape, dtype, buffer, offset)


def holding(array, target):
    target[...] = array
    return target


def c_order(array):
    return holding(array, blank(array.shape, array.dtype))


def fortran(array):
    """The batch axes vary fastest."""
    return c_order(array.T).T


def column_major(array):
    return c_order(array.mT).mT if array.ndim > 1 else c_order(array)


def backwards(array):
    flip = (*[slice(None, None, -1)] * array.ndim, ...)
    return c_order(array[flip])[flip]


def padded(array):
    """A corner of a larger array: rows stay contiguous, but no two axes merge."""
    room = blank([size + 1 for size in array.shape], array.dtype)
    return holding(array, room[(*(slice(size) for size in array.shape), ...)])


def padded_columns(array):
    return padded(array.mT).mT if array.ndim > 1 else padded(array)


def spaced(array):
    """No axis is contiguous."""
    return holding(array, blank((*array.shape, 3), array.dtype)[..., 1])


def unaligned(array):
    return holding(array, blank(array.shape, array.dtype, offset=1))


def record_field(array):
    """Strides that are no multiple of the item size."""
    records = blank(array.shape, [("value", array.dtype), ("tag", np.uint8)])
    return holding(array, records["value"])


def half_aligned(array):
    """For complex numbers, strides that are a multiple of the real part's size alone. NumPy calls that aligned."""
    records = blank(array.shape, [("tag", array.real.dtype), ("value", array.dtype)])
    return holding(array, records["value"])


STRIDED = (c_order, fortran, column_major, backwards, padded, padded_columns, spaced)  # any device can hold these
MISALIGNED = (unaligned, record_field, half_aligned)


def same_bits(a, b):
    """Whether two arrays, or two tuples of them, are equal bit for bit."""
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same_bits, a, b))
    return (a.shape, a.dtype) == (b.shape, b.dtype) and a.tobytes() == b.tobytes()
