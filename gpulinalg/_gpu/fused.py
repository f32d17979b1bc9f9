"""Launches the own kernels. A call is one launch, with all but the arrays' addresses packed in advance."""

from typing import Any, NamedTuple

import numpy as np
from cupy.cuda.function import CNumpyArray

from gpulinalg._gpu.call import Launcher, axes_needed, by_slot, geometry, options
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import device_index, record
from gpulinalg._strategy.gpu import PER_LANES, PER_THREAD, card_of, pays_to_specialise
from gpulinalg._gpu.tiling import MAX_THREADS, Card, Shape, team_lanes, team_tiling, thread_tiling
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task


class Launch(NamedTuple):
    file: str
    kernel: str
    shape: Shape
    constants: tuple[np.ndarray, ...]


def launcher(task: Task, method: Method) -> Launcher:
    card = card_of(task)
    file, name, shape, constants = prepare(task, method, card)
    kernel, ordered = load(device_index(task.device), file, name, card.shared_bytes), by_slot(task)
    grid, block, shared_bytes = (shape.blocks,), (shape.threads,), shape.shared_bytes
    by_value = tuple(map(CNumpyArray, constants))  # or CuPy would look up each one's address at every launch

    def launch(*pointers: Any) -> None:
        kernel(grid, block, by_value + ordered((*pointers, None)), shared_bytes)

    return launch


def prepare(task: Task, method: Method, card: Card) -> Launch:
    """It needs no GPU."""
    if method == PER_THREAD:
        template, size = "per_thread", task.n
        shape, offsets, stages = thread_tiling(task)
        layout, share = [*offsets, *(word for stage in stages for word in stage)], []
    else:
        template, size = "per_team", team_lanes(task) if method == PER_LANES else MAX_THREADS
        shape, tiling, parts, chunks = team_tiling(task, size, card)
        layout, share = list(tiling), [parts, chunks]
    flags, room = options(task), axes_needed(task)
    known = ["Known<>", "Known<>"]
    if pays_to_specialise(task):  # on nothing that changes with the batch, or each new one would compile
        known = [instance("Known", *flags.view(np.int64)), instance("Known", *layout)]
        if len(task.members) == len(task.columns) == len(task.repeats) == 1:
            room = 1
    constants = (geometry(task, room), flags, record(layout=layout, share=share))
    return Launch(f"{template}.cu", instance(template, task.dtype, size, room, *known), shape, constants)
