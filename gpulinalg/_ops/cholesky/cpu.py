"""Cholesky's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.triangular import cpu as triangular

# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)}
_MAX_LANE_SIZE = 96  # beyond the driver's usual limit, which is that of its room for an inverse


def _products(task: Task) -> float:
    return task.n**3 / 6


def _lane_cost(task: Task) -> float:
    """With no swaps, the lanes win at large sizes too, given groups for many threads and few right-hand sides."""
    if task.nrhs > 8:
        return records.lane_cost(task, 40 if task.is_given_rhs else 56)
    if task.batch < 16 * isa.lanes(task.dtype):
        return records.lane_cost(task, 64)
    return records.lane_cost(task, _MAX_LANE_SIZE if task.dtype.kind == "c" else 80)


def _lane_limit(task: Task) -> str | None:
    return None if 0 < task.n <= _MAX_LANE_SIZE else f"has lanes for 1 to {_MAX_LANE_SIZE} rows"


def _kernels(products: records.Products, *more: Kernel, inverts: bool = False) -> tuple[Kernel, ...]:
    lanes = records.lanes(_lane_cost, products)._replace(limit=records.lane_limit if inverts else _lane_limit)
    return lanes, *more, records.tiles(products), *records.lapack(products)


KERNELS = {
    "potrf": _kernels(_products),
    "posv": _kernels(_products, triangular.stream("Cholesky", _products)),
    "poinv": _kernels(_products, inverts=True),
    "potrs": triangular.solvers(_LANE_STREAM_SIZES, reads_twice=True),
    "potri": _kernels(records.no_products, inverts=True),
}
