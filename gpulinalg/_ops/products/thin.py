"""Finds the contractions on the CPU that are one small matrix times many vectors, where our tiles beat BLAS.

BLAS would pack the large operand to use it only a few times, and needs a copy of a strided one before that.
"""

import math
from typing import NamedTuple

from gpulinalg import _task
from gpulinalg._cpu import isa, threads
from gpulinalg._ops.products.nest import UNIT, Axis, Layout
from gpulinalg._problem import Product, Slot, Source
from gpulinalg._task import Task

_MOST_ROWS, _MOST_ROWS_ON_NARROW_VECTORS = 256, 32  # of the matrix; beyond, BLAS's packing pays
_MOST_TERMS = 1 << 16  # Ctrl-C is answered between groups of vectors
_MOST_ACCURATE_TERMS = 1 << 13  # beyond, BLAS's longer blocks of terms round less
_LEAST_PACKED = 1_000_000  # multiplications; below, OpenBLAS may have real kernels that pack nothing
_LEAST_REAL_TERMS = 28
_VECTORS_PER_THREAD = 48


class Thin(NamedTuple):
    layout: Layout
    task: Task


def find(layout: Layout) -> Thin | None:
    if layout.dtype.kind not in "fc" or len(layout.paired) != 1:
        return None
    many, few, depth = layout.of_a, layout.of_b or [UNIT], layout.paired[0]
    swapped = _size(few) > _size(many)
    if swapped:
        many, few = ([axis.mirrored() for axis in axes] for axes in (few, many or [UNIT]))
        depth = depth.mirrored()
    if len(few) > 1 or not many or not _fits(many, few[0], depth) or not _wins(layout, many, few[0], depth):
        return None
    return Thin(layout, _make_task(layout, many, few[0], depth, swapped))


def _fits(many: list[Axis], few: Axis, depth: Axis) -> bool:
    # An operand times its own transpose should be exactly symmetric.
    maybe_itself = depth.left == depth.right and [(axis.size, axis.left) for axis in many] == [(few.size, few.right)]
    most_rows = _MOST_ROWS if isa.vector_bytes() > 16 else _MOST_ROWS_ON_NARROW_VECTORS
    return few.size <= most_rows and 1 < depth.size <= _MOST_TERMS and not maybe_itself


def _wins(layout: Layout, many: list[Axis], few: Axis, depth: Axis) -> bool:
    large = _size(many) * few.size * depth.size >= _LEAST_PACKED
    strided = all(axis.left != 1 for axis in (*many, depth))
    if _size(many) < (_VECTORS_PER_THREAD * threads.limit() if large else 8):
        return False
    if depth.size > _MOST_ACCURATE_TERMS and not strided:
        return False
    if few.size == 1:  # gemv packs nothing either
        return strided and layout.dtype in ("float32", "complex64")
    packed = max(axis.size for axis in many) * few.size * depth.size >= _LEAST_PACKED  # BLAS takes one axis at a time
    return strided or layout.dtype.kind == "c" or (packed and few.size > 2 and depth.size >= _LEAST_REAL_TERMS)


def _size(axes: list[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def _make_task(layout: Layout, many: list[Axis], few: Axis, depth: Axis, swapped: bool) -> Task:
    def strides(sides: int, matrix: int, result: int) -> tuple[int, ...]:
        steps = {Slot.SIDES: sides, Slot.MATRIX: matrix, Slot.RESULT: result}
        return tuple(steps.get(slot, 0) * layout.dtype.itemsize for slot in Slot)

    once = (_task.Axis(1, strides(0, 0, 0)),)
    return Task(
        source=Source.MATRIX,
        product=Product.MULTIPLE,
        dtype=layout.dtype,
        device="cpu",
        slots=(Slot.MATRIX, Slot.SIDES, Slot.RESULT) if swapped else (Slot.SIDES, Slot.MATRIX, Slot.RESULT),
        m=few.size,
        n=depth.size,
        rows=strides(depth.left, few.right, few.out),
        cols=strides(0, depth.right, 0),
        members=tuple(_task.Axis(axis.size, strides(axis.left, 0, axis.out)) for axis in many),
        columns=once,
        repeats=once,
    )
