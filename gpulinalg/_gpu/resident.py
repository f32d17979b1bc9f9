"""Launches the bodies of cuda/drivers/resident.cuh. All but the arrays' addresses is packed in advance."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cupy
import numpy as np
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Loop, Task
from gpulinalg._gpu import probe, records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.call import ARRAYS, Launcher, axes_needed, padded
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import device_index, loop, record, refuse_capture
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, Shape, independent_warps

Step = Callable[[Sequence[Any], int, int, int], None]  # takes the arrays, a workspace, and the first item and the stop

_WORKSPACE_BYTES = 256 << 20  # unless one member needs more
_POOLS = 3  # blocks on a multiprocessor, so that one has work while most warps of another wait


def launcher(task: Task, body: Resident) -> Launcher:
    """With the rooms in shared memory."""
    launch, items = step(task, body, in_shared=True), task.batch * body.shares
    return lambda _, *arrays: launch(arrays, 0, 0, items)


def step(task: Task, body: Resident, *, in_shared: bool = False) -> Step:
    file, name, constants = prepare(task, body, in_shared)
    kernel = load(device_index(task.device), file, name, probe.card(task.device).shared_bytes)
    by_value, absent = tuple(map(CNumpyArray, constants)), (None,) * (ARRAYS - len(task.roles))
    _, threads, shared_bytes = _shape(task, body, in_shared)
    block, teams = (threads,), threads // body.lanes

    def launch(arrays: Sequence[Any], workspace: int, first: int, stop: int) -> None:
        grid = (ceil_div(stop - first, teams),)
        kernel(grid, block, (*by_value, *arrays, *absent, workspace, first, stop), shared_bytes)

    return launch


def run_length(task: Task, body: Resident) -> int:
    """The items that share a workspace."""
    return min(task.batch * body.shares, max(_WORKSPACE_BYTES // body.room_bytes, 1))


def workspaces(task: Task, body: Resident) -> Iterator[tuple[int, int, int]]:
    """For steps around a library: the address of the rooms, and the first item and the stop, of each run of items."""
    refuse_capture("allocate a workspace", 'Use strategy="fused", for matrices that fit in shared memory')
    items, most = task.batch * body.shares, run_length(task, body)
    together = max(WARP // body.lanes, 1)
    workspace = cupy.cuda.alloc((most + together - 1) * body.room_bytes)
    for first in range(0, items, most):
        yield workspace.ptr, first, min(first + most, items)


def prepare(task: Task, body: Resident, in_shared: bool) -> tuple[str, str, tuple[np.ndarray, ...]]:
    """The file, the kernel and its constants. It needs no GPU."""
    words, room, known = [task.m, task.n, body.room_bytes, *body.options], axes_needed(task), "Known<>"
    if in_shared and records.is_large(task):
        known = instance("Known", *words)
        if len(task.members) == len(task.columns) == len(task.repeats) == body.shares == 1:
            room = 1

    def packed(axes: Loop) -> list[int]:
        return loop([(extent, padded(strides)) for extent, strides in axes], room)

    batch = record(
        members=packed(task.members),
        columns=packed(task.columns),
        repeats=packed(task.repeats),
        rows=padded(task.rows),
        cols=padded(task.cols),
        shares=body.shares,
        tolerance=int(np.float64(task.tolerance).view(np.int64)),
    )
    name = instance(str(body.template[0]), task.dtype, *body.template[1:])
    kernel = instance("resident", name, body.lanes, in_shared, room, known, body.warps * WARP)
    return body.file, kernel, (batch, record(body=words))


def _shape(task: Task, body: Resident, in_shared: bool) -> Shape:
    items = task.batch * body.shares
    shared_bytes = (body if in_shared else body._replace(room_bytes=0)).shared_bytes
    if body.lanes > WARP:
        return Shape(items, body.lanes, shared_bytes)
    if not body.pools:
        return independent_warps(items * body.lanes, max(shared_bytes, 1))
    fitting = max(probe.card(task.device).shared_bytes // _POOLS // shared_bytes, 1)
    warps = min(1 << (fitting.bit_length() - 1), body.lanes, MAX_THREADS // WARP)
    return Shape(ceil_div(items * body.lanes, warps * WARP), warps * WARP, warps * shared_bytes)
