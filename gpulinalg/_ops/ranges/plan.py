"""Plans a range. Each device has one kernel."""

import sys
from collections.abc import Sequence
from typing import Any

from gpulinalg._core.devices import family_backend
from gpulinalg._core.errors import DeviceError
from gpulinalg._core.operation import Dispatch, Explanation
from gpulinalg._cpu import isa
from gpulinalg._gpu.probe import INSTALL_ADVICE, gpu_count
from gpulinalg._ops.ranges.rules import Range


def plan(problem: Range, arrays: Sequence[Any]) -> Dispatch:
    device = arrays[2 + problem.of_powers].device
    if device == "cpu":
        explanation = Explanation(device, "fused", f"{isa.active()} ranges", "one pass writes the whole range")
    else:
        _require_gpu(device)
        explanation = Explanation(device, "fused", "a point per thread", "one launch writes the whole range")
    return Dispatch(explanation, lambda: family_backend("ranges", device).build(problem, arrays))


def gpu_meant_by(device: object) -> int:
    """The current GPU, for a bare ``"cuda"``. Only CuPy can have made it another than 0."""
    if str(device) == "cuda" and "cupy" in sys.modules and gpu_count():
        return sys.modules["cupy"].cuda.runtime.getDevice()
    return 0


def _require_gpu(device: str) -> None:
    count = gpu_count()
    if not count:
        raise DeviceError(f"device is {device}, but no GPU was found. To use one, {INSTALL_ADVICE}.")
    if int(device.removeprefix("cuda:")) >= count:
        raise DeviceError(f"device is {device}, but the last GPU here is cuda:{count - 1}")
