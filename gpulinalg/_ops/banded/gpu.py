"""The banded solves' kernels on a GPU. cuBLAS and cuSOLVER have no such routine, so both are "fused"."""

from collections.abc import Callable

from gpulinalg._core.devices import load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._ops.banded.rules import bandwidths

_MOST_WINDOW_BYTES = 480  # of the rows that a thread keeps in registers
_MOST_ROW_BYTES = 128  # of one row of the band, with its right-hand side


def _thread_limit(task: Task) -> str | None:
    lower, upper = bandwidths(task)
    row_bytes = (lower + upper + 2) * task.dtype.itemsize
    fits = row_bytes <= _MOST_ROW_BYTES and (lower + 1) * row_bytes <= _MOST_WINDOW_BYTES
    return None if fits else "needs a narrow band"


def _record(name: str, description: str, reason: str, limit: Callable[[Task], str | None], cost: float) -> Kernel:
    def build(task: Task) -> Runner:
        launcher = getattr(load("gpulinalg._ops.banded.gpu_launch"), f"per_{name}")
        return load("gpulinalg._gpu.runner").build(task, launcher)

    return Kernel(name, "fused", description, reason, limit, lambda _: cost, build)


KERNELS = dict.fromkeys(
    ("gtsv", "gbsv"),
    (
        _record("thread", "a system per thread", "the band is narrow enough for registers", _thread_limit, 0),
        _record("team", "a system per warp or block", "the band is too wide for one thread", no_limit, 1),
    ),
)
