"""Cholesky's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import records
from gpulinalg._ops.triangular import cpu as triangular

# The largest sizes at which the lanes win in a large batch: with few right-hand sides, and with about as many as rows.
_LANE_SIZES = {"float32": (47, 31), "float64": (39, 30), "complex64": (39, 26), "complex128": (30, 22)}
# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)}


def _products(task: Task) -> float:
    return task.n**3 / 6


def _lane_cost(task: Task) -> float:
    many = task.is_given_rhs and task.nrhs > 8
    return records.lane_cost(task, 15 if many and task.nrhs > 40 else _LANE_SIZES[task.dtype.name][many])


def _kernels(products: records.Products, *more: Kernel) -> tuple[Kernel, ...]:
    return records.lanes(_lane_cost, products), *more, records.tiles(products), *records.lapack(products)


KERNELS = {
    **dict.fromkeys(["potrf", "poinv"], _kernels(_products)),
    "posv": _kernels(_products, triangular.stream("Cholesky", _products)),
    "potrs": triangular.solvers(_LANE_STREAM_SIZES, reads_twice=True),
    "potri": _kernels(records.no_products),
}
