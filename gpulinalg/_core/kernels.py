"""The record that describes a kernel, and the choice among a routine's records."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gpulinalg._core import tuning
from gpulinalg._core.devices import family_backend
from gpulinalg._core.errors import StrategyError
from gpulinalg._core.operation import Dispatch, Explanation, Runner
from gpulinalg._core.spec import Spec
from gpulinalg._core.task import Problem, Task, make_task

STRATEGIES = ("auto", "looped", "batched", "fused")


class Kernel(NamedTuple):
    """``"auto"``, a named strategy, `explain` and ``tune`` all read these."""

    id: str  # unique among a routine's kernels on one device
    strategy: str
    description: str  # for `explain`, as is the next
    reason: str  # why it is the fastest, where it is
    limit: Callable[[Task], str | None]  # the limit that a task exceeds, or None if the kernel fits it
    cost: Callable[[Task], float]  # relative to the routine's other kernels; the first of the least wins
    build: Callable[[Task], Runner]


def no_limit(task: Task) -> None:
    return None


def plan(problem: Problem, arrays: Sequence[Spec]) -> Dispatch:
    task = make_task(problem, arrays)
    kernel, reason = choose(task)
    return Dispatch(Explanation(task.device, kernel.strategy, kernel.description, reason), partial(kernel.build, task))


def choose(task: Task) -> tuple[Kernel, str]:
    """The kernel, and the reason for it. Raises `StrategyError` where a named strategy cannot serve the task."""
    if task.strategy != "auto":
        return _named(task), "that strategy was asked for"
    if tuned := tuning.lookup(task):
        for kernel in candidates(task):
            if kernel.id == tuned:
                return kernel, "`python -m gpulinalg tune` measured it to be the fastest on this machine"
    kernel = built_in(task)
    return kernel, kernel.reason


def built_in(task: Task) -> Kernel:
    """What "auto" runs on a machine that has not been tuned."""
    kernel = _cheapest(_records(task), task)
    assert kernel, "every routine has a kernel without a limit"
    return kernel


def candidates(task: Task) -> list[Kernel]:
    """Every kernel that can serve the task."""
    return [kernel for kernel in _records(task) if not kernel.limit(task)]


def _named(task: Task) -> Kernel:
    """A strategy's last record is its most general."""
    records = [kernel for kernel in _records(task) if kernel.strategy == task.strategy]
    if kernel := _cheapest(records, task):
        return kernel
    limit = records[-1].limit(task) if records else f"has no routine for this on {task.device}"
    others = ' or "looped"' if any(kernel.strategy == "looped" for kernel in candidates(task)) else ""
    raise StrategyError(f'"{task.strategy}" {limit}. Use "auto"{others}.')


def _cheapest(records: Sequence[Kernel], task: Task) -> Kernel | None:
    """Limits are asked last, as one may need a GPU."""
    return next((kernel for kernel in sorted(records, key=lambda one: one.cost(task)) if not kernel.limit(task)), None)


def _records(task: Task) -> Sequence[Kernel]:
    return family_backend(task.routine.family, task.device).KERNELS[task.routine.name]
