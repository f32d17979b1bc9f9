"""Packs a `Task` as the ``Geometry`` and ``Call`` of cuda/drivers/call.cuh."""

from collections.abc import Callable, Sequence

import numpy as np

from gpulinalg._core.task import Task
from gpulinalg._gpu.body import ABSENT, Body, place, rhs_places
from gpulinalg._gpu.launch import Axes, capacity, loop, record

ARRAYS = 8  # as many as an operation may have
Launcher = Callable[..., None]  # takes a pointer to an Outcome or None, then the task's arrays


def columns_of(task: Task, body: Body) -> Axes:
    """The loop over the columns of B and of X. A body may solve for columns that are in neither."""
    if not task.nrhs:
        return [(body.nrhs, (0, 0))]
    places = rhs_places(task)
    return [(extent, [0 if at == ABSENT else strides[at] for at in places]) for extent, strides in task.columns]


def axes_needed(task: Task) -> int:
    return capacity(task.members, task.columns, task.repeats)


def padded(strides: Sequence[int]) -> list[int]:
    """With a stride for each of a kernel's arrays."""
    return [*strides, *[0] * (ARRAYS - len(strides))]


def geometry(task: Task, body: Body, room: int) -> np.ndarray:
    return record(
        members=loop([(extent, padded(strides)) for extent, strides in task.members], room),
        columns=loop(columns_of(task, body), room),
        repeats=loop([(extent, strides[-1:]) for extent, strides in task.repeats], room),
        rows=padded(task.rows),
        cols=padded(task.cols),
    )


def body_words(task: Task, body: Body) -> list[int]:
    """Of a ``Call``, then those that the body's type adds."""
    return [*body.read, task.m, task.n, *task.flags, *rhs_places(task), place(task, "info"), *body.options]
