"""QR's kernels on the CPU. docs/performance.md has the machine that the thresholds were measured on."""

from collections.abc import Callable

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.qr.rules import ROUTINES, q_columns

_MOST_LANE_ELEMENTS = 2**16
_FEW_ELEMENTS = 150  # up to here, even one filled lane beats LAPACK


def reflecting(elements: Callable[[Task], int], products: records.Products) -> tuple[Kernel, ...]:
    """The records of a routine whose lanes work on a matrix of so many `elements`."""

    def limit(task: Task) -> str | None:
        if elements(task) <= _MOST_LANE_ELEMENTS:
            return None
        return (
            f"works on matrices of at most {_MOST_LANE_ELEMENTS} elements; {task.m} x {task.n} needs {elements(task)}"
        )

    def cost(task: Task) -> float:
        is_filled = 2 * task.batch > isa.lanes(task.dtype) or (elements(task) <= _FEW_ELEMENTS and task.nrhs <= 16)
        return 1 if is_filled and min(task.m, task.n) <= 64 else 5

    reason = "the matrices are too large or too few for one to a lane"
    by_lapack = (kernel._replace(reason=reason) for kernel in records.lapack(products))
    return records.lanes(cost, products)._replace(limit=limit), *by_lapack


def _products(task: Task) -> float:
    """A reflector's take twice as long as elimination's."""
    return 2 * task.m * min(task.m, task.n) * (task.n + q_columns(task))


_RECORDS = reflecting(lambda task: task.m * max(task.n, q_columns(task)), _products)
KERNELS = {routine.name: _RECORDS for routine in ROUTINES.values()}
