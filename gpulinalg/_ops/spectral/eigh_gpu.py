"""The Hermitian eigenproblem's kernels on a GPU. The thresholds rest on counts of instructions, not on timings."""

from functools import partial
from typing import Any

import numpy as np

from gpulinalg._core.devices import backend, load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.tiling import MAX_THREADS, VECTOR_BYTES, WARP, power_of_two, round_up
from gpulinalg._ops.qr.grids import holding_grid, warps_holding
from gpulinalg._ops.spectral.eigh_api import has_vectors

_REGISTER_SIZES = {"f": 8, "d": 8, "F": 8, "D": 6}  # the largest that do not spill
# Up to here syevd gets double precision. In single, an H100's gave residual ratios of 54 and 44 on graded matrices of 5
# and 32 rows, where the limit is 30.
_WIDENED_SIZE = 128
_MANY = 1024  # members
_WARP_BYTES = 20 << 10  # of shared memory, so that 11 warps fit a multiprocessor
_HELD_BYTES = 160 * 4  # of the vectors, in each thread's registers


def _body(
    task: Task, file: str, name: str, lanes: int, elements: int, ld: int, *parameters: int | np.dtype[Any]
) -> Resident:
    options = ld, has_vectors(task), task.flags.conjugate  # the fields of ``Hermitian`` in eigh.cuh
    return Resident(f"spectral/eigh_{file}.cu", (name, *parameters), lanes, elements * task.dtype.itemsize, options)


def _in_thread(task: Task) -> Resident:
    """An odd room spares the lanes bank conflicts."""
    n = task.n
    return _body(task, "thread", "EighInThread", 1, n * (n + 1) | 1, n, n)


def _thread_limit(task: Task) -> str | None:
    return None if 0 < task.n <= _REGISTER_SIZES[task.dtype.char] else "needs a matrix that fits a thread's registers"


def _thread_cost(task: Task) -> float:
    """Few members share the teams' kernel, and so do not wait for one to be compiled for each size."""
    return 0 if task.batch >= _MANY or task.n <= 4 else 2


def _team_lanes(task: Task) -> int:
    """For a matrix that stays in shared memory: in a large batch, the fewest that leave enough warps."""
    if not records.is_large(task):
        return WARP if task.n <= WARP else MAX_THREADS // 2
    by_memory = ceil_div(_room_elements(task) * task.dtype.itemsize * WARP, _WARP_BYTES)
    return power_of_two(max(min(by_memory, task.n, MAX_THREADS), 2))


def _scratch_elements(task: Task) -> int:
    """Of an ``EighScratch``."""
    return (4 * task.n + 2) // (2 if task.dtype.kind == "c" else 1) + task.n


def _room_elements(task: Task) -> int:
    return _scratch_elements(task) + (task.n | 1) * task.n


def _in_team(task: Task) -> Resident:
    """Neighbouring rooms start in other banks."""
    n = task.n

    def rotated(lanes: int) -> int:
        return ceil_div(n, lanes) * n * has_vectors(task)

    holding = holding_grid(task, n, n, _room_elements(task), rotated) if n > 1 else None
    lanes = holding.lanes if holding else _team_lanes(task)
    holds_vectors = records.is_large(task) and rotated(lanes) * task.dtype.itemsize <= _HELD_BYTES
    step = 2 if holding else min(lanes, WARP // 2)
    elements = (ceil_div(_room_elements(task), step) | 1) * step
    body = _body(task, "team", "EighInTeam", lanes, elements, n | 1, n * holds_vectors)
    if not holding:
        return body
    warps = warps_holding(task, max(holding.held(n, n), rotated(lanes) * holds_vectors))
    return body._replace(template=(*body.template, holding.down, n), pools=True, warps=warps)


def _by_library(is_batched: bool, task: Task) -> Runner:
    if not task.n:
        return lambda *_: None
    lanes, launcher = WARP if task.n <= WARP else MAX_THREADS, load("gpulinalg._ops.spectral.eigh_cusolver").launcher
    working = task.dtype if is_batched or task.n > _WIDENED_SIZE else np.result_type(task.dtype, np.float64)
    body = _body(task, "library", "EighAroundLibrary", lanes, 0, task.n, working)
    body = body._replace(room_bytes=task.n**2 * working.itemsize, shares=ceil_div(task.n, WARP))
    scratch_bytes = round_up(_scratch_elements(task) * task.dtype.itemsize, VECTOR_BYTES)
    return backend(task.device, "runner").build(
        task, lambda aligned: launcher(aligned, body, working, scratch_bytes, is_batched)
    )


def _library(strategy: str, routine: str, cost: float) -> Kernel:
    build, reason = partial(_by_library, strategy == "batched"), "the matrices do not fit shared memory"
    return Kernel(strategy, strategy, f"cuSOLVER {routine}", reason, no_limit, lambda _: cost, build)


KERNELS = {
    "heev": (
        records.resident(_in_thread, _thread_cost)._replace(
            id="thread", description="a matrix per thread", limit=_thread_limit
        ),
        records.resident(_in_team),
        _library("looped", "syevd", 3),
        _library("batched", "syevjBatched", 4),
    )
}
