"""Chooses the strategy and kernel of a call. Every size threshold lives in this package, in `cpu` or `gpu`."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType

from gpulinalg._devices import backend
from gpulinalg._operation import Dispatch, Explanation, Kernel
from gpulinalg._problem import Problem
from gpulinalg._spec import Spec
from gpulinalg._strategy import cpu, gpu, stored
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task, make_task


def plan(problem: Problem, arrays: Sequence[Spec]) -> Dispatch:
    task = make_task(problem, arrays)
    method, reason = choose(task, problem.strategy)
    kernel = cpu.kernel_names(task, method) if task.device == "cpu" else method.kernel
    return Dispatch(Explanation(task.device, method.strategy, kernel, reason), partial(build, task, method))


def choose(task: Task, strategy: str) -> tuple[Method, str]:
    """The method, and the reason for it. Raises `StrategyError` where a named strategy cannot serve the task."""
    if strategy != "auto":
        return _table(task).named(task, strategy), "that strategy was asked for"
    if (tuned := stored.lookup(task)) and tuned in candidates(task):
        return tuned, "`python -m gpulinalg tune` measured it to be the fastest on this machine"
    return built_in(task)


def built_in(task: Task) -> tuple[Method, str]:
    """What "auto" runs on a machine that has not been tuned."""
    return _table(task).fastest(task)


def candidates(task: Task) -> list[Method]:
    """Every method that can serve the task."""
    return _table(task).candidates(task)


def build(task: Task, method: Method) -> Kernel:
    return backend(task.device, "linalg").build(task, method)


def _table(task: Task) -> ModuleType:
    return cpu if task.device == "cpu" else gpu
