"""The Hermitian eigenproblem's kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

import math

from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records, threads
from gpulinalg._ops.spectral.eigh_api import has_vectors

_BATCHED_COST = 3  # as in `records.lapack`
_LAPACK_SLOWNESS = 4  # its time for a member over the lanes', roughly


def _products(task: Task) -> float:
    """With the iteration's square roots and divisions as the products that take as long."""
    return (6 if has_vectors(task) else 1) * task.n**3 + 100 * task.n**2


def _lane_limit(task: Task) -> str | None:
    """About there, LAPACK's blocked products catch up."""
    most = 128 if has_vectors(task) else 256
    return None if task.n <= most else f"takes at most {most} rows on the CPU; got {task.n}"


def _lane_cost(task: Task) -> float:
    """A group takes as long however few lanes are filled. Its time is counted in LAPACK's for one member."""
    group = 0.5 + task.n / (55 if has_vectors(task) else 110)
    rounds = math.ceil(max(task.batch, 1) / threads.limit())
    return _BATCHED_COST * group * math.ceil(rounds / isa.lanes(task.dtype)) / rounds


_LANES = records.lanes(_lane_cost, _products)._replace(limit=_lane_limit)
_LAPACK = records.lapack(lambda task: _LAPACK_SLOWNESS * _products(task))
_TOO_FEW = "the matrices are too large or too few for one to a lane"
KERNELS = {"heev": (_LANES, *(kernel._replace(reason=_TOO_FEW) for kernel in _LAPACK))}
