"""The SVD's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

import math

from gpulinalg._core.task import Task
from gpulinalg._cpu import records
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


def _group_time(task: Task) -> float:
    return 0.5 + math.sqrt(task.m * task.n) / 48


def _lapack_products(task: Task) -> float:
    return _LAPACK_SLOWNESS * _products(task) + _LAPACK_CALL


_RECORDS = records.lanes_or_lapack(_lane_limit, _group_time, _products, _lapack_products)
KERNELS = dict.fromkeys(["gesvd", "gesvd_values"], _RECORDS)
