"""Sums of products over paired axes."""

from collections.abc import Sequence

from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.route import run
from gpulinalg._ops.products import rules
from gpulinalg._ops.products.plan import plan

_TENSORDOT = Operation(
    "tensordot",
    ("a", "b"),
    ("axes",),
    rules.tensordot,
    plan,
    elastic=True,
    normalise=lambda given: {**given, "axes": rules.as_axes(given["axes"])},
)
_INNER = Operation("inner", ("a", "b"), (), rules.inner, plan, elastic=True)


@_TENSORDOT.defines
def tensordot(a: Array, b: Array, axes: int | Sequence[int | Sequence[int]] = 2, *, out: Array | None = None) -> Array:
    """Multiply two arrays and sum over pairs of their axes.

    The operands are read in place wherever that is faster than rearranging them. Integers are exact, and wrap as
    NumPy's do.

    Parameters
    ----------
    a, b : array_like
        The operands.
    axes : int, pair of ints, or pair of sequences of ints
        A count pairs the last axes of `a` with as many first axes of `b`. Otherwise, the axes of `a` and the axes
        of `b` that they pair with; negative ones count from the end. Paired axes have equal sizes, or one has
        size 1 and the other operand is summed over its axis.
    out : array, optional
        Where to write the result.

    Returns
    -------
    product : array
        Has the unpaired axes of `a`, then those of `b`, and the dtype ``numpy.result_type(a, b)``.
    """
    return run(_TENSORDOT, (a, b), (axes if type(axes) is int else rules.as_axes(axes),), out)


@_INNER.defines
def inner(a: Array, b: Array, *, out: Array | None = None) -> Array:
    """Multiply two arrays and sum over the last axis of each, without conjugating.

    Parameters
    ----------
    a, b : array_like, (..., n)
        The operands. If either has no axes, it multiplies the other.
    out : array, optional
        Where to write the result.

    Returns
    -------
    product : array, a.shape[:-1] + b.shape[:-1]
        Has the dtype ``numpy.result_type(a, b)``.
    """
    return run(_INNER, (a, b), (), out)
