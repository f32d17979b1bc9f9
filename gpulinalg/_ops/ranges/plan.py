"""Plans a range. Each device has one kernel, so only the CPU's threads are left to choose."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from gpulinalg._core.devices import family_backend
from gpulinalg._core.errors import DeviceError
from gpulinalg._core.operation import Dispatch, Explanation, Runner
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import isa, threads
from gpulinalg._gpu.probe import INSTALL_ADVICE, gpu_count
from gpulinalg._ops.ranges.rules import Range

_POINTS_WORTH_A_THREAD = {"linspace": 1 << 16, "logspace": 1 << 14}
_LARGEST_SHARE = 1 << 20  # points; spans a few huge pages, so that threads seldom fault on the same one


def plan(problem: Range, arrays: Sequence[Any]) -> Dispatch:
    out: Spec = arrays[2 + problem.of_powers]
    if out.device != "cpu":
        _require_gpu(out.device)
        explanation = Explanation(out.device, "fused", "a point per thread", "one launch writes the whole range")
        return Dispatch(explanation, lambda: family_backend("ranges", out.device).build(problem, arrays))
    workers = max(1, min(threads.limit(), out.size // _POINTS_WORTH_A_THREAD[problem.function]))
    explanation = Explanation("cpu", "fused", f"{isa.active()} ranges", "one pass writes the whole range")
    return Dispatch(explanation, partial(_build_for_cpu, problem, out, workers))


def gpu_meant_by(device: object) -> int:
    """The current GPU, for a bare ``"cuda"``. Only CuPy can have made it another than 0."""
    if str(device) == "cuda" and "cupy" in sys.modules and gpu_count():
        return sys.modules["cupy"].cuda.runtime.getDevice()
    return 0


def _build_for_cpu(problem: Range, out: Spec, workers: int) -> Runner:
    share = out.size if workers == 1 else out.size // (4 * workers)
    return isa.load("gpulinalg._ops.ranges.points").Points(problem, out.size, min(share, _LARGEST_SHARE), workers)


def _require_gpu(device: str) -> None:
    count = gpu_count()
    if not count:
        raise DeviceError(f"device is {device}, but no GPU was found. To use one, {INSTALL_ADVICE}.")
    if int(device.removeprefix("cuda:")) >= count:
        raise DeviceError(f"device is {device}, but the last GPU here is cuda:{count - 1}")
