"""The driver of "looped" and "batched": it stages column-major matrices for cuBLAS and cuSOLVER.

A family's steps are a function that calls a `Staging`'s methods once for each plan. Each method prepares a launch or a
library call, and every run repeats them in that order. An array that is column-major is used where it lies, unless
that would overwrite an operand: members that the libraries get wrong are redone from the operands.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpulinalg._core.operation import Array
from gpulinalg._core.task import Axis, Task, count
from gpulinalg._gpu import probe
from gpulinalg._gpu.body import ABSENT, Band, Body, operand_count, rhs_places
from gpulinalg._gpu.call import ARRAYS, Launcher, axes_needed, body_words, columns_of, geometry
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import Axes, blocks, device_index, loop, record, refuse_capture
from gpulinalg._gpu.libraries import INT_MAX, Batched, Looped, Matrices
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, round_up

_STATUS_BYTES = 12  # of a Status in status.cuh
_ROWS_PER_THREAD = 8  # as in staging.cu
_MAX_BLOCK_Z = 64
_SCRATCH_BYTES, _ALIGNMENT = 64 << 20, 16  # for all blocks of a redo together, unless one needs more


class Buffer(NamedTuple):
    """An array of a run: the call's arrays come first, then the outcome and the temporaries."""

    place: int


NONE, _OUTCOME = Buffer(ABSENT), Buffer(ARRAYS)


class View(NamedTuple):
    """A matrix for each member. Strides count bytes."""

    buffer: Buffer
    members: Sequence[int]  # a stride for each axis of the task's members
    rows: int
    row: int
    extents: Sequence[int]  # of the loop over the columns
    columns: Sequence[int]

    @property
    def transposed(self) -> "View":
        return View(self.buffer, self.members, self.extents[0], self.columns[0], [self.rows], [self.row])


def launcher(task: Task, body: Body, strategy: str, steps: Callable[["Staging"], None]) -> Launcher:
    @functools.cache
    def staged(in_place: bool) -> Staging:
        staging = Staging(task, body, strategy, in_place)
        steps(staging)
        return staging

    staged(False)
    result = operand_count(task)

    def launch(outcome: Array, *arrays: Array) -> None:
        refuse_capture(f'run as "{strategy}", with temporaries and cuBLAS or cuSOLVER', 'Use strategy="fused"')
        staged(any(operand.data.ptr == arrays[result].data.ptr for operand in arrays[:result])).run(outcome, arrays)

    return launch


class Staging:
    """It holds nothing of a run, so threads can share it."""

    def __init__(self, task: Task, body: Body, strategy: str, in_place: bool) -> None:
        self.task, self.body, self._room = task, body, axes_needed(task)
        self.spares_result = in_place  # whether a library must not work in the result
        self._library = (Looped if strategy == "looped" else Batched)(task.dtype, device_index(task.device))
        self._temporaries: list[Callable[[], Array]] = []
        self._steps: list[Callable[[list[Array]], None]] = []
        # The workspace holds a member once, however often its operands are broadcast.
        self._numbers, self.count = self._numbering([any(axis.strides[: operand_count(task)]) for axis in task.members])
        self._statuses = self.temporary(_STATUS_BYTES, zeroed=True)
        self.matrix = self.view(0, task.m, task.n)
        # What a step finds in its `Staged`. See staged.cuh.
        self.factors, self.solved = self.matrix, self.view(ABSENT, 0, 0)
        self.positions = self.iwork = self.work = NONE

    def run(self, outcome: Array, arrays: Sequence[Array]) -> None:
        buffers = [*arrays, *[None] * (ARRAYS - len(arrays)), outcome, *(make() for make in self._temporaries), None]
        for step in self._steps:
            step(buffers)

    def temporary(self, member_bytes: int, *, zeroed: bool = False) -> Buffer:
        return self._allocate(self.count * member_bytes, zeroed)

    def view(self, array: int, rows: int, cols: int) -> View:
        """Of one of the call's arrays. One that is `ABSENT` reads as the identity."""
        if array == ABSENT:
            return View(NONE, [0] * len(self.task.members), rows, 0, [cols], [0])
        members = [axis.strides[array] for axis in self.task.members]
        return View(Buffer(array), members, rows, self.task.rows[array], [cols], [self.task.cols[array]])

    def is_column_major(self, view: View) -> bool:
        size = self.task.dtype.itemsize
        apart = list(view.extents) == [1] or (
            len(view.extents) == 1 and view.rows <= view.columns[0] // size <= INT_MAX
        )
        return (view.rows == 1 or view.row == size) and apart

    def blank(self) -> View:
        """Room for a column-major matrix of the task's size for each member."""
        return self._working(None, self._numbers, [self.task.n])

    def copy_matrix(self, result: View | None = None, *, real_diagonal: bool = False) -> View:
        """A copy that a library may overwrite, without NaN or infinity. It lies in `result` if it can."""
        copy = self._working(result, self.matrix.members, [self.task.n])
        self.transfer(self.matrix, copy, self.body.read, real_diagonal=real_diagonal, finds_nonfinite=True)
        return copy

    def given_matrix(self, *, or_transposed: bool = False) -> View:
        """Factors for a library to read. It may skip the products with a zero of B, so NaN must be found first."""
        nowhere = self.matrix._replace(buffer=NONE, members=self._numbers)
        self.transfer(self.matrix, nowhere, self.body.read, finds_nonfinite=True)
        if self.is_column_major(self.matrix) or (or_transposed and self.is_column_major(self.matrix.transposed)):
            return self.matrix
        return self.copy_matrix()

    def load_rhs(self, *, permutes: bool = False) -> View:
        """The working copy of B, or of the identity. Where `permutes`, the rows move to their positions.

        They do so on the way in, or for a transpose on the way out. The libraries cannot conjugate without
        transposing, so conj(A) X = B is solved as A conj(X) = conj(B).
        """
        (b, x), flags = self._rhs(), self.task.flags
        self.solved = self._working(None if permutes or x.buffer == NONE else x, self._numbers, x.extents)
        self.transfer(b, self.solved, conjugate=flags.conjugate, to_positions=permutes and not flags.transpose)
        return self.solved

    def store_solution(self, *, permutes: bool = False) -> None:
        flags = self.task.flags
        moves = permutes and flags.transpose
        self.transfer(self.solved, self._rhs()[1], conjugate=flags.conjugate, from_positions=moves, fills_failed=True)

    def transfer(
        self,
        source: View,
        target: View,
        read: Band | None = None,
        *,
        conjugate: bool = False,
        real_diagonal: bool = False,
        from_positions: bool = False,
        to_positions: bool = False,
        finds_nonfinite: bool = False,
        fills_failed: bool = False,
        is_result: bool = False,
    ) -> None:
        """Write each target matrix once. The options are those of ``Transfer`` in staging.cu."""
        members = self._members(source.members, target.members, self._numbers, only=target.members)
        batch, rows, cols = math.prod(extent for extent, _ in members), target.rows, math.prod(target.extents)
        if not rows * cols:
            return
        # Unless both arrays run down their columns, a warp takes 8 x 4 elements, which suits either direction.
        downward = cols == 1 or max(abs(source.row), abs(target.row)) <= self.task.dtype.itemsize
        x = _power_of_two(rows, WARP if downward else 8)
        y = _power_of_two(cols, MAX_THREADS // x)
        z = _power_of_two(batch, min(MAX_THREADS // (x * y), _MAX_BLOCK_Z))
        row_blocks, column_blocks = blocks(rows, x * _ROWS_PER_THREAD), blocks(cols, y)
        columns = list(zip(target.extents, zip(source.columns, target.columns, strict=True), strict=True))
        copy = record(
            members=loop(members, self._room),
            columns=loop(columns, self._room),
            rows=(rows, source.row, target.row),
            blocks=(row_blocks, column_blocks),
            read=read or Band(-rows, cols),
            options=(conjugate, real_diagonal, from_positions, to_positions, finds_nonfinite),
            filling=(is_result or fills_failed, fills_failed),
        )
        kernel, grid = self._load("drivers/staging.cu", "transfer"), row_blocks * column_blocks * blocks(batch, z)
        self._launch(kernel, grid, (x, y, z), [copy], [source.buffer, target.buffer, self.positions, self._statuses])

    def call(self, routine: str, *arguments: View | Buffer | int | str) -> None:
        """A method of `Looped` or `Batched`. It gets a `View` as `Matrices`, and a `Buffer` as its address."""

        def late(argument: View | Buffer | int | str) -> Callable[[list[Array]], Any]:
            if isinstance(argument, Buffer):
                return lambda buffers: 0 if argument == NONE else buffers[argument.place].data.ptr
            if not isinstance(argument, View):
                return lambda _: argument
            single = list(argument.extents) == [1]
            leading = argument.rows if single else argument.columns[-1] // self.task.dtype.itemsize
            axes, address = self._members(argument.members, only=self._numbers), late(argument.buffer)
            return lambda buffers: Matrices(address(buffers), leading, axes)

        values = list(map(late, arguments))
        self._steps.append(lambda buffers: getattr(self._library, routine)(*(value(buffers) for value in values)))

    def each_member(self, step: str, parts: int = 1, *, repeated: bool = False) -> None:
        """Run a C++ type of the family's staged.cu with `parts` warps for each member.

        One that writes results must be `repeated` for the members that share a place in the workspace.
        """
        if warps := parts * (self.task.batch if repeated else self.count):
            self._step("each_member", step, blocks(warps * WARP, MAX_THREADS), repeated, [parts, 0], [])

    def redo(self, step: str, scratch_bytes: int = 0) -> None:
        """Run a C++ type of the family's staged.cu with a block, and this much scratch, for each member it takes."""
        scratch_bytes = round_up(scratch_bytes, _ALIGNMENT)
        most = min(self.count, probe.card(self.task.device).processors, _SCRATCH_BYTES // max(scratch_bytes, 1))
        grid = max(most, 1)
        self._step("redo", step, grid, False, [1, scratch_bytes], [self._allocate(grid * scratch_bytes, False)])

    def _step(self, driver: str, step: str, grid: int, repeated: bool, sizes: list[int], more: list[Buffer]) -> None:
        task, views = self.task, (self.factors, self.solved)
        members = self._members(
            *(view.members for view in views), self._numbers, only=None if repeated else self._numbers
        )
        axes = tuple(Axis(extent, axis.strides) for (extent, _), axis in zip(members, task.members, strict=True))
        task = dataclasses.replace(task, members=axes, batch=count(axes))
        strides = [view.row for view in views] + [view.columns[-1] for view in views]
        workspace = record(members=loop(members, self._room), strides=strides, sizes=sizes)
        constants = [geometry(task, self.body, self._room), record(step=body_words(task, self.body)), workspace]
        buffers = [*map(Buffer, range(ARRAYS)), _OUTCOME, *(view.buffer for view in views), self._statuses]
        kernel = self._load(f"{self.body.name.lower()}/staged.cu", driver, step)
        self._launch(kernel, grid, (MAX_THREADS,), constants, [*buffers, self.positions, self.iwork, self.work, *more])

    def _launch(self, kernel: Any, grid: int, block: tuple[int, ...], constants: list[Any], used: list[Buffer]) -> None:
        self._steps.append(lambda buffers: kernel((grid,), block, (*constants, *(buffers[at] for (at,) in used))))

    def _load(self, file: str, template: str, *types: str) -> Any:
        return load(device_index(self.task.device), file, instance(template, *types, self.task.dtype, self._room))

    def _allocate(self, size: int, zeroed: bool) -> Buffer:
        self._temporaries.append(functools.partial(cupy.zeros if zeroed else cupy.empty, size, np.uint8))
        return Buffer(_OUTCOME.place + len(self._temporaries))

    def _rhs(self) -> list[View]:
        """B and X. Either may be in no buffer."""
        extents, strides = zip(*columns_of(self.task, self.body), strict=True)
        return [
            self.view(array, self.task.n, 0)._replace(extents=extents, columns=columns)
            for array, columns in zip(rhs_places(self.task), zip(*strides, strict=True), strict=True)
        ]

    def _working(self, result: View | None, moves: Sequence[int], extents: Sequence[int]) -> View:
        """The result if a library can work in it, or else dense matrices for the axes that move."""
        if result and not self.spares_result and self.count == self.task.batch and self.is_column_major(result):
            return result
        (numbers, matrices), size = self._numbering(moves), self.task.dtype.itemsize
        column = self.task.m * size
        matrix = column * math.prod(extents)
        members, columns = [number * matrix for number in numbers], [step * column for step in _steps(extents)]
        return View(self._allocate(matrices * matrix, False), members, self.task.m, size, extents, columns)

    def _numbering(self, moves: Sequence[int]) -> tuple[list[int], int]:
        """Steps that count the members in C order along the axes that move, and that count."""
        extents = [axis.extent if move else 1 for axis, move in zip(self.task.members, moves, strict=True)]
        return [step if move else 0 for step, move in zip(_steps(extents), moves, strict=True)], math.prod(extents)

    def _members(self, *strides: Sequence[int], only: Sequence[int] | None) -> Axes:
        """The loop over the members, less the axes along which `only` does not move."""
        return [
            (1 if only is not None and not only[index] else axis.extent, [array[index] for array in strides])
            for index, axis in enumerate(self.task.members)
        ]


def _steps(extents: Sequence[int]) -> list[int]:
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]


def _power_of_two(enough: int, most: int) -> int:
    return min(1 << (enough - 1).bit_length(), most)
