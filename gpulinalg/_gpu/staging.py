"""Prepares launches of the kernels in cuda/staging.cu, which do all that cuBLAS and cuSOLVER leave undone."""

import math
from collections.abc import Callable, Sequence
from enum import Flag, IntEnum, auto
from typing import Any, Literal, NamedTuple

import cupy
import numpy as np

from gpulinalg._gpu.call import Band, axes_needed, geometry, options
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import Axes, blocks, device_index, loop, record
from gpulinalg._core.operation import Array
from gpulinalg._gpu.tiling import WARP
from gpulinalg._task import Task

Step = Callable[..., None]  # takes the kernel's pointers: arrays, addresses or None

FINDINGS_BYTES = 40
_THREADS = 256
_ROWS_PER_THREAD = 8  # as in staging.cu
_MAX_BLOCK_Z = 64


class Norm(IntEnum):
    PEAK = 0
    OF_MATRIX = 1
    OF_INVERSE = 2


class Effect(Flag):
    """What a transfer does besides copying, in the order of the fields of ``Transfer``."""

    NONE = 0
    CONJUGATE = auto()
    FROM_POSITIONS = auto()
    TO_POSITIONS = auto()
    FIND_NONFINITE = auto()
    SPOIL_NAN = auto()
    SPOIL_SINGULAR = auto()
    SPOIL_BAD_PIVOTS = auto()


class Strides(NamedTuple):
    """Of a batch of matrices, in bytes."""

    members: Sequence[int]  # for each axis of the task's members
    row: int
    columns: Sequence[int]  # for each axis of a loop over columns


class Staging:
    """Compiles only the kernels that a task's steps ask for."""

    def __init__(self, task: Task, numbers: Sequence[int]) -> None:
        self.task, self.room = task, axes_needed(task)
        self.numbers = numbers  # for each axis of the members, the step in the workspace's count of matrices
        self._pointing: dict[tuple[tuple[int, ...], ...], Step] = {}

    def members(self, *strides: Sequence[int], only: Sequence[int] | None = None) -> Axes:
        """The loop over the members, less the axes along which `only` does not move."""
        return [
            (1 if only is not None and not only[index] else axis.extent, [array[index] for array in strides])
            for index, axis in enumerate(self.task.members)
        ]

    def transfer(
        self,
        source: Strides,
        target: Strides,
        rows: int,
        columns: Sequence[int],
        effect: Effect,
        read: Band | None = None,
    ) -> Step:
        """Takes the source, the target, the rows' positions and the findings. Each target matrix is written once."""
        members = self.members(source.members, target.members, self.numbers, only=target.members)
        batch, cols = math.prod(extent for extent, _ in members), math.prod(columns)
        if not rows * cols:
            return lambda *_: None
        # Unless both arrays run down their columns, a warp takes 8 x 4 elements, which suits either direction.
        downward = cols == 1 or max(abs(source.row), abs(target.row)) <= self.task.dtype.itemsize
        x = _power_of_two(rows, WARP if downward else 8)
        y = _power_of_two(cols, _THREADS // x)
        z = _power_of_two(batch, min(_THREADS // (x * y), _MAX_BLOCK_Z))
        row_blocks, column_blocks = blocks(rows, x * _ROWS_PER_THREAD), blocks(cols, y)
        job = record(
            members=loop(members, self.room),
            columns=loop(list(zip(columns, zip(source.columns, target.columns, strict=True), strict=True)), self.room),
            rows=rows,
            row_strides=(source.row, target.row),
            row_blocks=row_blocks,
            column_blocks=column_blocks,
            read=read or Band(-rows, cols),
            effects=[option in effect for option in Effect],
        )
        kernel = self._load("transfer", self.task.dtype, self.room)
        grid = (row_blocks * column_blocks * blocks(batch, z),)
        return lambda *pointers: kernel(grid, (x, y, z), (job, *pointers))

    def per_member(self, template: Literal["inspect", "conclude"], task: Task) -> Step:
        """Takes the call's arrays, the swaps and the findings. `task` has the strides that the kernels describe."""
        kernel = self._load(template, task.dtype, self.room)
        return linear(kernel, task.batch * WARP, geometry(task, self.room), options(task))

    def find_positions(self, members: Sequence[int], row_stride: int) -> Step:
        """Takes the swaps, an int32 target with these strides, and the findings if that is a result."""
        task, axes = self.task, self.members(self.numbers, members, only=members)
        if not task.m:
            return lambda *_: None
        rows = math.prod(extent for extent, _ in axes) * task.m
        constants = record(members=loop(axes, self.room)), task.m, min(task.m, task.n), row_stride
        return linear(self._load("find_positions", self.room), rows, *constants)

    def find_norms(self, count: int) -> Step:
        """Takes a `Norm`, dense square matrices and the findings."""
        return linear(self._load("find_norms", self.task.dtype), count * self.task.n * WARP, count, self.task.n)

    def point_to(self, address: int, axes: Axes) -> Array:
        """An array of the matrices' addresses, made on the device."""
        pointers = cupy.empty(math.prod(extent for extent, _ in axes), np.uintp)
        key = tuple((extent, *strides) for extent, strides in axes)
        if key not in self._pointing:
            kernel = self._load("point_to_members", self.room)
            self._pointing[key] = linear(kernel, len(pointers), record(members=loop(axes, self.room)))
        self._pointing[key](address, pointers)
        return pointers

    def _load(self, template: str, *arguments: Any) -> Any:
        return load(device_index(self.task.device), "staging.cu", instance(template, *arguments))


def linear(kernel: Any, threads: int, *constants: Any) -> Step:
    grid = (blocks(threads, _THREADS),)
    return lambda *pointers: kernel(grid, (_THREADS,), constants + pointers)


def _power_of_two(enough: int, most: int) -> int:
    return min(1 << (enough - 1).bit_length(), most)
