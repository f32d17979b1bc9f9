"""LU's kernels on a GPU. Each threshold says what it rests on."""

import math
from functools import partial

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._ops.lu import gpu_blocked
from gpulinalg._ops.lu.gpu_body import body, is_factored, solved_columns, team_body
from gpulinalg._ops.lu.gpu_steps import steps
from gpulinalg._ops.triangular.gpu import LIBRARY_COST, REGISTER_SIZES, blocked_cost, blocked_solve_cost, looped_cost
from gpulinalg._ops.triangular.gpu_blocked import FEW_COLUMNS


def _batched_limit(task: Task) -> str | None:
    return None if task.m == task.n or is_factored(task) else "factors only square matrices on a GPU"


def _trsm_limit(task: Task) -> str | None:
    return _batched_limit(task) if solved_columns(task) else "has nothing to solve"


def _blocked_cost(task: Task) -> float:
    """On an H100 it beats getrfBatched from n = 64 on, and cuSOLVER for one matrix with columns of up to 8 KiB.

    Longer columns make narrower panels, and so need more members. Many right-hand sides add launches, and need two.
    """
    if is_factored(task):
        return blocked_solve_cost(task)
    by_length = math.ceil(task.m * task.dtype.itemsize / 8192)
    return blocked_cost(task, max(by_length, 2 if solved_columns(task) > FEW_COLUMNS else 1))


# The crossovers below are those that PyTorch fitted on H100, A100, L40 and RTX 5090 cards.


def _trsm_cost(task: Task) -> float:
    n, columns = task.n, solved_columns(task)
    few = n <= 16 if columns == n else n <= 8 or (n <= 64 and columns <= 8) or (n <= 128 and columns <= 2)
    # On a card trsmBatched is right for complex pivots whose squares are out of range. getrsBatched is not known to be.
    return LIBRARY_COST + (0.5 if few and task.dtype.kind != "c" else -0.5)


def _looped_cost(task: Task) -> float:
    batch, n, single = task.batch, task.n, task.dtype.char in "fF"
    if is_factored(task):
        return looped_cost(task)
    if batch <= 2:
        wins = batch == 1 or n * n > batch * (8400 if single else 2200)
    else:
        wins = n * n > batch * (18600 if single else math.isqrt(batch) * (16600 if task.dtype.char == "d" else 5200))
    return LIBRARY_COST + (-1 if wins else 1)


_ANY_SHAPE = [
    records.per_team(team_body),
    records.staged(
        "fused_blocked",
        "own panels and cuBLAS products",
        body,
        partial(steps, permutes=True),
        _blocked_cost,
        gpu_blocked.limit,
    ),
    records.staged(
        "batched_trsm",
        "cuBLAS getrfBatched, own row swaps and trsmBatched",
        body,
        partial(steps, permutes=True),
        _trsm_cost,
        _trsm_limit,
    ),
    records.staged(
        "batched", "cuBLAS getrfBatched and getrsBatched", body, steps, lambda _: LIBRARY_COST, _batched_limit
    ),
    records.staged("looped", "cuSOLVER getrf and getrs", body, steps, _looped_cost),
]
_ALL = [records.per_thread(body, REGISTER_SIZES), *_ANY_SHAPE]

KERNELS: dict[str, list[Kernel]] = {
    **dict.fromkeys(["getrf", "gesv", "inv", "det", "slogdet", "getrs", "lu_slogdet"], _ALL),
    **dict.fromkeys(["lu", "lu_unpack", "rcond"], _ANY_SHAPE),
}
