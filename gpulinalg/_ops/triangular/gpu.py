"""The triangular solve's kernels on a GPU. Each threshold says what it rests on."""

from typing import TYPE_CHECKING

import numpy as np

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Band, Body
from gpulinalg._gpu.tiling import VECTOR_BYTES, round_up
from gpulinalg._gpu.views import View
from gpulinalg._ops.triangular import gpu_blocked

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

# The largest n that ptxas keeps in registers without a spill, by the bytes of an element.
REGISTER_SIZES = {4: 8, 8: 8, 16: 6}
LIBRARY_COST = 3


def looped_cost(task: Task) -> float:
    """For a solve with given factors: the crossover that PyTorch fitted on H100, A100, L40 and RTX 5090 cards."""
    wins = task.batch <= 2 or (task.batch <= 8 and task.n >= 64)
    return LIBRARY_COST + (-1 if wins else 1)


def blocked_cost(task: Task, least_batch: int) -> float:
    """For "auto", from so many members on. A named "fused" prefers one launch."""
    wins = task.strategy == "auto" and task.batch >= least_batch
    return LIBRARY_COST - 1.25 if wins else records.CROWDED_COST + 1


def blocked_solve_cost(task: Task) -> float:
    """With given factors. On an H100 it takes 0.3 to 0.6 of trsmBatched's time, but one block reads each triangle."""
    return blocked_cost(task, max(4, task.n // 128))


def divisor_bytes(task: Task) -> int:
    """Of a ``Divisor``: an element and two reals, in whole vectors."""
    return round_up(task.dtype.itemsize + 2 * np.finfo(task.dtype).dtype.itemsize, VECTOR_BYTES)


def _body(task: Task) -> Body:
    nearest = int(task.flags.unit)
    read = Band(nearest, task.n) if task.flags.upper else Band(-task.n, -nearest)
    return Body("Triangular", read, task.nrhs, divisor_bytes(task), reads_either_way=True)


def given_triangles(staging: "Staging") -> View:
    """For `solve_triangle`. Own substitution reads any strides, and loses no NaN."""
    if staging.is_blocked and staging.body.nrhs <= gpu_blocked.FEW_COLUMNS and staging.spacing(staging.matrix) >= 0:
        return staging.matrix
    return staging.given_matrix(or_transposed=True)


def solve_triangle(staging: "Staging", a: View, x: View, upper: bool, unit: bool) -> None:
    if staging.is_blocked:
        gpu_blocked.solve(staging, a, x, upper, unit)
    elif staging.is_column_major(a):
        staging.solve("trsm", "N", upper, unit, a, x=x)
    else:
        staging.solve("trsm", "T", not upper, unit, a.transposed, x=x)


def _steps(staging: "Staging") -> None:
    task, flags = staging.task, staging.task.flags
    a = given_triangles(staging)
    staging.each_member("InspectDiagonal", repeated=True)
    if task.n * task.nrhs:
        solve_triangle(staging, a, staging.load_rhs(), flags.upper, flags.unit)
        staging.redo("Redo")
        staging.store_solution()


KERNELS: dict[str, list[Kernel]] = {
    "trtrs": [
        records.per_thread(_body, REGISTER_SIZES),
        records.per_team(_body),
        records.staged("fused_blocked", "own substitution and cuBLAS products", _body, _steps, blocked_solve_cost),
        records.staged("batched", "cuBLAS trsmBatched", _body, _steps, lambda _: LIBRARY_COST),
        records.staged("looped", "cuBLAS trsm", _body, _steps, looped_cost),
    ]
}
