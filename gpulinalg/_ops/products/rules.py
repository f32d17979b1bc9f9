"""The rules of `tensordot` and `inner`."""

import operator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpulinalg._core.checks import Checked, common_device, promoted, require_numeric
from gpulinalg._core.errors import ShapeError
from gpulinalg._core.sizes import same
from gpulinalg._core.spec import Spec

Axes: TypeAlias = tuple[int, ...]

_MOST_AXES = 64


class Contraction(NamedTuple):
    """The axes of each operand that are paired off. All others go to the result, in order."""

    a: Axes
    b: Axes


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
    paired = Contraction(_positions("a", a, axes[0]), _positions("b", b, axes[1]))
    for i, j in zip(*paired, strict=True):
        if not (same(a.shape[i], b.shape[j]) or a.shape[i] == 1 or b.shape[j] == 1):
            raise ShapeError(
                f"axis {i} of a and axis {j} of b are summed over, so their sizes must be equal, or one of them 1; "
                f"a has shape {a.shape} and b {b.shape}"
            )
    return _contract(a, b, paired)


def inner(a: Spec, b: Spec) -> Checked:
    if not (a.ndim and b.ndim):
        return _contract(a, b, Contraction((), ()))
    if not same(a.shape[-1], b.shape[-1]):
        raise ShapeError(f"a has shape {a.shape}, so b must have shape (..., {a.shape[-1]}) or (); got {b.shape}")
    return _contract(a, b, Contraction((a.ndim - 1,), (b.ndim - 1,)))


def _positions(name: str, operand: Spec, axes: Axes) -> Axes:
    for axis in axes:
        if not -operand.ndim <= axis < operand.ndim:
            raise ShapeError(f"axes names axis {axis} of {name}, which has only {operand.ndim}: shape {operand.shape}")
    positions = tuple(axis % operand.ndim for axis in axes)
    if len(set(positions)) < len(positions):
        raise ValueError(f"axes must name each axis of {name} at most once; got {axes} for shape {operand.shape}")
    return positions


def _contract(a: Spec, b: Spec, paired: Contraction) -> Checked:
    require_numeric("a", a.dtype)
    require_numeric("b", b.dtype)
    shape = [
        size for spec, axes in zip((a, b), paired, strict=True) for i, size in enumerate(spec.shape) if i not in axes
    ]
    if len(shape) > _MOST_AXES:
        raise ShapeError(f"the result would have {len(shape)} axes, and NumPy allows {_MOST_AXES}")
    result = Spec(shape, promoted(a.dtype, b.dtype), common_device({"a": a, "b": b}))
    # The planner converts the operands itself, so that one copy also gives them the layout that it wants.
    return Checked((result,), (None, None), paired)
