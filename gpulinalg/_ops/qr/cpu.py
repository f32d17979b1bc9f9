"""QR's kernels on the CPU. docs/performance.md has the machine that the thresholds were measured on."""

import math
from collections.abc import Callable

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records, threads
from gpulinalg._ops.qr.rules import ROUTINES, q_columns

_MOST_LANE_ELEMENTS = 2**16


def reflecting(elements: Callable[[Task], int], products: records.Products) -> tuple[Kernel, ...]:
    """The records of a routine whose lanes work on a matrix of so many `elements`."""

    def limit(task: Task) -> str | None:
        if elements(task) <= _MOST_LANE_ELEMENTS:
            return None
        return (
            f"works on matrices of at most {_MOST_LANE_ELEMENTS} elements; {task.m} x {task.n} needs {elements(task)}"
        )

    def cost(task: Task) -> float:
        """A group takes as long as LAPACK does for one member at n = 60, two at n = 120, and three at most."""
        size = math.sqrt((elements(task) + task.m * task.nrhs) * (2 if task.dtype.kind == "c" else 1))
        rounds = [math.ceil(task.batch / (width * threads.limit())) for width in (isa.lanes(task.dtype), 1)]
        return 1 if rounds[0] * min(size / 60, 3) <= rounds[1] else 5

    reason = "the matrices are too large or too few for one to a lane"
    by_lapack = (kernel._replace(reason=reason) for kernel in records.lapack(products))
    return records.lanes(cost, products)._replace(limit=limit), *by_lapack


def _products(task: Task) -> float:
    """A reflector's take twice as long as elimination's."""
    return 2 * task.m * min(task.m, task.n) * (task.n + q_columns(task))


_RECORDS = reflecting(lambda task: task.m * max(task.n, q_columns(task)), _products)
KERNELS = {routine.name: _RECORDS for routine in ROUTINES.values()}
