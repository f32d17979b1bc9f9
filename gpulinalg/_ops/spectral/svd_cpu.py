"""The SVD's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.spectral.svd_shapes import tall

_MOST_LANE_ELEMENTS = 128 * 128
_LAPACK_SLOWNESS, _LAPACK_CALL = 4, 20_000  # beside the lanes' products for a member, roughly


def _products(task: Task) -> float:
    """With the iteration's square roots and divisions as the products that take as long."""
    rows, cols, vectors = tall(task)
    return rows * cols * (2 * cols + 2 * vectors) + (12 * cols**3 if vectors else 0) + 150 * cols**2


def _lane_limit(task: Task) -> str | None:
    rows, cols, vectors = tall(task)
    if rows * max(cols, vectors) <= _MOST_LANE_ELEMENTS:
        return None
    return (
        f"serves matrices and singular vectors of up to {_MOST_LANE_ELEMENTS} elements; got {rows * max(cols, vectors)}"
    )


def _lane_cost(task: Task) -> float:
    return 1 if tall(task).rows <= 8 or 2 * task.batch >= isa.lanes(task.dtype) else 5


_RECORDS = (
    records.lanes(_lane_cost, _products)._replace(limit=_lane_limit),
    *records.lapack(lambda task: _LAPACK_SLOWNESS * _products(task) + _LAPACK_CALL),
)
KERNELS = dict.fromkeys(["gesvd", "gesvd_values"], _RECORDS)
