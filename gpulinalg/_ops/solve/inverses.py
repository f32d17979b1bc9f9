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
    "inv", "A(n,n) -> X(n,n)", "", rules.inv, advice="inv_ex gives NaN for it instead, and reports it in info"
)
_INV_EX = batched("inv_ex", "A(n,n) -> X(n,n), info()", "check_errors", rules.inv, InverseInfo)


@_INV.defines
def inv(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """Invert each matrix. To apply an inverse, `solve` is faster and more accurate.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    inverse : array, (..., n, n)

    Raises
    ------
    SingularMatrixError
        If a matrix is exactly singular, or a pivot rounds to zero.
    """
    return run(_INV, (A,), (strategy,), out)


@_INV_EX.defines
def inv_ex(
    A: Array, *, check_errors: bool = False, strategy: str = "auto", out: tuple[Array, ...] | None = None
) -> InverseInfo:
    """Like `inv`, but report singular members in `info` and invert the others.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    check_errors : bool
        Raise `SingularMatrixError` if any `info` is not 0. On a GPU this waits for the result.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    inverse : array, (..., n, n)
        All NaN for a singular member.
    info : int32 array, with the batch axes of `A`
        0, or the 1-based position of the first zero pivot, if a matrix is exactly singular or a pivot rounds to zero.
    """
    return run(_INV_EX, (A,), (check_errors, strategy), out)
