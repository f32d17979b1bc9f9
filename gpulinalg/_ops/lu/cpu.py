"""LU's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from collections.abc import Callable

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.triangular import cpu as triangular

# The largest sizes at which the lanes win in a large batch: with few right-hand sides, and with about as many as rows.
_LANE_SIZES = {"float32": (47, 31), "float64": (39, 30), "complex64": (39, 26), "complex128": (30, 22)}
# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)}
_LONGEST_PADDED = 1 << 15  # rows or columns of a matrix that is thinner than a vector


def _products(task: Task) -> float:
    k = min(task.m, task.n)
    return k * k * (max(task.m, task.n) - k / 3) / 2


def _lane_cost(task: Task) -> float:
    return records.lane_cost(task, 15 if task.nrhs > 40 else _LANE_SIZES[task.dtype.name][task.nrhs > 8])


def _unpacking_lane_cost(task: Task) -> float:
    return records.lane_cost(task, _LANE_SIZES[task.dtype.name][task.dtype.kind == "c"])


def _tile_cost(task: Task) -> float:
    """The tiles would pad a long, thin matrix to many times its size."""
    return 5 if min(task.m, task.n) < isa.lanes(task.dtype) and max(task.m, task.n) > _LONGEST_PADDED else 1


def _rcond_lane_limit(task: Task) -> str | None:
    most = records.extension("lu", task).LIMITS["exact rcond"]
    return records.lane_limit(task) if task.n <= most else f"does not estimate in the lanes, beyond {most} rows"


def _factoring(lanes: Kernel, *more: Kernel) -> tuple[Kernel, ...]:
    return lanes, *more, records.tiles(_products)._replace(cost=_tile_cost), *records.lapack(_products)


def _rearranging(lane_cost: Callable[[Task], float]) -> tuple[Kernel, ...]:
    return records.lanes(lane_cost), records.tiles(), *records.lapack(calls_it=False)


_LANES = records.lanes(_lane_cost, _products)
_RCOND_LANES = _LANES._replace(
    limit=_rcond_lane_limit, cost=lambda task: records.lane_cost(task, _LANE_SIZES[task.dtype.name][1])
)

KERNELS = {
    **dict.fromkeys(["getrf", "inv", "det", "slogdet"], _factoring(_LANES)),
    "gesv": _factoring(_LANES, triangular.stream("LU", _products)),
    "rcond": _factoring(_RCOND_LANES),
    "lu": _factoring(_LANES._replace(cost=_unpacking_lane_cost)),
    "getrs": triangular.solvers(_LANE_STREAM_SIZES, reads_twice=True),
    "lu_unpack": _rearranging(_unpacking_lane_cost),
    "lu_slogdet": _rearranging(lambda task: records.lane_cost(task, task.n)),  # only the diagonal is read
}
