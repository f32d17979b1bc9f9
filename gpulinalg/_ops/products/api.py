"""Products of the members of two batches, and sums of products over paired axes."""

from collections.abc import Sequence

from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.route import run
from gpulinalg._core.signature import Signature
from gpulinalg._ops.products import rules
from gpulinalg._ops.products.plan import plan

_MATMUL = Operation(
    "matmul",
    ("A", "B"),
    ("adjoint_a", "adjoint_b"),
    rules.matmul,
    plan,
    rules.MatmulSignature.parse("A(m,k), B(k,n) -> C(m,n)"),
    elastic=True,
)
_MATVEC = Operation("matvec", ("A", "x"), (), rules.matvec, plan, Signature.parse("A(m,n), x(n) -> y(m)"), elastic=True)
_VECDOT = Operation("vecdot", ("a", "b"), (), rules.vecdot, plan, Signature.parse("a(n), b(n) -> c()"), elastic=True)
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


@_MATMUL.defines
def matmul(A: Array, B: Array, *, adjoint_a: bool = False, adjoint_b: bool = False, out: Array | None = None) -> Array:
    """Multiply matrices member by member, as ``A @ B`` does.

    Batch axes broadcast, and a shared matrix is never expanded. Integers are exact, and wrap as NumPy's do.

    Parameters
    ----------
    A : array_like of shape (..., m, k) or (k,)
        The left factors. With one axis it is a row, for which the result has no axis.
    B : array_like of shape (..., k, n) or (k,)
        The right factors. With one axis it is a column, likewise.
    adjoint_a : bool
        Use the conjugate transpose of `A`, which is read in place. A vector is conjugated.
    adjoint_b : bool
        The same for `B`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    C : array of shape (..., m, n)
        Has the dtype ``numpy.result_type(A, B)``.
    """
    return run(_MATMUL, (A, B), (adjoint_a, adjoint_b), out)


@_MATVEC.defines
def matvec(A: Array, x: Array, *, out: Array | None = None) -> Array:
    """Multiply each matrix by its vector.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    x : array_like of shape (..., n)
        The vectors. Their batch axes broadcast against those of `A`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    y : array of shape (..., m)
        Has the dtype ``numpy.result_type(A, x)``.
    """
    return run(_MATVEC, (A, x), (), out)


@_VECDOT.defines
def vecdot(a: Array, b: Array, *, out: Array | None = None) -> Array:
    """Take the dot product of each pair of vectors, conjugating the first.

    Parameters
    ----------
    a : array_like of shape (..., n)
        The vectors that are conjugated.
    b : array_like of shape (..., n)
        The other vectors. Batch axes broadcast.
    out : array, optional
        Where to write the result.

    Returns
    -------
    c : array of shape (...)
        Has the dtype ``numpy.result_type(a, b)``.
    """
    return run(_VECDOT, (a, b), (), out)


@_TENSORDOT.defines
def tensordot(a: Array, b: Array, axes: int | Sequence[int | Sequence[int]] = 2, *, out: Array | None = None) -> Array:
    """Multiply two arrays and sum over pairs of their axes.

    The operands are read in place wherever that is faster than rearranging them. Integers are exact, and wrap as
    NumPy's do.

    Parameters
    ----------
    a : array_like
        The first operand.
    b : array_like
        The second.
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
    a : array_like of shape (..., n)
        The first operand.
    b : array_like of shape (..., n)
        The second. If either has no axes, it multiplies the other.
    out : array, optional
        Where to write the result.

    Returns
    -------
    product : array
        Has the shape ``a.shape[:-1] + b.shape[:-1]``, and the dtype ``numpy.result_type(a, b)``.
    """
    return run(_INNER, (a, b), (), out)
