"""Sizes and launches the kernels of cuda/banded/."""

from collections.abc import Callable
from typing import Any

import cupy
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import blocks, capacity, device_index, loop, record, refuse_capture
from gpulinalg._ops.banded.rules import GTSV, bandwidths

Launcher = Callable[..., None]

_WARP = 32
_GRAPH_SIZE = 32  # up to here a call allocates nothing, so that it can be captured
_TILE_BYTES = 24 << 10
_MOST_TILE_ROWS = 32
_THREADS = 160
_TEAM_THREADS = 256
_BLOCK_UPDATE = 512  # elements that a step updates, from which a block takes the system
_TEAM_COLUMNS = 32  # at a time
_MOST_SCRATCH_BYTES = 1 << 28  # unless one system needs more


def per_thread(task: Task) -> Launcher:
    (lower, upper), size = bandwidths(task), task.dtype.itemsize
    width, rows = lower + upper + 1, _MOST_TILE_ROWS
    while rows // 2 >= lower and (rows * (width + 2) * _WARP * size > _TILE_BYTES or rows // 2 >= max(task.m, 8)):
        rows //= 2
    tiles, grid = blocks(task.m, rows), blocks(task.batch * max(task.nrhs, 1), _WARP)
    shared = (8 * _WARP + min(tiles, 2) * (rows + lower) * (_WARP + 1) * size) * (width + 2)
    checkpoints = max(tiles - 1, 0) * lower * width * _WARP * size
    is_short = task.m <= _GRAPH_SIZE
    shape = grid, _THREADS, shared + checkpoints * is_short, grid * checkpoints * (not is_short)
    return _launcher(task, "per_thread", (lower, upper, rows, _THREADS), *shape)


def per_team(task: Task) -> Launcher:
    (lower, upper), card = bandwidths(task), probe.card(task.device)
    columns = min(max(task.nrhs, 1), _TEAM_COLUMNS)
    threads = _TEAM_THREADS if (lower + 1) * (lower + upper + columns) >= _BLOCK_UPDATE else _WARP
    room = 16 * blocks(task.m * ((2 * lower + upper + 1 + columns) * task.dtype.itemsize + 4), 16)
    is_small = room <= card.shared_bytes // (2 if task.m <= _GRAPH_SIZE or task.batch <= card.processors else 8)
    teams = min(card.processors * min(32, 1024 // threads), max(1, _MOST_SCRATCH_BYTES // room))
    shares = max(1, min(teams // task.batch, blocks(task.nrhs, columns)))
    grid = min(teams, task.batch * shares)
    shape = grid, threads, room * is_small, grid * room * (not is_small)
    return _launcher(task, "per_team", (threads,), *shape, record(room=room, shares=shares, columns=columns))


def _launcher(
    task: Task,
    name: str,
    constants: tuple[int, ...],
    grid: int,
    threads: int,
    shared_bytes: int,
    scratch_bytes: int,
    *records: Any,
) -> Launcher:
    (lower, upper), is_tridiagonal = bandwidths(task), task.routine == GTSV
    b = 3 if is_tridiagonal else 1
    places = (*((1, 0, 2) if is_tridiagonal else (0, 0, 0)), b, b + 1, b + 1 + task.checked)  # as in systems.cuh
    axes = capacity(task.members, task.columns)
    systems = record(
        members=loop([(extent, [strides[at] for at in places]) for extent, strides in task.members], axes),
        columns=loop([(extent, strides[b : b + 2]) for extent, strides in task.columns], axes),
        repeats=loop([(extent, strides[-1:]) for extent, strides in task.repeats], capacity(task.repeats)),
        steps=[task.rows[at] for at in places[:-1]],
        # Where the main diagonal starts, and from each to the next higher one. Both count from the same row.
        origin=0 if is_tridiagonal else task.settings[1] * task.cols[0],
        below=task.rows[1] if is_tridiagonal else task.rows[0] - task.cols[0],
        above=0 if is_tridiagonal else task.rows[0] - task.cols[0],
        sizes=(task.m, lower, upper),
    )
    template = instance(name, task.dtype, *constants, axes, capacity(task.repeats))
    kernel = load(device_index(task.device), f"banded/{name}.cu", template, probe.card(task.device).shared_bytes // 2)
    by_value = tuple(map(CNumpyArray, (systems, *records)))

    def launch(outcome: Any, *arrays: Any) -> None:
        scratch = None
        if scratch_bytes:
            refuse_capture("allocate working memory", f"Only systems up to n = {_GRAPH_SIZE} need none")
            scratch = cupy.cuda.alloc(scratch_bytes)
        kernel((grid,), (threads,), (*by_value, *[arrays[at] for at in places], outcome, scratch), shared_bytes)

    return launch
