"""Serves arrays that start in the middle of an element's natural place, such as ``reals[1:].view(complex)``.

A GPU faults on such an access, which ends the process's use of it. So these arrays are moved byte by byte.
"""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from gpulinalg._gpu.launch import refuse_capture
from gpulinalg._operation import Array


def aligned(array: Array) -> Array:
    """The array itself, or else a copy with the same strides."""
    if not array.size or array.data.ptr % array.itemsize == 0:
        return array
    refuse_capture("allocate an aligned copy of an array", "Pass arrays whose address is a multiple of their item size")
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
    start = cupy.cuda.alloc(sum(map(abs, reaches)) + array.itemsize) + sum(-reach for reach in reaches if reach < 0)
    copy = cupy.ndarray(array.shape, array.dtype, start, array.strides)
    _bytes(copy)[...] = _bytes(array)
    return copy


def aligning(kernel: Callable[..., Any], operands: int) -> Callable[..., Any]:
    """Run `kernel` on aligned arrays. Those after the first `operands` are results, and are copied back."""

    def run(*arrays: Array) -> Any:
        for array in arrays:
            if array.data.ptr % array.itemsize:
                break
        else:
            return kernel(*arrays)
        copies = list(map(aligned, arrays))
        outcome = kernel(*copies)
        for array, copy in zip(arrays[operands:], copies[operands:], strict=True):
            if copy is not array:
                _bytes(array)[...] = _bytes(copy)
        return outcome

    return run


def _bytes(array: Array) -> Array:
    return cupy.ndarray((*array.shape, array.itemsize), np.uint8, array.data, (*array.strides, 1))
