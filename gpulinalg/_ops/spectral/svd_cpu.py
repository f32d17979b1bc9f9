"""The SVD's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

import math

from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records, threads
from gpulinalg._ops.spectral.svd_shapes import tall

_MOST_LANE_ELEMENTS, _MOST_LANE_VALUES = 2**16, 160  # there the lanes are still 1.1 to 3 times as fast as LAPACK
_LAPACK_SLOWNESS, _LAPACK_CALL = 4, 20_000  # beside the lanes' products for a member, roughly


def _products(task: Task) -> float:
    """With the iteration's square roots and divisions as the products that take as long."""
    rows, cols, vectors = tall(task)
    return rows * cols * (2 * cols + 2 * vectors) + (12 * cols**3 if vectors else 0) + 150 * cols**2


def _lane_limit(task: Task) -> str | None:
    rows, cols, vectors = tall(task)
    if rows * max(cols, vectors) <= _MOST_LANE_ELEMENTS and cols <= _MOST_LANE_VALUES:
        return None
    return (
        f"serves at most {_MOST_LANE_VALUES} singular values, and {_MOST_LANE_ELEMENTS} elements in the matrix or its "
        f"vectors; {task.m} x {task.n} has {cols} and {rows * max(cols, vectors)}"
    )


def _lane_cost(task: Task) -> float:
    """A group takes as long however few lanes are filled: about as long as LAPACK takes for so many members."""
    (rows, cols, _), count = tall(task), threads.limit()
    members = 0.5 + math.sqrt(rows * cols) / 48
    turns, lapack_turns = math.ceil(task.batch / count / isa.lanes(task.dtype)), math.ceil(task.batch / count)
    return 1 if turns * members <= lapack_turns else 5


def _lapack_products(task: Task) -> float:
    return _LAPACK_SLOWNESS * _products(task) + _LAPACK_CALL


_REASON = "the matrices are too large or too few for one to a lane"
_RECORDS = (
    records.lanes(_lane_cost, _products)._replace(limit=_lane_limit),
    *(kernel._replace(reason=_REASON) for kernel in records.lapack(_lapack_products)),
)
KERNELS = dict.fromkeys(["gesvd", "gesvd_values"], _RECORDS)
