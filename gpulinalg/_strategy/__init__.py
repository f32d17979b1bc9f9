"""Chooses the strategy and kernel of a call. Every size threshold lives in this package, in `cpu` or `gpu`."""

from collections.abc import Sequence
from functools import partial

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
    return Dispatch(Explanation(task.device, method.strategy, method.kernel, reason), partial(build, task, method))


def choose(task: Task, strategy: str) -> tuple[Method, str]:
    """The method, and the reason for it. Raises `StrategyError` where a named strategy cannot serve the task."""
    table = cpu if task.device == "cpu" else gpu
    if strategy == "auto":
        if (tuned := stored.lookup(task)) and tuned in table.candidates(task):
            return tuned, "`python -m gpulinalg tune` measured it to be the fastest on this machine"
        return table.fastest(task)
    return table.named(task, strategy), "that strategy was asked for"


def candidates(task: Task) -> list[Method]:
    """Every method that can serve the task."""
    return (cpu if task.device == "cpu" else gpu).candidates(task)


def build(task: Task, method: Method) -> Kernel:
    return backend(task.device, "linalg").build(task, method)
