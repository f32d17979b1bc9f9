"""Packs a `Task` as the ``Geometry`` and ``Options`` of cuda/call.cuh."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._gpu.launch import Axes, capacity, loop, record
from gpulinalg._problem import Product, Slot, Source
from gpulinalg._gpu.tiling import column_stride, solved_columns
from gpulinalg._task import Task

Launcher = Callable[..., None]  # takes a pointer to an Outcome or None, then the task's arrays


class Band(NamedTuple):
    """The diagonals ``lowest <= column - row <= highest`` of a matrix."""

    lowest: int
    highest: int


def band_read(task: Task) -> Band:
    """The part of the matrix that the results depend on."""
    if task.source is Source.TRIANGLE:
        nearest = int(task.unitriangular)
        return Band(nearest, task.n) if task.upper else Band(-task.m, -nearest)
    if task.source is Source.FACTORS and task.product is Product.SLOGDET:
        return Band(0, 0)
    return Band(-task.m, task.n)


def columns_of(task: Task) -> Axes:
    """The loop over the columns of B and of X, or of the inverse."""
    if task.product is Product.SOLUTION:
        return [(extent, (strides[Slot.SIDES], strides[Slot.RESULT])) for extent, strides in task.columns]
    return [(solved_columns(task), (0, task.cols[Slot.RESULT]))]


def axes_needed(task: Task) -> int:
    return capacity(task.members, task.columns, task.repeats)


def by_slot(task: Task) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """What orders ``(outcome, *arrays, None)`` as ``CALL_ARRAYS`` wants them."""
    return operator.itemgetter(*(task.slots.index(slot) + 1 if slot in task.slots else -1 for slot in Slot), 0)


def geometry(task: Task, room: int) -> np.ndarray:
    return record(
        members=loop(task.members, room),
        columns=loop(columns_of(task), room),
        repeats=loop([(extent, (strides[Slot.INFO],)) for extent, strides in task.repeats], room),
        rows=task.rows,
        cols=[column_stride(task, slot) for slot in Slot],
    )


def options(task: Task) -> np.ndarray:
    triangle, divides = task.source is Source.TRIANGLE, not task.unitriangular
    return record(
        read=band_read(task),
        m=task.m,
        n=task.n,
        source=task.source,
        product=task.product,
        pivot=task.pivot,
        transpose=task.transpose,
        conjugate=task.conjugate,
        p_indices=task.p_indices,
        zero_fails=task.source is Source.MATRIX or (task.product is Product.SOLUTION and divides),
        # The transposed factors have their unit diagonal in the upper triangle.
        forward=not (triangle and task.upper),
        forward_divides=divides if triangle else task.transpose,
        backward=task.upper or not triangle,
        backward_divides=divides if triangle else not task.transpose,
    )
