"""QR's kernels on the CPU. docs/performance.md has the machine that the thresholds were measured on."""

import math
from collections.abc import Callable

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import records
from gpulinalg._ops.qr.rules import GEQRF, ORGQR, ORGQR_COMPLETE, ROUTINES, q_columns

_MOST_LANE_ELEMENTS = 2**16


def reflecting(elements: Callable[[Task], int], products: records.Products) -> tuple[Kernel, ...]:
    """The records of a routine whose lanes work on a matrix of so many `elements`."""

    def limit(task: Task) -> str | None:
        if elements(task) <= _MOST_LANE_ELEMENTS:
            return None
        return (
            f"works on matrices of at most {_MOST_LANE_ELEMENTS} elements; {task.m} x {task.n} needs {elements(task)}"
        )

    def group_time(task: Task) -> float:
        size = math.sqrt((elements(task) + task.m * task.nrhs) * (2 if task.dtype.kind == "c" else 1))
        return min(size / 60, 3)

    return records.lanes_or_lapack(limit, group_time, products, products)


def _products(task: Task) -> float:
    """A reflector takes twice as many as a step of elimination."""
    return 2 * task.m * min(task.m, task.n) * (task.n + q_columns(task))


_RECORDS = reflecting(lambda task: task.m * max(task.n, q_columns(task)), _products)
KERNELS = {routine.name: _RECORDS for routine in ROUTINES.values()}
KERNELS |= {routine.name: _RECORDS[:1] for routine in (GEQRF, ORGQR, ORGQR_COMPLETE)}
