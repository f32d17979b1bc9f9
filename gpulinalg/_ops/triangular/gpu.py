"""The triangular solve's kernels on a GPU. No threshold has been measured on a card: each says what it rests on."""

from typing import TYPE_CHECKING

import numpy as np

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Band, Body
from gpulinalg._gpu.tiling import VECTOR_BYTES, round_up

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

# The largest n that ptxas keeps in registers without a spill, by the bytes of an element.
REGISTER_SIZES = {4: 8, 8: 8, 16: 6}
# A matrix per block waits for a measurement against cuBLAS, so "auto" ranks it last.
LIBRARY_COST, BLOCK_COST = 3, 9


def looped_cost(task: Task) -> float:
    """For a solve with given factors: the crossover that PyTorch fitted on H100, A100, L40 and RTX 5090 cards."""
    wins = task.batch <= 2 or (task.batch <= 8 and task.n >= 64)
    return LIBRARY_COST + (-1 if wins else 1)


def divisor_bytes(task: Task) -> int:
    """Of a ``Divisor``: an element and two reals, in whole vectors."""
    return round_up(task.dtype.itemsize + 2 * np.finfo(task.dtype).dtype.itemsize, VECTOR_BYTES)


def _body(task: Task) -> Body:
    nearest = int(task.flags.unit)
    read = Band(nearest, task.n) if task.flags.upper else Band(-task.n, -nearest)
    return Body("Triangular", read, task.nrhs, divisor_bytes(task))


def _steps(staging: "Staging") -> None:
    task, flags = staging.task, staging.task.flags
    a = staging.given_matrix(or_transposed=True)
    staging.each_member("InspectDiagonal", repeated=True)
    if task.n * task.nrhs:
        flipped, x = not staging.is_column_major(a), staging.load_rhs()
        operation, stored = ("T", a.transposed) if flipped else ("N", a)
        staging.call("trsm", operation, flags.upper != flipped, flags.unit, stored, x, task.n, task.nrhs)
        staging.redo("Redo")
        staging.store_solution()


KERNELS: dict[str, list[Kernel]] = {
    "trtrs": [
        records.per_thread(_body, REGISTER_SIZES),
        records.per_lanes(_body),
        records.per_block(_body, "it takes one launch", lambda _: BLOCK_COST),
        records.staged("batched", "cuBLAS trsmBatched", _body, _steps, lambda _: LIBRARY_COST),
        records.staged("looped", "cuBLAS trsm", _body, _steps, looped_cost),
    ]
}
