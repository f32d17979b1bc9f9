"""Sizes and launches the kernels of cuda/banded/."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import capacity, device_index, loop, record, refuse_capture
from gpulinalg._ops.banded.gpu import GRAPH_SIZE, MAILBOX_BYTES, WARP, line_bytes, tiling
from gpulinalg._ops.banded.rules import GTSV, bandwidths

Launcher = Callable[..., None]

_TEAM_THREADS = 256
_BLOCK_UPDATE = 512  # elements that a step updates, from which each thread of a block has two
_TEAM_COLUMNS = 32  # at a time
_MOST_SCRATCH_BYTES = 1 << 28  # unless one system needs more


class _Shape(NamedTuple):
    """Bytes are for one block."""

    blocks: int
    threads: int
    shared_bytes: int
    scratch_bytes: int


def _threads(rows: int) -> int:
    """On an H100, two more copying warps saved 5 to 15% with tiles of 32 rows, and cost 10 to 20% at n = 16."""
    return (5 if rows == 32 else 3) * WARP


def per_thread(task: Task) -> Launcher:
    return _in_threads(task, False, _systems(task))


def per_column(task: Task) -> Launcher:
    """One launch records the steps of elimination, and the next takes them as the diagonals of a matrix."""
    (lower, upper), (rows, shared_bytes, _) = bandwidths(task), tiling(task, False)
    step_bytes = task.batch * task.dtype.itemsize
    part_bytes = (task.m + lower) * step_bytes
    shape = _Shape(ceil_div(task.batch, WARP), _threads(rows), shared_bytes, 0)
    no_columns = _systems(task, columns=loop([(0, (0, 0))], _axes(task)))
    factor = _launcher(task, "per_thread", "record_steps", (lower, upper, rows, shape.threads), shape, no_columns)

    places, stride = _places(task), task.dtype.itemsize
    members: list[tuple[int, list[int]]] = []
    for extent, strides in reversed(task.members):
        members.insert(0, (extent, [*[stride] * 3, *(strides[at] for at in places[3:])]))
        stride *= extent
    steps = [*[step_bytes] * 3, *(task.rows[at] for at in places[3:5])]
    recorded = _systems(task, members=loop(members, _axes(task)), steps=steps, origin=0, spacings=(0, part_bytes))
    solve = _in_threads(task, True, recorded)

    def launch(outcome: Any, *arrays: Any) -> None:
        factors = _allocate((2 * lower + upper + 2) * part_bytes)
        factor(None, *arrays, scratch=factors)
        solve(outcome, *[factors] * places[3], *arrays[places[3] :])

    return launch


def _in_threads(task: Task, factored: bool, systems: Any) -> Launcher:
    rows, *room = tiling(task, factored)
    shape = _Shape(ceil_div(task.batch * max(task.nrhs, 1), WARP), _threads(rows), *room)
    return _launcher(
        task, "per_thread", "per_thread", (*bandwidths(task), rows, shape.threads, factored), shape, systems
    )


def per_line(task: Task) -> Launcher:
    shape = _Shape(task.batch * task.nrhs, WARP, line_bytes(task), 0)
    return _launcher(task, "per_line", "per_line", bandwidths(task), shape, _systems(task))


def per_team(task: Task) -> Launcher:
    (lower, upper), card = bandwidths(task), probe.card(task.device)
    columns = min(max(task.nrhs, 1), _TEAM_COLUMNS)
    threads = _TEAM_THREADS if (lower + 1) * (lower + upper + columns) >= _BLOCK_UPDATE else WARP
    room = 16 * ceil_div(task.m * ((2 * lower + upper + 1 + columns) * task.dtype.itemsize + 4), 16)
    teams = min(card.processors * (1024 // threads), max(1, _MOST_SCRATCH_BYTES // room))
    shares = max(1, min(teams // task.batch, ceil_div(task.nrhs, columns)))
    grid = min(teams, task.batch * shares)
    neighbours = 1 if task.m <= GRAPH_SIZE else min(ceil_div(grid, card.processors), 8)  # on one multiprocessor
    in_shared = (room + MAILBOX_BYTES) * neighbours <= card.shared_bytes
    shape = _Shape(grid, threads, room, 0) if in_shared else _Shape(grid, threads, 0, room)
    division = record(room=room, shares=shares, columns=columns)
    return _launcher(task, "per_team", "per_team", (threads,), shape, _systems(task), division)


def _launcher(task: Task, file: str, name: str, constants: tuple[int, ...], shape: _Shape, *records: Any) -> Launcher:
    template = instance(name, task.dtype, *constants, _axes(task), capacity(task.repeats))
    most_shared = probe.card(task.device).shared_bytes - MAILBOX_BYTES
    kernel = load(device_index(task.device), f"banded/{file}.cu", template, most_shared)
    places, by_value = _places(task), tuple(map(CNumpyArray, records))
    grid, block = (shape.blocks,), (shape.threads,)

    def launch(outcome: Any, *arrays: Any, scratch: Any = None) -> None:
        if shape.scratch_bytes:
            scratch = _allocate(shape.blocks * shape.scratch_bytes)
        kernel(grid, block, (*by_value, *[arrays[at] for at in places], outcome, scratch), shape.shared_bytes)

    return launch


def _allocate(size: int) -> Any:
    refuse_capture("allocate working memory", f"Systems up to n = {GRAPH_SIZE} need none")
    return cupy.cuda.alloc(size)


def _axes(task: Task) -> int:
    return capacity(task.members, task.columns)


def _places(task: Task) -> tuple[int, ...]:
    """Where the arrays of cuda/banded/systems.cuh are among the task's. Without an info, X stands in for it."""
    dl, d, du, b = (1, 0, 2, 3) if task.routine == GTSV else (0, 0, 0, 1)
    return dl, d, du, b, b + 1, len(task.roles) - 1


def _systems(task: Task, **changes: Any) -> Any:
    places, axes, along, across = _places(task), _axes(task), task.rows[0], task.cols[0]
    fields: dict[str, Any] = {
        "members": loop([(extent, [strides[at] for at in places]) for extent, strides in task.members], axes),
        "columns": loop([(extent, [strides[at] for at in places[3:5]]) for extent, strides in task.columns], axes),
        "repeats": loop([(extent, strides[-1:]) for extent, strides in task.repeats], capacity(task.repeats)),
        "steps": [task.rows[at] for at in places[:5]],
        "origin": 0 if task.routine == GTSV else task.settings[1] * across,
        "spacings": (task.rows[1], 0) if task.routine == GTSV else (along - across,) * 2,
        "sizes": (task.m, *bandwidths(task)),
    }
    return record(**fields | changes)
