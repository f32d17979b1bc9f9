"""The Hermitian eigenproblem's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from gpulinalg._core.task import Task
from gpulinalg._cpu import records
from gpulinalg._ops.spectral.eigh_api import has_vectors

_LAPACK_SLOWNESS = 4  # its time for a member over the lanes', roughly


def _products(task: Task) -> float:
    """With the iteration's square roots and divisions as the products that take as long."""
    return (6 if has_vectors(task) else 1) * task.n**3 + 100 * task.n**2


def _lane_limit(task: Task) -> str | None:
    """About there, LAPACK's blocked products catch up."""
    most = 128 if has_vectors(task) else 256
    return None if task.n <= most else f"takes at most {most} rows on the CPU; got {task.n}"


def _group_time(task: Task) -> float:
    return 0.5 + task.n / (55 if has_vectors(task) else 110)


def _lapack_products(task: Task) -> float:
    return _LAPACK_SLOWNESS * _products(task)


KERNELS = {"heev": records.lanes_or_lapack(_lane_limit, _group_time, _products, _lapack_products)}
