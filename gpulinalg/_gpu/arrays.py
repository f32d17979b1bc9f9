"""Allocates and converts CuPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy as np

from gpulinalg._core.operation import Array
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.spec import Spec
from gpulinalg._gpu.alignment import aligned, stretch
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import capacity, device_index, loop, on_device, record, refuse_capture

_THREADS = 256
_ALLOCATING = "allocate its results", "Pass out=, with an array for each result"
_WAITING = (
    "wait for the GPU to check for errors",
    "Pass out=, and use the _ex form or check_errors=False, or for a range a float dtype",
)


def allocator(
    specs: Sequence[Spec], operands: Sequence[object] = (), *, waits: bool = False
) -> Callable[..., tuple[Array, ...]]:
    """What makes an empty array for each of the Specs, which are dense and share a device.

    It refuses to be captured: a graph keeps only addresses, so its replay would write to whatever owns them by then.
    `waits` says that the arrays include a status which the call will wait for, so that ``out=`` would not help.
    """
    if not specs:
        return lambda *_: ()
    layouts = [(spec.shape, spec.dtype, spec.nbytes, spec.strides) for spec in specs]
    ndarray, alloc = cupy.ndarray, cupy.cuda.alloc
    action, advice = _WAITING if waits else _ALLOCATING

    def allocate(*_: object) -> tuple[Array, ...]:
        refuse_capture(action, advice)
        return tuple([ndarray(shape, dtype, alloc(nbytes), strides) for shape, dtype, nbytes, strides in layouts])

    return on_device(device_index(specs[0].device), allocate)


def convert(array: Array, dtype: np.dtype[Any]) -> Array:
    """A copy in `dtype`. A value that does not fit int32 becomes 0, so that no bad pivot wraps into a good one."""
    with array.device:
        refuse_capture(
            "allocate a temporary copy of an operand", f"Pass operands of dtype {dtype} that do not overlap out"
        )
        array = aligned(array, stretch(array.itemsize, array.strides))
        would_flush = array.dtype != dtype and array.dtype.kind in "fc" and dtype.kind in "fc"
        would_wrap = dtype == np.int32 and not np.can_cast(array.dtype, dtype)
        if not array.size or not (would_flush or would_wrap):
            return array.astype(dtype)
        copy = cupy.empty_like(array, dtype)
        axes = list(zip(array.shape, zip(array.strides, copy.strides, strict=True), strict=True))
        if array.ndim == 0 or (array.flags.c_contiguous and copy.flags.c_contiguous):
            axes = [(array.size, (array.itemsize, copy.itemsize))]
        axes.sort(key=lambda axis: -axis[1][1])
        room = capacity(axes)
        kernel = load(array.device.id, "common/convert.cu", instance("convert", array.dtype, dtype, room))
        kernel((ceil_div(array.size, _THREADS),), (_THREADS,), (record(elements=loop(axes, room)), array, copy))
        return copy
