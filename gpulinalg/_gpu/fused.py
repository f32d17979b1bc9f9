"""Launches a body in the thread or the team driver. All but the arrays' addresses is packed in advance."""

from typing import Any, NamedTuple

import numpy as np
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe, tiling
from gpulinalg._gpu.body import Body, operand_count
from gpulinalg._gpu.call import ARRAYS, Launcher, axes_needed, body_words, geometry
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import device_index, record
from gpulinalg._gpu.team_layout import lay_out, with_copies
from gpulinalg._gpu.teams import fitted_shape, general_shape, team_launch
from gpulinalg._gpu.tiling import Shape, Stage, least_threads, thread_tiling


class Launch(NamedTuple):
    file: str
    kernel: str
    shape: Shape
    constants: tuple[np.ndarray, ...]


def launcher(task: Task, body: Body, driver: str) -> Launcher:
    card = probe.card(task.device)
    file, name, shape, constants = prepare(task, body, driver, card)
    kernel = load(device_index(task.device), file, name, card.shared_bytes)
    grid, block, shared_bytes = (shape.blocks,), (shape.threads,), shape.shared_bytes
    by_value = tuple(map(CNumpyArray, constants))  # or CuPy would look up each one's address at every launch
    absent = (None,) * (ARRAYS - len(task.roles))

    def launch(outcome: Any, *arrays: Any) -> None:
        kernel(grid, block, (*by_value, *arrays, *absent, outcome), shared_bytes)

    return launch


def prepare(task: Task, body: Body, driver: str, card: probe.Card) -> Launch:
    """It needs no GPU."""
    is_large = tiling.is_large(task, body.nrhs)
    if driver == "per_thread":
        body_type, size = f"{body.name}PerThread", f"{task.n}, {least_threads(task)}"
        shape, scratch_at, stages = thread_tiling(task, body)
        layout = [shape.shared_bytes // shape.warps, scratch_at, operand_count(task), len(stages)]
        layout += [word for stage in stages for word in stage]
        rest = [0] * len(Stage._fields) * (ARRAYS - len(stages))
    else:
        team = (fitted_shape if is_large else general_shape)(task, body, card)
        body_type, size = f"{body.name}PerTeam", instance("TeamShape", *team)
        task, tiles = with_copies(task, lay_out(task, body, team.lanes, card), team.lanes)
        shape, *rest = team_launch(task, body, team, tiles, card)
        layout = list(tiles)
    words, room, known = body_words(task, body), axes_needed(task), ["Known<>"] * 2
    if is_large:
        # On nothing that changes with the batch, or each new one would compile.
        known = [instance("Known", *words), instance("Known", *layout)]
        if len(task.members) == len(task.columns) == len(task.repeats) == 1:
            room = 1
    body_type = instance(body_type, *body.variant) if body.variant else body_type
    kernel = instance(driver, body_type, task.dtype, size, room, *known)
    constants = geometry(task, body, room), record(body=words), record(tiling=layout + rest)
    return Launch(body.file(driver), kernel, shape, constants)
