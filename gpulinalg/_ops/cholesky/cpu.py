"""Cholesky's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import records
from gpulinalg._ops.triangular import cpu as triangular

# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)}


def _products(task: Task) -> float:
    return task.n**3 / 6


def _lane_cost(task: Task) -> float:
    """With no swaps, the lanes win at every size that they take, unless there are about as many columns as rows."""
    return records.lane_cost(task, task.n if task.nrhs <= 8 else 40 if task.is_given_rhs else 56)


def _kernels(products: records.Products, *more: Kernel) -> tuple[Kernel, ...]:
    return records.lanes(_lane_cost, products), *more, records.tiles(products), *records.lapack(products)


KERNELS = {
    **dict.fromkeys(["potrf", "poinv"], _kernels(_products)),
    "posv": _kernels(_products, triangular.stream("Cholesky", _products)),
    "potrs": triangular.solvers(_LANE_STREAM_SIZES, reads_twice=True),
    "potri": _kernels(records.no_products),
}
