"""What launches share: packing arguments, making the device current, and refusing stream capture.

CuPy launches a grid of 0 as 1, so a kernel must check its index even then.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from gpulinalg._core.errors import StrategyError
from gpulinalg._gpu.tiling import round_up

Axes = Sequence[tuple[int, Sequence[int]]]  # outermost first: an extent, and a stride in bytes for each array

_USUAL_AXES = 4


def device_index(device: str) -> int:
    return int(device.removeprefix("cuda:"))


def on_device(device: int, work: Callable[..., Any]) -> Callable[..., Any]:
    """Make `device` current while `work` runs. It nearly always is already, and asking is cheaper than setting."""

    def run(*arguments: Any) -> Any:
        if runtime.getDevice() == device:
            return work(*arguments)
        with cupy.cuda.Device(device):
            return work(*arguments)

    return run


def refuse_capture(action: str, advice: str) -> None:
    """Raise if the current stream is being captured. The capture stays usable."""
    stream = cupy.cuda.get_current_stream()
    if stream.ptr and stream.is_capturing():  # the default stream cannot be captured
        raise StrategyError(f"this call would {action}, which a CUDA graph cannot capture. {advice}.")


def record(**fields: int | Iterable[int]) -> np.ndarray:
    """A struct to pass by value. Fields come in the struct's order, and every number takes 8 bytes.

    The kernel declares each as ``Index``, or as ``alignas(8) int`` or ``bool`` to read only its low bytes.
    """
    words = [word for field in fields.values() for word in (field if isinstance(field, Iterable) else [field])]
    return np.array(words, np.int64).view(f"V{8 * len(words)}")


def capacity(*loops: Axes) -> int:
    """The ``AXES`` that holds these loops. It is rounded up, so that nearly all calls share one kernel."""
    return round_up(max(len(axes) if _count(axes) else 1 for axes in loops), _USUAL_AXES)


def loop(axes: Axes, room: int) -> list[int]:
    """The words of a ``Loop<ARRAYS, room>``, as a field for `record`. There must be at least one axis."""
    count = _count(axes)
    kept = axes if count else axes[:1]
    words = [word for extent, strides in reversed(kept) for word in (extent, *strides)]
    return [count, len(kept), *words, *[0] * (len(words) // len(kept) * (room - len(kept)))]


def _count(axes: Axes) -> int:
    return math.prod(extent for extent, _ in axes)
