"""Sizes and launches the kernels of cuda/banded/."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import blocks, capacity, device_index, loop, record, refuse_capture
from gpulinalg._ops.banded.gpu import GRAPH_SIZE, WARP, tiling
from gpulinalg._ops.banded.rules import GTSV, bandwidths

Launcher = Callable[..., None]

_THREADS = 3 * WARP  # an odd number of warps, so that the blocks' first ones spread over the four schedulers
_TEAM_THREADS = 256
_BLOCK_UPDATE = 512  # elements that a step updates, from which each thread of a block has two
_TEAM_COLUMNS = 32  # at a time
_MAILBOX_BYTES = 128  # of static shared memory
_MOST_SCRATCH_BYTES = 1 << 28  # unless one system needs more


class _Shape(NamedTuple):
    """Bytes are for one block."""

    blocks: int
    threads: int
    shared_bytes: int
    scratch_bytes: int


def per_thread(task: Task) -> Launcher:
    rows, *room = tiling(task)
    shape = _Shape(blocks(task.batch * max(task.nrhs, 1), WARP), _THREADS, *room)
    return _launcher(task, "per_thread", (*bandwidths(task), rows, _THREADS), shape, 0)


def per_team(task: Task) -> Launcher:
    (lower, upper), card = bandwidths(task), probe.card(task.device)
    columns = min(max(task.nrhs, 1), _TEAM_COLUMNS)
    threads = _TEAM_THREADS if (lower + 1) * (lower + upper + columns) >= _BLOCK_UPDATE else WARP
    room = 16 * blocks(task.m * ((2 * lower + upper + 1 + columns) * task.dtype.itemsize + 4), 16)
    teams = min(card.processors * (1024 // threads), max(1, _MOST_SCRATCH_BYTES // room))
    shares = max(1, min(teams // task.batch, blocks(task.nrhs, columns)))
    grid = min(teams, task.batch * shares)
    neighbours = 1 if task.m <= GRAPH_SIZE else min(blocks(grid, card.processors), 8)  # on one multiprocessor
    in_shared = (room + _MAILBOX_BYTES) * neighbours <= card.shared_bytes
    shape = _Shape(grid, threads, room, 0) if in_shared else _Shape(grid, threads, 0, room)
    division = record(room=room, shares=shares, columns=columns)
    return _launcher(task, "per_team", (threads,), shape, _MAILBOX_BYTES, division)


def _launcher(
    task: Task, name: str, constants: tuple[int, ...], shape: _Shape, static_bytes: int, *records: Any
) -> Launcher:
    places = _places(task)
    template = instance(name, task.dtype, *constants, capacity(task.members, task.columns), capacity(task.repeats))
    most_shared = probe.card(task.device).shared_bytes - static_bytes
    kernel = load(device_index(task.device), f"banded/{name}.cu", template, most_shared)
    by_value = tuple(map(CNumpyArray, (_systems(task), *records)))
    grid, block = (shape.blocks,), (shape.threads,)

    def launch(outcome: Any, *arrays: Any) -> None:
        scratch = None
        if shape.scratch_bytes:
            refuse_capture("allocate working memory", f"Systems up to n = {GRAPH_SIZE} need none")
            scratch = cupy.cuda.alloc(shape.blocks * shape.scratch_bytes)
        kernel(grid, block, (*by_value, *[arrays[at] for at in places], outcome, scratch), shape.shared_bytes)

    return launch


def _places(task: Task) -> tuple[int, ...]:
    """Where the arrays of cuda/banded/systems.cuh are among the task's. Without an info, X stands in for it."""
    dl, d, du, b = (1, 0, 2, 3) if task.routine == GTSV else (0, 0, 0, 1)
    return dl, d, du, b, b + 1, len(task.roles) - 1


def _systems(task: Task) -> Any:
    places, axes = _places(task), capacity(task.members, task.columns)
    along, across = task.rows[0], task.cols[0]  # of ab
    return record(
        members=loop([(extent, [strides[at] for at in places]) for extent, strides in task.members], axes),
        columns=loop([(extent, [strides[at] for at in places[3:5]]) for extent, strides in task.columns], axes),
        repeats=loop([(extent, strides[-1:]) for extent, strides in task.repeats], capacity(task.repeats)),
        steps=[task.rows[at] for at in places[:5]],
        origin=0 if task.routine == GTSV else task.settings[1] * across,
        spacings=(task.rows[1], 0) if task.routine == GTSV else (along - across,) * 2,
        sizes=(task.m, *bandwidths(task)),
    )
