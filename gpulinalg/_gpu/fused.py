"""Launches the own kernels. A call is one launch, with all but the arrays' addresses packed in advance."""

from typing import Any

import numpy as np
from cupy.cuda import driver

from gpulinalg._gpu.call import Launcher, axes_needed, by_slot, pack
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import device_index, record
from gpulinalg._gpu.probe import card
from gpulinalg._problem import Slot
from gpulinalg._strategy.gpu import PER_LANES, PER_THREAD
from gpulinalg._strategy.gpu_tiling import MAX_THREADS, Shape, column_stride, team_lanes, team_tiling, thread_tiling
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task

_NARROW = 4  # lanes do not run along an axis this short while the other is longer


def launcher(task: Task, method: Method) -> Launcher:
    template, size, shape, layout = _per_thread(task) if method == PER_THREAD else _per_team(task, method)
    kernel = load(device_index(task.device), f"{template}.cu", instance(template, task.dtype, size, axes_needed(task)))
    driver.funcSetAttribute(
        kernel.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, card(task.device).shared_bytes
    )
    constants, ordered = (pack(task), layout), by_slot(task)
    grid, block, shared_bytes = (shape.blocks,), (shape.threads,), shape.shared_bytes

    def launch(*pointers: Any) -> None:
        kernel(grid, block, constants + ordered((*pointers, None)), shared_bytes)

    return launch


def _per_thread(task: Task) -> tuple[str, int, Shape, np.ndarray]:
    shape, warp_bytes, stages = thread_tiling(task)
    return "per_thread", task.n, shape, record(warp_bytes=warp_bytes, of=[word for stage in stages for word in stage])


def _per_team(task: Task, method: Method) -> tuple[str, int, Shape, np.ndarray]:
    lanes = team_lanes(task) if method == PER_LANES else MAX_THREADS
    shape, tiling = team_tiling(task, lanes, card(task.device))
    widths = {Slot.SIDES: tiling.chunk, Slot.RESULT: tiling.chunk or task.n}
    down = [_goes_down(task, slot, widths.get(slot, task.n)) for slot in Slot]
    return "per_team", lanes, shape, record(tiling=tiling, down=down)


def _goes_down(task: Task, slot: Slot, width: int) -> bool:
    """Whether neighbouring lanes should copy down a column, rather than along a row."""
    if min(task.m, width) <= _NARROW and task.m != width:
        return width < task.m
    return abs(task.rows[slot]) <= abs(column_stride(task, slot))
