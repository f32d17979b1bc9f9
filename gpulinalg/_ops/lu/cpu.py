"""LU's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.triangular import cpu as triangular


class _LaneSizes(NamedTuple):
    """The largest at which the lanes win in a large batch, by the routine's work."""

    unordered: int  # a determinant or one right-hand side, for which the rows of L are not swapped
    ordered: int
    many_rhs: int  # about as many as rows


_LANE_SIZES = {  # for vectors of up to 32 bytes, and of 64
    "float32": (_LaneSizes(56, 44, 39), _LaneSizes(56, 44, 39)),
    "float64": (_LaneSizes(48, 36, 30), _LaneSizes(47, 31, 30)),
    "complex64": (_LaneSizes(56, 40, 31), _LaneSizes(52, 36, 31)),
    "complex128": (_LaneSizes(48, 36, 22), _LaneSizes(44, 30, 22)),
}
# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)}
_LONGEST_PADDED = 1 << 15  # rows or columns of a matrix that is thinner than a vector


def _products(task: Task) -> float:
    k = min(task.m, task.n)
    return k * k * (max(task.m, task.n) - k / 3) / 2


def _lane_sizes(task: Task) -> _LaneSizes:
    """A group then takes at most about 200 KB, or 350 KB with AVX-512, whose processors have a larger L2."""
    return _LANE_SIZES[task.dtype.name][isa.vector_bytes() == 64]


def _lane_cost(may_skip_swaps: bool, task: Task) -> float:
    sizes = _lane_sizes(task)
    if task.nrhs > 8:
        return records.lane_cost(task, 15 if task.nrhs > 40 else sizes.many_rhs, same_bits=True)
    is_unordered = may_skip_swaps and task.nrhs <= 1 and not task.flags.transpose
    return records.lane_cost(task, sizes.unordered if is_unordered else sizes.ordered, same_bits=True)


def _unpacking_lane_cost(task: Task) -> float:
    sizes = _lane_sizes(task)
    return records.lane_cost(task, sizes.many_rhs if task.dtype.kind == "c" else sizes.ordered, same_bits=True)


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


_LANES, _UNORDERED_LANES = (records.lanes(partial(_lane_cost, skips), _products) for skips in (False, True))
_RCOND_LANES = _LANES._replace(
    limit=_rcond_lane_limit, cost=lambda task: records.lane_cost(task, _lane_sizes(task).many_rhs)
)

KERNELS = {
    **dict.fromkeys(["getrf", "inv"], _factoring(_LANES)),
    **dict.fromkeys(["det", "slogdet"], _factoring(_UNORDERED_LANES)),
    "gesv": _factoring(_UNORDERED_LANES, triangular.stream("LU", _products)),
    "rcond": _factoring(_RCOND_LANES),
    "lu": _factoring(_LANES._replace(cost=_unpacking_lane_cost)),
    "getrs": triangular.solvers(_LANE_STREAM_SIZES, reads_twice=True),
    "lu_unpack": _rearranging(_unpacking_lane_cost),
    "lu_slogdet": _rearranging(lambda task: records.lane_cost(task, task.n)),  # only the diagonal is read
}
