"""The rules of the products."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpulinalg._core.checks import Checked, common_device, promoted, require_flags, require_numeric
from gpulinalg._core.errors import ShapeError
from gpulinalg._core.signature import Labels, Signature
from gpulinalg._core.sizes import Shape, broadcast, same
from gpulinalg._core.spec import Spec

Axes: TypeAlias = tuple[int, ...]

_MOST_AXES = 64


class Pairing(NamedTuple):
    """Which axes are summed over, as the planner reads it from each call."""

    ranks: tuple[int, int] | None  # of the operands' members; None for a contraction, which has no batch
    options: tuple[Any, ...]  # the function's


class MatmulSignature(Signature):
    """An operand with one axis is a vector, and the result has no axis for it."""

    def lacking_axes(self, ndims: Mapping[str, int], options: Mapping[str, Any]) -> dict[str, int]:
        axes = {"A": -1 if options.get("adjoint_a") else -2, "B": -2 if options.get("adjoint_b") else -1}
        return {name: axis for name, axis in axes.items() if ndims[name] == 1}

    def resolved(self, ndims: Mapping[str, int], options: Mapping[str, Any]) -> dict[str, Labels]:
        lacking = {label for name, label in zip(self.operands, "mn", strict=True) if ndims[name] == 1}
        return {
            name: tuple(label for label in labels if label not in lacking)
            for name, labels in (self.operands | self.results).items()
        }


def matmul(A: Spec, B: Spec, *, adjoint_a: bool, adjoint_b: bool) -> Checked:
    require_flags(adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    operands = {"A": A, "B": B}
    for name, spec in operands.items():
        _require_axes(name, spec, 1, "a matrix or a vector, with shape (..., m, n) or (n,)")
    *rows, depth = A.shape[-2:][:: -1 if adjoint_a else 1]
    terms, *columns = B.shape[-2:][:: -1 if adjoint_b else 1]
    if not same(depth, terms):
        given = f"A has shape {A.shape}" + " and adjoint_a=True" * bool(adjoint_a)
        matrices = f"(..., n, {depth}), with adjoint_b=True" if adjoint_b else f"(..., {depth}, n)"
        hint = " If B holds one vector per matrix, use matvec." * (A.ndim > 1 and same(depth, B.shape[-1]))
        raise ShapeError(f"{given}, so B must have shape ({depth},) or {matrices}; got {B.shape}.{hint}")
    shape = (*_batch(operands, (2, 2)), *rows, *columns)
    return _product(operands, shape, Pairing((2, 2), (adjoint_a, adjoint_b)))


def matvec(A: Spec, x: Spec) -> Checked:
    _require_axes("A", A, 2, "a matrix, with shape (..., m, n)")
    return _product({"A": A, "x": x}, (*_vector_batch({"A": A, "x": x}, 2), A.shape[-2]), Pairing((2, 1), ()))


def vecdot(a: Spec, b: Spec) -> Checked:
    _require_axes("a", a, 1, "a vector, with shape (..., n)")
    return _product({"a": a, "b": b}, _vector_batch({"a": a, "b": b}, 1), Pairing((1, 1), ()))


def _require_axes(name: str, operand: Spec, least: int, wanted: str) -> None:
    require_numeric(name, operand.dtype)
    if operand.ndim < least:
        raise ShapeError(f"{name} must be {wanted}; got {operand.shape}")


def _vector_batch(operands: dict[str, Spec], rank: int) -> Shape:
    """The first operand's members have this rank, and the second's are vectors."""
    (first, a), (second, b) = operands.items()
    require_numeric(second, b.dtype)
    if not (b.ndim and same(a.shape[-1], b.shape[-1])):
        raise ShapeError(
            f"{first} has shape {a.shape}, so {second} must have shape (..., {a.shape[-1]}); got {b.shape}"
        )
    return _batch(operands, (rank, 1))


def _batch(operands: dict[str, Spec], ranks: tuple[int, int]) -> Shape:
    (first, a), (second, b) = operands.items()
    of_a, of_b = a.shape[: -ranks[0]], b.shape[: -ranks[1]]
    batch = broadcast(of_a, of_b)
    if batch is None:
        raise ShapeError(
            f"{first} has shape {a.shape}, so the batch axes of {second} must broadcast against {of_a}; got {b.shape}"
        )
    return batch


def as_axes(axes: Any) -> int | tuple[Axes, Axes]:
    """A count or two tuples of ints, so that equal arguments share a plan and ``2.0`` does not pass for ``2``."""
    try:
        if not np.iterable(axes):
            return operator.index(axes)
        of_a, of_b = axes
        return _as_tuple(of_a), _as_tuple(of_b)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"tensordot: axes must be a count, a pair of axes or a pair of lists of axes, all integers; got {axes!r}"
        ) from None


def _as_tuple(axes: Any) -> Axes:
    return tuple(map(operator.index, axes)) if np.iterable(axes) else (operator.index(axes),)


def tensordot(a: Spec, b: Spec, *, axes: int | tuple[Axes, Axes]) -> Checked:
    if isinstance(axes, int):
        if axes < 0:
            raise ValueError(f"axes counts the axes to sum over, so it cannot be negative; got {axes}")
        if axes > min(a.ndim, b.ndim):
            raise ShapeError(f"axes={axes} needs {axes} axes in each operand; a has shape {a.shape} and b {b.shape}")
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if len(axes[0]) != len(axes[1]):
        raise ShapeError(f"axes must name as many axes of a as of b; got {axes[0]} and {axes[1]}")
    paired = _positions("a", a, axes[0]), _positions("b", b, axes[1])
    for i, j in zip(*paired, strict=True):
        if not (same(a.shape[i], b.shape[j]) or a.shape[i] == 1 or b.shape[j] == 1):
            raise ShapeError(
                f"axis {i} of a and axis {j} of b are summed over, so their sizes must be equal, or one of them 1; "
                f"a has shape {a.shape} and b {b.shape}"
            )
    return _contract(a, b, paired)


def inner(a: Spec, b: Spec) -> Checked:
    if not (a.ndim and b.ndim):
        return _contract(a, b, ((), ()))
    if not same(a.shape[-1], b.shape[-1]):
        raise ShapeError(f"a has shape {a.shape}, so b must have shape (..., {a.shape[-1]}) or (); got {b.shape}")
    return _contract(a, b, ((a.ndim - 1,), (b.ndim - 1,)))


def _positions(name: str, operand: Spec, axes: Axes) -> Axes:
    for axis in axes:
        if not -operand.ndim <= axis < operand.ndim:
            raise ShapeError(f"axes names axis {axis} of {name}, which has only {operand.ndim}: shape {operand.shape}")
    positions = tuple(axis % operand.ndim for axis in axes)
    if len(set(positions)) < len(positions):
        raise ValueError(f"axes must name each axis of {name} at most once; got {axes} for shape {operand.shape}")
    return positions


def _contract(a: Spec, b: Spec, paired: tuple[Axes, Axes]) -> Checked:
    require_numeric("a", a.dtype)
    require_numeric("b", b.dtype)
    shape = [
        size for spec, axes in zip((a, b), paired, strict=True) for i, size in enumerate(spec.shape) if i not in axes
    ]
    if len(shape) > _MOST_AXES:
        raise ShapeError(f"the result would have {len(shape)} axes, and NumPy allows {_MOST_AXES}")
    return _product({"a": a, "b": b}, tuple(shape), Pairing(None, (paired,)))


def _product(operands: dict[str, Spec], shape: Shape, pairing: Pairing) -> Checked:
    result = Spec(shape, promoted(*(spec.dtype for spec in operands.values())), common_device(operands))
    # The planner converts the operands itself, so that one copy also gives them the layout that it wants.
    return Checked((result,), (None, None), pairing)
