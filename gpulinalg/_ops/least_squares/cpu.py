"""The kernels of least squares on the CPU."""

from gpulinalg._core.task import Task
from gpulinalg._ops.least_squares.rules import LSTSQ, PINV, solved_columns
from gpulinalg._ops.qr.cpu import reflecting


def _products(task: Task) -> float:
    return 2 * task.m * task.n * (min(task.m, task.n) + 2 * solved_columns(task))


KERNELS = dict.fromkeys([LSTSQ.name, PINV.name], reflecting(lambda task: task.m * task.n, _products))
