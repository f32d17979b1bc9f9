"""The "looped" and "batched" strategies: a pipeline of staging kernels around cuBLAS and cuSOLVER.

The libraries work on column-major matrices. An array that already is one is used where it lies.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpulinalg._gpu.call import Band, Launcher, band_read, by_slot, columns_of
from gpulinalg._gpu.launch import refuse_capture
from gpulinalg._gpu.libraries import INT_MAX, Batched, Looped, Matrices
from gpulinalg._gpu.staging import FINDINGS_BYTES, Effect, Norm, Staging, Strides
from gpulinalg._operation import Array
from gpulinalg._problem import Product, Slot, Source
from gpulinalg._strategy.gpu import BATCHED_TRSM, LOOPED
from gpulinalg._strategy.gpu_tiling import solved_columns
from gpulinalg._strategy.method import Method
from gpulinalg._task import Axis, Task

_SPOIL_FAILED = Effect.SPOIL_NAN | Effect.SPOIL_SINGULAR | Effect.SPOIL_BAD_PIVOTS


class _Run(NamedTuple):
    """The arrays of one call."""

    arrays: tuple[Array, ...]  # indexed by `Slot`, then the failure flag
    factors: Array
    swaps: Array  # dense, and valid once inspected
    findings: Array


def launcher(task: Task, method: Method) -> Launcher:
    return _Pipeline(task, method).launch


class _Pipeline:
    """Prepares every launch once. It holds nothing of a call, so threads can share it."""

    def __init__(self, task: Task, method: Method) -> None:
        self.task, self.method, self.ordered = task, method, by_slot(task)
        self.matrix = self._strides(Slot.MATRIX)
        factoring = task.source is Source.MATRIX
        # The workspace holds a broadcast matrix once. Given pivots may differ even where the matrix does not.
        self.numbers, self.count = self._numbering([bool(step) or not factoring for step in self.matrix.members])
        self.staging = Staging(task, self.numbers)
        self.library = (Looped if method == LOOPED else Batched)(task.dtype, self.staging)
        self._place_factors()
        self.inspect = self.staging.inspect(self._as_inspected())
        self.finish = {
            Product.FACTORS: self._factors_finisher,
            Product.UNPACKED: self._unpacker,
            Product.SOLUTION: self._solver,
            Product.INVERSE: self._solver,
            Product.RCOND: self._solver,
        }.get(task.product, lambda: None)()
        self.find_norms = self.staging.find_norms(self.count) if task.product is Product.RCOND else None

    def launch(self, *pointers: Any) -> None:
        task, arrays = self.task, self.ordered((*pointers, None))
        refuse_capture(
            f'run as "{self.method.strategy}", with temporaries and cuBLAS or cuSOLVER', 'Use strategy="fused"'
        )
        factors = cupy.empty(self.work_size, task.dtype) if self.home is None else arrays[self.home]
        swaps = cupy.empty(self.count * min(task.m, task.n), np.int32)
        run = _Run(arrays, factors, swaps, cupy.zeros(self.count * FINDINGS_BYTES, np.uint8))
        if self.gather is not None:
            self.gather(arrays[Slot.MATRIX], factors, None, run.findings)
        if self.scan is not None:
            self.scan(arrays[Slot.MATRIX], None, None, run.findings)
        if self.find_norms is not None:
            self.find_norms(int(Norm.PEAK), factors, run.findings)
            self.find_norms(int(Norm.OF_MATRIX), factors, run.findings)
        if task.source is Source.MATRIX and swaps.size:
            self.library.getrf(self._matrices(factors, self.factors), task.m, task.n, task.pivot and swaps.data.ptr)
        self._inspect(run)
        if self.finish is not None:
            self.finish(run)

    def _inspect(self, run: _Run) -> None:
        self.inspect(run.factors, *run.arrays[1:], run.swaps, run.findings)

    def _place_factors(self) -> None:
        """Decide where the factors lie: in the array `home`, or else in a working copy."""
        task, matrix = self.task, self.matrix
        self.home: Slot | None = Slot.MATRIX
        self.factors, self.flipped, self.gather, self.scan = matrix, False, None, None
        if task.source is not Source.MATRIX:
            if task.product is not Product.SOLUTION:
                return
            # A library may skip the products with a zero of B, and a NaN with them.
            everywhere = matrix._replace(members=self.numbers)
            self.scan = self.staging.transfer(matrix, everywhere, task.m, [task.n], Effect.FIND_NAN, band_read(task))
            if self._is_column_major(matrix, [task.n]):
                return
            transposed = Strides(matrix.members, matrix.columns[0], [matrix.row])
            if task.source is Source.TRIANGLE and self._is_column_major(transposed, [task.n]):
                self.factors, self.flipped = transposed, True
                return
        if task.product is Product.FACTORS and self._can_work_in(self._strides(Slot.RESULT), [task.n]):
            self.home, self.factors = Slot.RESULT, self._strides(Slot.RESULT)
        else:
            numbers, count = self._numbering(matrix.members)
            self.home, self.factors, self.work_size = None, self._dense(numbers, [task.n]), count * task.m * task.n
        effect = Effect.FIND_NAN if task.source is Source.MATRIX else Effect.NONE
        self.gather = self.staging.transfer(matrix, self.factors, task.m, [task.n], effect, band_read(task))

    def _as_inspected(self) -> Task:
        """The task with the factors in the matrix's place, and the workspace's numbering in that of B."""

        def with_matrix(strides: Sequence[int], stride: int) -> tuple[int, ...]:
            return (stride, *strides[1:])

        members = tuple(
            Axis(extent, with_matrix((*strides[: Slot.SIDES], number, *strides[Slot.RESULT :]), step))
            for (extent, strides), step, number in zip(
                self.task.members, self.factors.members, self.numbers, strict=True
            )
        )
        rows, cols = with_matrix(self.task.rows, self.factors.row), with_matrix(self.task.cols, self.factors.columns[0])
        return dataclasses.replace(self.task, members=members, rows=rows, cols=cols)

    def _factors_finisher(self) -> Callable[[_Run], None]:
        task = self.task
        scatter = self.staging.transfer(self.factors, self._strides(Slot.RESULT), task.m, [task.n], Effect.SPOIL_NAN)
        return lambda run: scatter(run.factors, run.arrays[Slot.RESULT], None, run.findings)

    def _unpacker(self) -> Callable[[_Run], None]:
        task, staging, spoil = self.task, self.staging, Effect.SPOIL_NAN | Effect.SPOIL_BAD_PIVOTS
        m, n, k, permutation = task.m, task.n, min(task.m, task.n), self._strides(Slot.RESULT)
        write_lower = staging.transfer(self.factors, self._strides(Slot.SECOND), m, [k], spoil, Band(-m, -1))
        write_upper = staging.transfer(self.factors, self._strides(Slot.THIRD), k, [n], spoil, Band(0, n))
        if task.p_indices:
            write_indices = staging.find_positions(permutation.members, permutation.row)
        else:
            positions = self._position_finder()
            write_matrix = staging.transfer(permutation, permutation, m, [m], spoil | Effect.FROM_POSITIONS)

        def unpack(run: _Run) -> None:
            write_lower(run.factors, run.arrays[Slot.SECOND], None, run.findings)
            write_upper(run.factors, run.arrays[Slot.THIRD], None, run.findings)
            if task.p_indices:
                write_indices(run.swaps, run.arrays[Slot.RESULT])
            else:
                write_matrix(None, run.arrays[Slot.RESULT], positions(run), run.findings)

        return unpack

    def _solver(self) -> Callable[[_Run], None]:
        """The libraries cannot conjugate without transposing, so conj(A) X = B is solved as A conj(X) = conj(B)."""
        task, staging, n, columns = self.task, self.staging, self.task.n, solved_columns(self.task)
        extents, steps = zip(*columns_of(task), strict=True)
        sides = self._strides(Slot.SIDES)._replace(columns=[step for step, _ in steps])
        result = self._strides(Slot.RESULT)._replace(columns=[step for _, step in steps])
        permutes = self.method == BATCHED_TRSM
        in_result = task.product is not Product.RCOND and not permutes and self._can_work_in(result, extents)
        work = result if in_result else self._dense(self.numbers, extents)
        before = after = Effect.CONJUGATE if task.conjugate else Effect.NONE
        if permutes and task.transpose:
            after |= Effect.FROM_POSITIONS
        elif permutes:
            before |= Effect.TO_POSITIONS
        find_positions = self._position_finder() if permutes else lambda _: None
        gather = staging.transfer(sides, work, n, extents, before)
        scatter = staging.transfer(work, result, n, extents, after | _SPOIL_FAILED)

        def solve(run: _Run) -> None:
            if not n * columns:
                return
            x = run.arrays[Slot.RESULT] if in_result else cupy.empty(self.count * n * columns, task.dtype)
            positions = find_positions(run)
            gather(run.arrays[Slot.SIDES], x, positions, run.findings)
            self._substitute(run, self._matrices(x, work, columns), columns)
            if self.find_norms is None:
                scatter(x, run.arrays[Slot.RESULT], positions, run.findings)
            else:
                self.find_norms(int(Norm.OF_INVERSE), x, run.findings)
                self._inspect(run)  # again, now that it has both norms

        return solve

    def _substitute(self, run: _Run, x: Matrices, columns: int) -> None:
        task, library, a = self.task, self.library, self._matrices(run.factors, self.factors)
        if task.source is Source.TRIANGLE:
            library.trsm(self.flipped, task.upper != self.flipped, task.unitriangular, a, x, task.n, columns)
        elif self.method == BATCHED_TRSM:
            for upper in (task.transpose, not task.transpose):
                library.trsm(task.transpose, upper, not upper, a, x, task.n, columns)
        else:
            library.getrs(task.transpose, a, run.swaps.data.ptr, x, task.n, columns)

    def _position_finder(self) -> Callable[[_Run], Array]:
        m, size = self.task.m, np.dtype(np.int32).itemsize
        find = self.staging.find_positions([number * m * size for number in self.numbers], size)

        def positions(run: _Run) -> Array:
            found = cupy.empty(self.count * m, np.int32)
            find(run.swaps, found)
            return found

        return positions

    def _strides(self, slot: Slot) -> Strides:
        task = self.task
        return Strides([axis.strides[slot] for axis in task.members], task.rows[slot], [task.cols[slot]])

    def _numbering(self, moves: Sequence[int]) -> tuple[list[int], int]:
        """Steps that count the members in C order along the axes that move, and that count."""
        extents = [axis.extent if move else 1 for axis, move in zip(self.task.members, moves, strict=True)]
        return [step if move else 0 for step, move in zip(_steps(extents), moves, strict=True)], math.prod(extents)

    def _dense(self, numbers: Sequence[int], columns: Sequence[int]) -> Strides:
        size = self.task.dtype.itemsize
        column = self.task.m * size
        matrix = column * math.prod(columns)
        return Strides([number * matrix for number in numbers], size, [step * column for step in _steps(columns)])

    def _is_column_major(self, strides: Strides, columns: Sequence[int]) -> bool:
        size, rows = self.task.dtype.itemsize, self.task.m
        apart = list(columns) == [1] or (len(columns) == 1 and rows <= strides.columns[0] // size <= INT_MAX)
        return (rows == 1 or strides.row == size) and apart

    def _can_work_in(self, result: Strides, columns: Sequence[int]) -> bool:
        return self.count == self.task.batch and self._is_column_major(result, columns)

    def _matrices(self, array: Array, strides: Strides, columns: int | None = None) -> Matrices:
        single = (self.task.n if columns is None else columns) == 1
        leading = self.task.m if single else strides.columns[-1] // self.task.dtype.itemsize
        return Matrices(array.data.ptr, leading, self.staging.members(strides.members, only=self.numbers))


def _steps(extents: Sequence[int]) -> list[int]:
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
