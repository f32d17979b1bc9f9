"""Reduces a contraction to loops around one matrix product, in every way that could be the fastest."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.sizes import Shape
from gpulinalg._core.spec import Spec
from gpulinalg._ops.products.rules import Axes, Contraction

_A, _B, _OUT = range(3)
_INT_MAX = 2**31 - 1


class Axis(NamedTuple):
    """A loop, with the elements that each array moves by in one step."""

    size: int
    left: int
    right: int
    out: int

    def mirrored(self) -> "Axis":
        return Axis(self.size, self.right, self.left, self.out)


UNIT = Axis(1, 0, 0, 0)


class Matrix(NamedTuple):
    """How BLAS, which is column-major, reads an array in place."""

    transposed: bool
    leading: int


class Nest(NamedTuple):
    """``out[batch, rows, columns] = left[batch, sums, rows, depth] @ right[batch, sums, depth, columns]``."""

    batch: tuple[Axis, ...]
    sums: tuple[Axis, ...]
    rows: Axis
    columns: Axis
    depth: Axis
    swapped: bool  # `left` is b and `right` is a, which makes `out` column-major

    @property
    def products(self) -> int:
        return math.prod(axis.size for axis in self.batch + self.sums)

    @property
    def fits_an_int(self) -> bool:
        return max(self.rows.size, self.columns.size, self.depth.size) <= _INT_MAX

    def split_batch(self) -> tuple[Axis, tuple[Axis, ...]]:
        """The longest batch axis that one strided call of cuBLAS can cover, and the others."""
        fit = [axis for axis in self.batch if min(axis) >= 0 and axis.size <= _INT_MAX]
        longest = max(fit, default=UNIT)
        return longest, tuple(axis for axis in self.batch if axis is not longest)

    def matrices(self) -> tuple[Matrix, Matrix, Matrix] | None:
        """`left`, `right` and `out` for BLAS, if it can take all three."""
        rows, columns, depth = self.rows, self.columns, self.depth
        left = _matrix(rows.size, rows.left, depth.size, depth.left)
        right = _matrix(depth.size, depth.right, columns.size, columns.right)
        out = _matrix(rows.size, rows.out, columns.size, columns.out)
        return (left, right, out) if left and right and out and not out.transposed and depth.size else None


def _matrix(rows: int, down: int, columns: int, across: int) -> Matrix | None:
    for transposed, length, step, count, jump in (
        (False, rows, down, columns, across),
        (True, columns, across, rows, down),
    ):
        leading = jump if count > 1 else min(length, _INT_MAX)
        if (length == 1 or step == 1) and (count == 1 or length <= leading <= _INT_MAX):
            return Matrix(transposed, leading)
    return None


class Layout(NamedTuple):
    """A choice of the arrays that go through a working copy, and the loops that remain once axes are merged."""

    dtype: np.dtype[Any]  # in which the products are summed
    copies: tuple[Spec | None, ...]  # of a, b and the result; an axis of size 1 stands for a sum or a broadcast
    summed: tuple[Axes, Axes]  # the axes of a and of b that their copies add up, as the other operand has size 1
    of_a: list[Axis]
    of_b: list[Axis]
    paired: list[Axis]

    def nests(self) -> Iterator[Nest]:
        for (rows, more_rows), (columns, more_columns), (depth, sums) in itertools.product(
            _picks(self.of_a), _picks(self.of_b), _picks(self.paired)
        ):
            batch = more_rows + more_columns
            if columns.out == 1 or (columns is UNIT and rows.out != 1):
                batch, sums = (tuple(axis.mirrored() for axis in axes) for axes in (batch, sums))
                yield Nest(batch, sums, columns.mirrored(), rows.mirrored(), depth.mirrored(), True)
            else:
                yield Nest(batch, sums, rows, columns, depth, False)


def _picks(axes: list[Axis]) -> Iterator[tuple[Axis, tuple[Axis, ...]]]:
    """Each axis that is worth a place in the matrix product, or none, with the others."""
    if axes:
        longest = max(range(len(axes)), key=lambda index: axes[index].size)
        tightest = (_tightest(axes, array) for array in (_A, _B, _OUT))
        for index in sorted({longest, *tightest}):
            yield axes[index], (*axes[:index], *axes[index + 1 :])
    if all(axis.size for axis in axes):  # a loop over an empty sum would never write the zeros
        yield UNIT, tuple(axes)


def _tightest(axes: list[Axis], array: int) -> int:
    return min(range(len(axes)), key=lambda index: abs(axes[index][1 + array]) or math.inf)


class _Index(NamedTuple):
    """One index of the sum: its size, and which axis it is in each array that has it."""

    size: int
    axes: dict[int, int]


class Reduction:
    """The indices of a contraction whose result is not empty."""

    def __init__(self, paired: Contraction, arrays: Sequence[Spec]) -> None:
        a, b, out = self._arrays = arrays
        self.dtype = np.dtype(np.float32 if out.dtype == np.float16 else out.dtype.char)
        pairs = list(zip(*paired, strict=True))
        self.summed = (
            tuple(i for i, j in pairs if a.shape[i] != 1 == b.shape[j]),
            tuple(j for i, j in pairs if b.shape[j] != 1 == a.shape[i]),
        )
        free = [(side, axis) for side in (_A, _B) for axis in range(arrays[side].ndim) if axis not in paired[side]]
        # A broadcast axis of an operand is computed once, and broadcast again when the result is copied out.
        kept = [
            _Index(out.shape[place], {side: axis, _OUT: place})
            for place, (side, axis) in enumerate(free)
            if out.shape[place] > 1 and (arrays[side].strides[axis] or not arrays[side].size)
        ]
        self._groups = (
            [index for index in kept if _A in index.axes],
            [index for index in kept if _B in index.axes],
            [_Index(a.shape[i], {_A: i, _B: j}) for i, j in pairs if a.shape[i] == b.shape[j] != 1],
        )
        reshaped = (*self.summed, math.prod(index.size for index in kept) < out.size)
        self.must_copy = tuple(
            bool(changes) or not self._is_usable(spec) for spec, changes in zip(arrays, reshaped, strict=True)
        )

    def _is_usable(self, spec: Spec) -> bool:
        aligned = all(stride % self.dtype.itemsize == 0 for stride in spec.strides)
        return aligned and spec.dtype == self.dtype and spec.device == self._arrays[_OUT].device

    def layout(self, copied: Sequence[bool]) -> Layout:
        groups = [self._ordered(group, copied) for group in self._groups]
        copies = tuple(self._copy(array, groups) if copied[array] else None for array in (_A, _B, _OUT))
        strides = [(copy or spec).strides for copy, spec in zip(copies, self._arrays, strict=True)]
        of_a, of_b, paired = (merged([self._axis(index, strides) for index in group]) for group in groups)
        return Layout(self.dtype, copies, self.summed, of_a, of_b, paired)

    def _ordered(self, group: list[_Index], copied: Sequence[bool]) -> list[_Index]:
        """Outermost first, as the indices lie in an array that stays in place, or else in the larger one."""
        if len(group) < 2:
            return group
        guide = min(group[0].axes, key=lambda array: (copied[array], -self._arrays[array].size))
        return sorted(group, key=lambda index: -abs(self._arrays[guide].strides[index.axes[guide]]))

    def _copy(self, array: int, groups: list[list[_Index]]) -> Spec:
        """A dense array in which each group is one run, with the one that is quickest to copy innermost."""
        spec = self._arrays[array]
        runs = [[index.axes[array] for index in group] for group in groups if group and array in group[0].axes]
        runs.sort(key=lambda run: -_slowness([Axis(spec.shape[axis], spec.strides[axis], 0, 0) for axis in run]))
        order = [axis for run in runs for axis in run]
        shape = tuple(size if axis in order else 1 for axis, size in enumerate(spec.shape))
        # A broadcast is expanded only if that takes no more memory than another array of the call does.
        if math.prod(shape) > max(_stored(other.shape, other.strides) for other in self._arrays):
            shape = tuple(size if stride else 1 for size, stride in zip(shape, spec.strides, strict=True))
        strides, stride = [0] * spec.ndim, self.dtype.itemsize
        for axis in reversed(order):
            if shape[axis] != 1:
                strides[axis], stride = stride, stride * shape[axis]
        return Spec(shape, self.dtype, self._arrays[_OUT].device, strides)

    def _axis(self, index: _Index, strides: list[Shape]) -> Axis:
        steps = (strides[array][index.axes[array]] if array in index.axes else 0 for array in (_A, _B, _OUT))
        return Axis(index.size, *(step // self.dtype.itemsize for step in steps))


def _slowness(run: list[Axis]) -> float:
    """A copy's innermost loop should above all be long, and then take short steps."""
    innermost = merged(run)[-1]
    return 8 / max(innermost.size, 1) + math.log2(abs(innermost.left) or 1) / 8


def _stored(shape: Shape, strides: Shape) -> int:
    return math.prod(size for size, stride in zip(shape, strides, strict=True) if stride)


def merged(axes: list[Axis]) -> list[Axis]:
    """Join each axis to the one before it wherever every array runs through both at one pace."""
    if any(axis.size == 0 for axis in axes):
        return [Axis(0, 0, 0, 0)]
    runs: list[Axis] = []
    for axis in axes:
        if runs and runs[-1][1:] == tuple(step * axis.size for step in axis[1:]):
            axis = axis._replace(size=axis.size * runs.pop().size)
        runs.append(axis)
    return runs
