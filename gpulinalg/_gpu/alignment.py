"""Serves arrays whose elements lie at no multiple of their size, such as ``reals[1:].view(complex)``.

A GPU faults on such an access, which ends the process's use of it. So these arrays are moved byte by byte, to copies
with the same strides, or with a multiple of them where the strides are at fault.
"""

import dataclasses
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import cupy
import numpy as np

from gpulinalg._core.operation import Array, Runner
from gpulinalg._core.spec import Spec
from gpulinalg._core.task import Axis, Task
from gpulinalg._gpu.launch import refuse_capture

_ON_HOST = 0  # the factor of a number or a NumPy scalar


def stretch(itemsize: int, strides: Iterable[int]) -> int:
    """The least factor that makes the strides multiples of the item size."""
    return itemsize // math.gcd(itemsize, *strides)


def aligned(array: Array, factor: int) -> Array:
    """The array itself if it is aligned, or else a copy whose strides are `factor` times its own."""
    if factor == _ON_HOST or not array.size or (factor == 1 and array.data.ptr % array.itemsize == 0):
        return array
    refuse_capture("allocate an aligned copy of an array", "Pass arrays that are aligned to their item size")
    strides = tuple(factor * stride for stride in array.strides)
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, strides, strict=True)]
    start = cupy.cuda.alloc(sum(map(abs, reaches)) + array.itemsize) + sum(-reach for reach in reaches if reach < 0)
    copy = cupy.ndarray(array.shape, array.dtype, start, strides)
    _bytes(copy)[...] = _bytes(array)
    return copy


def aligned_task(task: Task) -> tuple[Task, list[int]]:
    """The task that the copies pose, and the factor for each of its arrays."""
    steps = [task.rows, task.cols, *(axis.strides for axis in task.members + task.columns + task.repeats)]
    factors = [stretch(role.dtype.itemsize, (step[array] for step in steps)) for array, role in enumerate(task.roles)]

    def stretched(strides: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(operator.mul, strides, factors))

    loops: dict[str, Any] = {
        name: tuple(Axis(extent, stretched(strides)) for extent, strides in getattr(task, name))
        for name in ("members", "columns", "repeats")
    }
    return dataclasses.replace(task, rows=stretched(task.rows), cols=stretched(task.cols), **loops), factors


def aligned_specs(specs: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The Specs of the copies, and the factor for each. What lies on the host stays as it is."""
    copies, factors = list(specs), [_ON_HOST] * len(specs)
    for index, spec in enumerate(specs):
        if isinstance(spec, Spec) and spec.device != "cpu":
            taken = (stride for extent, stride in zip(spec.shape, spec.strides, strict=True) if extent > 1)
            factors[index] = factor = stretch(spec.dtype.itemsize, taken)
            copies[index] = Spec(spec.shape, spec.dtype, spec.device, [factor * stride for stride in spec.strides])
    return copies, factors


def aligning(kernel: Runner, factors: list[int], operands: int) -> Runner:
    """Run `kernel` on aligned arrays. Those after the first `operands` are results, and are copied back."""
    on_gpu = [index for index, factor in enumerate(factors) if factor != _ON_HOST]

    def run_on_copies(*arrays: Array) -> bool | None:
        copies = list(map(aligned, arrays, factors))
        failed = kernel(*copies)
        for array, copy in zip(arrays[operands:], copies[operands:], strict=True):
            if copy is not array:
                _bytes(array)[...] = _bytes(copy)
        return failed

    def run(*arrays: Array) -> bool | None:
        for index in on_gpu:
            array = arrays[index]
            if array.data.ptr % array.itemsize:
                return run_on_copies(*arrays)
        return kernel(*arrays)

    return run if max(factors) == 1 else run_on_copies


def _bytes(array: Array) -> Array:
    return cupy.ndarray((*array.shape, array.itemsize), np.uint8, array.data, (*array.strides, 1))
