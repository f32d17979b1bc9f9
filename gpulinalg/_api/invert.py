"""Inverses and condition numbers."""

from typing import NamedTuple

from gpulinalg._api.binding import linalg_operation, runs
from gpulinalg._operation import Array
from gpulinalg._rules import linalg as rules
from gpulinalg._run import run


class InverseInfo(NamedTuple):
    """The result of `inv_ex`."""

    inverse: Array
    info: Array


_INV = linalg_operation(rules.inv, "A", "")
_INV_EX = linalg_operation(rules.inv_ex, "A", "check_errors", InverseInfo)
_RCOND = linalg_operation(rules.rcond, "A", "")


@runs(_INV)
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


@runs(_INV_EX)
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


@runs(_RCOND)
def rcond(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The reciprocal of each matrix's condition number in the 1-norm.

    It is exact up to n = 32 and on a GPU, and else estimated from the factors, as LAPACK's ``gecon`` does.
    A solution has lost all its digits when this is near the dtype's epsilon.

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
    rcond : real array, (...)
        0 for a singular matrix.
    """
    return run(_RCOND, (A,), (strategy,), out)
