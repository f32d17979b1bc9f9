"""Inverses."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.solve import rules


class InverseInfo(NamedTuple):
    """The result of `inv_ex`."""

    inverse: Array
    info: Array


_INV = batched(
    "inv",
    "A(n,n) -> X(n,n)",
    "assume_a",
    rules.inv,
    words="assume_a",
    advice="inv_ex gives NaN for it instead, and reports it in info",
)
_INV_EX = batched(
    "inv_ex", "A(n,n) -> X(n,n), info()", "check_errors assume_a", rules.inv, InverseInfo, words="assume_a"
)


@_INV.defines
def inv(A: Array, *, assume_a: str = "general", strategy: str = "auto", out: Array | None = None) -> Array:
    """Invert each matrix. To apply an inverse, `solve` is faster and more accurate.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    assume_a : str
        ``"general"``, or ``"pos"`` if `A` is Hermitian positive definite: then only its lower triangle is read, and
        Cholesky takes the place of LU. SciPy's ``"gen"`` and ``"positive definite"`` work too.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    inverse : array of shape (..., n, n)
        Exactly Hermitian with ``"pos"``.

    Raises
    ------
    SingularMatrixError
        If a matrix is exactly singular, or a pivot rounds to zero.
    NotPositiveDefiniteError
        If `assume_a` is ``"pos"``, and a matrix is not.
    """
    return run(_INV, (A,), (assume_a, strategy), out)


@_INV_EX.defines
def inv_ex(
    A: Array,
    *,
    check_errors: bool = False,
    assume_a: str = "general",
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> InverseInfo:
    """Like `inv`, but report the members that fail in `info`, and invert the others.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    check_errors : bool
        Raise if any `info` is not 0. On a GPU this waits for the result.
    assume_a : str
        ``"general"``, or ``"pos"`` if `A` is Hermitian positive definite: then only its lower triangle is read, and
        Cholesky takes the place of LU. SciPy's ``"gen"`` and ``"positive definite"`` work too.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    inverse : array of shape (..., n, n)
        All NaN for a member that failed.
    info : int32 array with the batch axes of A
        0, or the 1-based position of the first zero pivot, if a matrix is exactly singular or a pivot rounds to zero.
        With ``"pos"``, the order of the first leading minor that is not positive.
    """
    return run(_INV_EX, (A,), (check_errors, assume_a, strategy), out)
