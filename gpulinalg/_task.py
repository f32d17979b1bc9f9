"""Reduces a `Problem` and the layouts of its arrays to the few primitives that a back end has.

A back end sees ``op(A) X = B``, with ``op`` a transpose, a conjugate, both or neither. Broadcasts are zero
strides, and the batch axes along which ``A`` stays the same are more columns of ``B``.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._problem import Problem, Product, Slot, Source
from gpulinalg._spec import Spec


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # in bytes, indexed by `Slot`; 0 for an array that is absent or does not move


Loop = tuple[Axis, ...]  # nested, outermost first; never empty


@dataclass(frozen=True)
class Task:
    """One call, as a back end sees it.

    Element ``(i, j)`` of a member's matrix lies ``i * rows[slot] + j * cols[slot]`` bytes into the member. Pivots
    and row indices use `rows` alone. For a solution, `columns` takes the place of `cols` in ``B`` and ``X``.

    ``info`` is the first zero pivot of a matrix that is factored. For given factors or a triangle it is the first
    zero on the diagonal if there is something to solve, and `BAD_PIVOTS` where a pivot is out of range.
    """

    source: Source
    product: Product
    dtype: np.dtype[Any]
    device: str
    slots: tuple[Slot, ...]  # of the arrays that the kernel is called with; INFO is absent if nobody reads it
    m: int
    n: int
    rows: tuple[int, ...]
    cols: tuple[int, ...]
    members: Loop  # the distinct matrices
    columns: Loop  # the right-hand sides of each
    repeats: Loop  # the copies of each member's `info`, where A is a broadcast view
    checked: bool = False  # the kernel returns whether any `info` is not 0
    pivot: bool = True
    upper: bool = False
    unitriangular: bool = False
    transpose: bool = False  # never for a triangle, whose strides are exchanged instead
    conjugate: bool = False
    p_indices: bool = False

    @property
    def batch(self) -> int:
        return count(self.members)

    @property
    def nrhs(self) -> int:
        """The columns to solve for with each matrix."""
        if self.product is Product.SOLUTION:
            return count(self.columns)
        return self.n if self.product is Product.INVERSE else 0

    @property
    def reports_zeros(self) -> bool:
        """Whether a zero on the diagonal is a failure."""
        if self.product is Product.UNPACKED:
            return self.source is Source.MATRIX and not self.pivot
        return self.product in (Product.FACTORS, Product.SOLUTION, Product.INVERSE) and not self.unitriangular


def count(loop: Loop) -> int:
    return math.prod(axis.extent for axis in loop)


def make_task(problem: Problem, arrays: Sequence[Spec]) -> Task:
    specs = dict(zip(problem.slots, arrays, strict=True))
    solving = problem.product is Product.SOLUTION
    m, n = specs[Slot.MATRIX].shape[-2:]
    batch_rank = specs[Slot.RESULT].ndim - _core_rank(problem, Slot.RESULT)
    rows, cols = [0] * len(Slot), [0] * len(Slot)
    strides = [[0] * len(Slot) for _ in range(batch_rank)]
    for slot, spec in specs.items():
        split = spec.ndim - _core_rank(problem, slot)
        rows[slot], cols[slot] = (*spec.strides[split:], 0, 0)[:2]
        for axis in range(split):
            if spec.shape[axis] != 1:
                strides[batch_rank - split + axis][slot] = spec.strides[axis]
    axes = [Axis(extent, tuple(step)) for extent, step in zip(specs[Slot.RESULT].shape, strides, strict=False)]

    members = axes
    columns: list[Axis] = []
    repeats: list[Axis] = []
    transpose, upper = problem.adjoint == problem.left, problem.upper
    if solving:
        members, columns, repeats = _split_shared_axes(specs, axes)
        if not problem.vector:
            if not problem.left:
                _exchange(rows, cols, Slot.SIDES, Slot.RESULT)
            nrhs = specs[Slot.SIDES].shape[-1 if problem.left else -2]
            columns.append(_restricted(Axis(nrhs, tuple(cols)), Slot.SIDES, Slot.RESULT))
    if problem.source is Source.TRIANGLE and transpose:
        _exchange(rows, cols, Slot.MATRIX)
        transpose, upper = False, not upper
    return Task(
        source=problem.source,
        product=problem.product,
        dtype=problem.dtype,
        device=problem.device,
        slots=problem.slots,
        m=m,
        n=n,
        rows=tuple(rows),
        cols=tuple(cols),
        members=_merged(members),
        columns=_merged(columns),
        repeats=_merged(repeats),
        checked=problem.checked,
        pivot=problem.pivot,
        upper=upper,
        unitriangular=problem.unitriangular,
        transpose=transpose,
        conjugate=problem.adjoint and problem.dtype.kind == "c",
        p_indices=problem.p_indices,
    )


def _core_rank(problem: Problem, slot: Slot) -> int:
    """The axes that belong to one member."""
    if slot is Slot.MATRIX:
        return 2
    if slot is Slot.PIVOTS or (slot is Slot.RESULT and problem.p_indices):
        return 1
    if slot is Slot.INFO or problem.product in (Product.DET, Product.SLOGDET, Product.RCOND):
        return 0
    return 1 if problem.vector else 2


def _split_shared_axes(specs: dict[Slot, Spec], axes: list[Axis]) -> tuple[list[Axis], list[Axis], list[Axis]]:
    """Sort batch axes into those along which the matrix changes and those along which only B does."""
    batches = [specs[slot].shape[:-core] for slot, core in ((Slot.MATRIX, 2), (Slot.PIVOTS, 1)) if slot in specs]
    members, columns, repeats = [], [], []
    for from_end, axis in enumerate(axes, -len(axes)):
        no_matrix = any(len(batch) >= -from_end and batch[from_end] == 0 for batch in batches)
        if no_matrix or axis.strides[Slot.MATRIX] or axis.strides[Slot.PIVOTS]:
            members.append(axis)
        else:
            columns.append(_restricted(axis, Slot.SIDES, Slot.RESULT))
            if axis.strides[Slot.INFO]:
                repeats.append(_restricted(axis, Slot.INFO))
    return members, columns, repeats


def _exchange(rows: list[int], cols: list[int], *slots: Slot) -> None:
    for slot in slots:
        rows[slot], cols[slot] = cols[slot], rows[slot]


def _restricted(axis: Axis, *slots: Slot) -> Axis:
    return Axis(axis.extent, tuple(stride if slot in slots else 0 for slot, stride in enumerate(axis.strides)))


def _merged(axes: Iterable[Axis]) -> Loop:
    """Drop axes of one element, and join neighbours that every array crosses in equal steps."""
    loop: list[Axis] = []
    for axis in axes:
        if axis.extent == 1:
            continue
        if loop and loop[-1].strides == tuple(axis.extent * stride for stride in axis.strides):
            loop[-1] = Axis(loop[-1].extent * axis.extent, axis.strides)
        else:
            loop.append(axis)
    return tuple(loop) or (Axis(1, (0,) * len(Slot)),)
