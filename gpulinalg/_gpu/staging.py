"""The driver of calls that take several launches: it stages matrices for cuBLAS, cuSOLVER and the blocked kernels.

A family's steps are a function that calls a `Staging`'s methods once for each plan. An array that is laid out as the
routines need is used where it lies, unless that would overwrite an operand: members that the libraries get wrong are
redone from the operands.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from gpulinalg._core.operation import Array
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Axis, Task, count
from gpulinalg._gpu.body import ABSENT, Band, Body, operand_count, rhs_places
from gpulinalg._gpu.call import Launcher, body_words, columns_of, geometry
from gpulinalg._gpu.launch import loop, record, refuse_capture
from gpulinalg._gpu.libraries import INT_MAX
from gpulinalg._gpu.schedule import ALIGNMENT, OUTCOME, Run, Schedule
from gpulinalg._gpu.tiling import MAX_THREADS, VECTOR_BYTES, WARP, power_of_two, round_up
from gpulinalg._gpu.views import NONE, Buffer, View, dense_steps

_STATUS_BYTES = 16  # of a Status in status.cuh
_ROWS_PER_THREAD = {4: 16, 8: 8, 16: 8}  # by the bytes of an element, as in staging.cu
_FEW_LANES, _FEW_ROWS = 8, 64  # a team of so many lanes inspects a member of up to so many rows, and a block any other
_MAX_BLOCK_Z, _LEAST_RUN = 64, 4
_SCRATCH_BYTES = 64 << 20  # for all blocks of a redo together, unless one needs more
_LINE_BYTES = 128


def launcher(task: Task, body: Body, strategy: str, steps: Callable[["Staging"], None]) -> Launcher:
    @functools.cache
    def staged(in_place: bool) -> Run:
        staging = Staging(task, body, strategy, in_place)
        steps(staging)
        return staging.finish()

    staged(False)
    result = operand_count(task)
    action = f'run as "{strategy}", with temporaries and cuBLAS or cuSOLVER'
    advice = "Capture only matrices that fit in shared memory" if strategy == "fused" else 'Use strategy="fused"'

    def launch(outcome: Array, *arrays: Array) -> None:
        refuse_capture(action, advice)
        addresses = [array.data.ptr for array in arrays]
        staged(addresses[result] in addresses[:result])(0 if outcome is None else outcome.data.ptr, addresses)

    return launch


class Staging(Schedule):
    """Working matrices are column-major for the libraries, and row-major for the blocked kernels, which swap rows."""

    def __init__(self, task: Task, body: Body, strategy: str, in_place: bool) -> None:
        super().__init__(task, strategy)
        self.body, self.is_blocked, self.is_batched = body, strategy == "fused", strategy == "batched"
        self.spares_result = in_place  # whether a library must not work in the result
        self._statuses = self.temporary(_STATUS_BYTES, zeroed=True)
        self.matrix = self.view(0, task.m, task.n)
        # What a step finds in its `Staged`. See staged.cuh.
        self.factors, self.solved = self.matrix, self.view(ABSENT, 0, 0)
        self.positions = self.iwork = self.work = NONE

    def view(self, array: int, rows: int, cols: int) -> View:
        """Of one of the call's arrays. One that is `ABSENT` reads as the identity."""
        if array == ABSENT:
            return View(NONE, [0] * len(self.task.members), rows, 0, [cols], [0])
        members = [axis.strides[array] for axis in self.task.members]
        return View(Buffer(array), members, rows, self.task.rows[array], [cols], [self.task.cols[array]])

    def is_column_major(self, view: View) -> bool:
        size = self.task.dtype.itemsize
        apart = view.cols == 1 or (len(view.extents) == 1 and view.rows <= view.col // size <= INT_MAX)
        return (view.rows == 1 or view.row == size) and apart

    def blank(self) -> View:
        """Room for a matrix of the task's size for each member."""
        return self._working(None, self._numbers, [self.task.n])

    def copy_matrix(self, result: View | None = None, *, real_diagonal: bool = False) -> View:
        """A copy that a library may overwrite, without NaN or infinity. It lies in `result` if it can."""
        copy = self._working(result, self._numbers if self.is_blocked else self.matrix.members, [self.task.n])
        self.transfer(self.matrix, copy, self.body.read, real_diagonal=real_diagonal, finds_nonfinite=True)
        return copy

    def given_matrix(self, *, or_transposed: bool = False) -> View:
        """Factors for a library to read. It may skip the products with a zero of B, so NaN must be found first."""
        a = self.matrix
        usable = self.is_column_major(a) or (or_transposed and self.is_column_major(a.transposed))
        usable &= not self.is_blocked or self.spacing(a) >= 0
        if usable or self._numbering(a.members)[1] < self.count:  # a copy marks one member for each matrix
            self.transfer(a, a._replace(buffer=NONE, members=self._numbers), self.body.read, finds_nonfinite=True)
        return a if usable else self.copy_matrix()

    def load_rhs(self, *, permutes: bool = False, row_major: bool = False) -> View:
        """The working copy of B, or of the identity. Where `permutes`, the rows move to their positions.

        They do so on the way in, or for a transpose on the way out. The libraries cannot conjugate without
        transposing, so conj(A) X = B is solved as A conj(X) = conj(B).

        The copy is column-major, unless a square one is asked to be `row_major`.
        """
        (b, x), flags = self._rhs(), self.task.flags
        stays = x.buffer != NONE and not (permutes and flags.transpose)
        if row_major:
            self.solved = self._working(x.transposed if stays else None, self._numbers, x.extents).transposed
        else:
            self.solved = self._working(x if stays else None, self._numbers, x.extents)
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
        batch, rows, cols = math.prod(extent for extent, _ in members), target.rows, target.cols
        if not rows * cols:
            return
        each = _ROWS_PER_THREAD[self.task.dtype.itemsize]
        x, y = _tile(source, target, each)
        row_blocks, column_blocks = ceil_div(rows, x * each), ceil_div(cols, y)
        if source.buffer == target.buffer and not conjugate and not read:  # only failed members have anything to write
            x, y = min(power_of_two(ceil_div(rows, each)), x), min(power_of_two(ceil_div(cols, WARP)), y)
            row_blocks = column_blocks = 1
        z = min(power_of_two(batch), MAX_THREADS // (x * y), _MAX_BLOCK_Z)
        columns = list(zip(target.extents, zip(source.columns, target.columns, strict=True), strict=True))
        self.launch(
            self.kernel("drivers/staging.cu", "transfer", self.task.dtype, self._room),
            row_blocks * column_blocks * ceil_div(batch, z),
            (x, y, z),
            [source.buffer, target.buffer, self.positions, self._statuses],
            members=loop(members, self._room),
            columns=loop(columns, self._room),
            rows=(rows, source.row, target.row),
            blocks=(row_blocks, column_blocks),
            read=read or Band(-rows, cols),
            options=(conjugate, real_diagonal, from_positions, to_positions, finds_nonfinite),
            filling=(is_result or fills_failed, fills_failed),
        )

    def each_member(self, step: str, *, repeated: bool = False) -> None:
        """Run a C++ type of the family's staged.cu with a team for each member.

        One that writes results must be `repeated` for the members that share a place in the workspace.
        """
        lanes = _FEW_LANES if min(self.task.m, self.task.n) <= _FEW_ROWS else MAX_THREADS
        threads = lanes * (self.task.batch if repeated else self.count)
        self._step(["each_member", step, lanes], ceil_div(threads, MAX_THREADS), repeated)

    def each_part(self, step: str, parts: int, *, repeated: bool = False) -> None:
        """Likewise, with `parts` warps for each member."""
        if warps := parts * (self.task.batch if repeated else self.count):
            self._step(["each_part", step], ceil_div(warps * WARP, MAX_THREADS), repeated, parts)

    def redo(self, step: str, scratch_bytes: int = 0) -> None:
        """Run a C++ type of the family's staged.cu with a block, and this much scratch, for each member it takes."""
        scratch_bytes = round_up(scratch_bytes, ALIGNMENT)
        grid = max(min(self.count, self.card.processors, _SCRATCH_BYTES // max(scratch_bytes, 1)), 1)
        self._step(["redo", step], grid, False, scratch_bytes, self._allocate(grid * scratch_bytes))

    def _step(self, name: list[Any], grid: int, repeated: bool, share: int = 0, *more: Buffer) -> None:
        task, views = self.task, (self.factors, self.solved)
        members = self._members(
            *(view.members for view in views), self._numbers, only=None if repeated else self._numbers
        )
        axes = tuple(Axis(extent, axis.strides) for (extent, _), axis in zip(members, task.members, strict=True))
        task = dataclasses.replace(task, members=axes, batch=count(axes))
        strides = [view.row for view in views] + [view.col for view in views]
        workspace = record(members=loop(members, self._room), strides=strides, share=share, batched=self.is_batched)
        records = [geometry(task, self.body, self._room), record(step=body_words(task, self.body)), workspace]
        buffers = [*map(Buffer, range(OUTCOME + 1)), *(view.buffer for view in views), self._statuses]
        kernel = self.kernel(self.body.file("staged"), *name, task.dtype, self._room)
        self._launch(kernel, grid, (MAX_THREADS,), records, [*buffers, self.positions, self.iwork, self.work, *more], 0)

    def _rhs(self) -> list[View]:
        """B and X. Either may be in no buffer."""
        extents, strides = zip(*columns_of(self.task, self.body), strict=True)
        return [
            self.view(array, self.task.n, 0)._replace(extents=extents, columns=columns)
            for array, columns in zip(rhs_places(self.task), zip(*strides, strict=True), strict=True)
        ]

    def _working(self, result: View | None, moves: Sequence[int], extents: Sequence[int]) -> View:
        """The result if the routines can work in it, or else matrices of their own for the axes that move."""
        if result and self._may_work_in(result):
            return result
        (numbers, matrices), size, rows = self._numbering(moves), self.task.dtype.itemsize, self.task.m
        row, col, matrix = size, rows * size, rows * size * math.prod(extents)
        if self.is_blocked:  # rows are whole vectors, and long ones start on a cache line
            row, col = size * math.prod(extents), size
            row = round_up(row, _LINE_BYTES if row > _LINE_BYTES else VECTOR_BYTES)
            matrix = rows * row
        members, columns = [number * matrix for number in numbers], [step * col for step in dense_steps(extents)]
        return View(self._allocate(matrices * matrix), members, rows, row, extents, columns)

    def _may_work_in(self, view: View) -> bool:
        if self.spares_result or self.count != self.task.batch:
            return False
        if not self.is_blocked:
            return self.is_column_major(view)
        return len(view.extents) == 1 and self.is_column_major(view.transposed) and self.spacing(view) >= 0


def _tile(source: View, target: View, each: int) -> tuple[int, int]:
    """A block's threads down and across. A warp runs along both arrays, or else takes 8 x 4 elements."""
    across = [view.cols > 1 and abs(view.col) < abs(view.row) for view in (source, target) if view.buffer != NONE]
    if all(across) and target.cols >= WARP:
        return 1, 2 * WARP if target.cols > 2 * WARP else WARP
    x = WARP if not any(across) else 4 if across[-1] else 8
    while x > _LEAST_RUN and x * each > target.rows and target.cols > 1:  # whole shares are the fastest
        x //= 2
    x = min(power_of_two(target.rows), x)
    return x, min(power_of_two(target.cols), MAX_THREADS // x)
