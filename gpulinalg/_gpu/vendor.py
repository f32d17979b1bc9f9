"""The "looped" and "batched" strategies: a pipeline of staging kernels around cuBLAS and cuSOLVER.

The libraries work on column-major matrices. An array that already is one is used where it lies, unless
that would overwrite an operand: members that the libraries get wrong are redone from the operands.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpulinalg._gpu.call import Band, Launcher, band_read, by_slot, columns_of
from gpulinalg._gpu.launch import refuse_capture
from gpulinalg._gpu.libraries import INT_MAX, Batched, Looped, Matrices
from gpulinalg._gpu.redo import Redo
from gpulinalg._gpu.staging import FINDINGS_BYTES, Effect, Norm, Staging, Strides
from gpulinalg._core.operation import Array
from gpulinalg._problem import Product, Slot, Source
from gpulinalg._strategy.gpu import BATCHED_TRSM, LOOPED
from gpulinalg._gpu.tiling import solved_columns
from gpulinalg._strategy.method import Method
from gpulinalg._task import Axis, Task

_SPOIL_FAILED = Effect.SPOIL_NAN | Effect.SPOIL_SINGULAR | Effect.SPOIL_BAD_PIVOTS


class _Run(NamedTuple):
    """The arrays of one call."""

    arrays: tuple[Array, ...]  # indexed by `Slot`, then the outcome
    factors: Array
    swaps: Array  # dense, and valid once inspected
    findings: Array


def launcher(task: Task, method: Method) -> Launcher:
    pipeline = functools.cache(functools.partial(_Pipeline, task, method))
    ordered, operand = by_slot(task), Slot.SIDES if task.product is Product.SOLUTION else Slot.MATRIX
    # Where a call may be refused for its pivots, the libraries must not write to its result either.
    may_be_refused = task.checked and task.source is Source.FACTORS
    pipeline(may_be_refused)

    def launch(*pointers: Any) -> None:
        refuse_capture(f'run as "{method.strategy}", with temporaries and cuBLAS or cuSOLVER', 'Use strategy="fused"')
        arrays = ordered((*pointers, None))
        pipeline(may_be_refused or arrays[operand].data.ptr == arrays[Slot.RESULT].data.ptr).launch(arrays)

    return launch


class _Pipeline:
    """Prepares every launch once. It holds nothing of a call, so threads can share it."""

    def __init__(self, task: Task, method: Method, spares_result: bool) -> None:
        self.task, self.method, self.spares_result = task, method, spares_result
        self.matrix = self._strides(Slot.MATRIX)
        factoring = task.source is Source.MATRIX
        # The workspace holds a broadcast matrix once. Given pivots may differ even where the matrix does not.
        self.numbers, self.count = self._numbering([bool(step) or not factoring for step in self.matrix.members])
        self.staging = Staging(task, self.numbers)
        self.library = (Looped if method == LOOPED else Batched)(task.dtype, self.staging)
        self._place_factors()
        inspected = self._as_inspected()
        self.inspect = self.staging.per_member("inspect", inspected)
        self.conclude = self.staging.per_member("conclude", inspected)
        self.find_norms = self.staging.find_norms(self.count) if task.product is Product.RCOND else None
        self.finish = self._solver() if task.n * solved_columns(task) else self._finisher()

    def launch(self, arrays: tuple[Array, ...]) -> None:
        task = self.task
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
        self.inspect(*self._as_arguments(run))
        self.finish(run)

    def _as_arguments(self, run: _Run) -> tuple[Array, ...]:
        matrix = run.factors if self.task.source is Source.MATRIX else run.arrays[Slot.MATRIX]
        return matrix, *run.arrays[1:], run.swaps, run.findings

    def _place_factors(self) -> None:
        """Decide where the factors lie: in the array `home`, or else in a working copy."""
        task, matrix, finds = self.task, self.matrix, Effect.FIND_NONFINITE
        self.home: Slot | None = Slot.MATRIX
        self.factors, self.flipped, self.gather, self.scan = matrix, False, None, None
        if task.source is not Source.MATRIX:
            if task.product is not Product.SOLUTION:
                return
            # A library may skip the products with a zero of B, and a NaN with them.
            everywhere = matrix._replace(members=self.numbers)
            self.scan = self.staging.transfer(matrix, everywhere, task.m, [task.n], finds, band_read(task))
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
        self.gather = self.staging.transfer(matrix, self.factors, task.m, [task.n], finds, band_read(task))

    def _as_inspected(self) -> Task:
        """The task with the factors in the matrix's place, and the workspace's numbering in that of B."""
        factors = self.factors if self.task.source is Source.MATRIX else self.matrix

        def with_matrix(strides: Sequence[int], stride: int) -> tuple[int, ...]:
            return (stride, *strides[1:])

        members = tuple(
            Axis(extent, with_matrix((*strides[: Slot.SIDES], number, *strides[Slot.RESULT :]), step))
            for (extent, strides), step, number in zip(self.task.members, factors.members, self.numbers, strict=True)
        )
        rows, cols = with_matrix(self.task.rows, factors.row), with_matrix(self.task.cols, factors.columns[0])
        return dataclasses.replace(self.task, members=members, rows=rows, cols=cols)

    def _finisher(self) -> Callable[[_Run], None]:
        """For a call with nothing to solve."""
        task, unused = self.task, self._strides(Slot.SIDES)
        factoring = task.source is Source.MATRIX and task.m * task.n
        redo = Redo(self.staging, (self.matrix, self.factors, unused, unused)) if factoring else None
        writer = {Product.FACTORS: self._factors_writer, Product.UNPACKED: self._unpacker}.get(task.product)
        write = writer() if writer else None

        def finish(run: _Run) -> None:
            if redo is not None:
                redo(run.arrays[Slot.MATRIX], run.factors, None, None, run.swaps, run.findings)
            self.conclude(*self._as_arguments(run))
            if write is not None:
                write(run)

        return finish

    def _factors_writer(self) -> Callable[[_Run], None]:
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
                write_indices(run.swaps, run.arrays[Slot.RESULT], run.findings)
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
        redo = Redo(staging, (self.matrix, self.factors, sides, work))

        def solve(run: _Run) -> None:
            x = run.arrays[Slot.RESULT] if in_result else cupy.empty(self.count * n * columns, task.dtype)
            positions = find_positions(run)
            gather(run.arrays[Slot.SIDES], x, positions, run.findings)
            self._substitute(run, self._matrices(x, work, columns), columns)
            redo(run.arrays[Slot.MATRIX], run.factors, run.arrays[Slot.SIDES], x, run.swaps, run.findings)
            if self.find_norms is not None:
                self.find_norms(int(Norm.OF_INVERSE), x, run.findings)
            self.conclude(*self._as_arguments(run))
            if self.find_norms is None:
                scatter(x, run.arrays[Slot.RESULT], positions, run.findings)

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
            find(run.swaps, found, None)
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
        return not self.spares_result and self.count == self.task.batch and self._is_column_major(result, columns)

    def _matrices(self, array: Array, strides: Strides, columns: int | None = None) -> Matrices:
        single = (self.task.n if columns is None else columns) == 1
        leading = self.task.m if single else strides.columns[-1] // self.task.dtype.itemsize
        return Matrices(array.data.ptr, leading, self.staging.members(strides.members, only=self.numbers))


def _steps(extents: Sequence[int]) -> list[int]:
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
