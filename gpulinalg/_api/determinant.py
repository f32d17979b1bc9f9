"""Determinants."""

from typing import NamedTuple

from gpulinalg._api.binding import linalg_operation, runs
from gpulinalg._operation import Array
from gpulinalg._rules import linalg as rules
from gpulinalg._run import run


class SignLogDet(NamedTuple):
    """The result of `slogdet` and `lu_slogdet`."""

    sign: Array
    logabsdet: Array


_DET = linalg_operation(rules.det, "A", "")
_SLOGDET = linalg_operation(rules.slogdet, "A", "", SignLogDet)
_LU_SLOGDET = linalg_operation(rules.lu_slogdet, "LU pivots", "check_errors", SignLogDet)


@runs(_DET)
def det(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The determinant of each matrix.

    The diagonal of ``U`` is multiplied with the exponent kept apart, so the result overflows only if the true
    value or an element of ``U`` does. Use `slogdet` then.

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
    det : array, (...)
    """
    return run(_DET, (A,), (strategy,), out)


@runs(_SLOGDET)
def slogdet(A: Array, *, strategy: str = "auto", out: tuple[Array, ...] | None = None) -> SignLogDet:
    """The sign of each determinant, and the logarithm of its modulus.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    sign : array, (...)
        Of modulus 1, or 0 for a singular matrix.
    logabsdet : real array, (...)
        ``-inf`` for a singular matrix.
    """
    return run(_SLOGDET, (A,), (strategy,), out)


@runs(_LU_SLOGDET)
def lu_slogdet(
    LU: Array, pivots: Array, *, check_errors: bool = True, strategy: str = "auto", out: tuple[Array, ...] | None = None
) -> SignLogDet:
    """Like `slogdet`, from factors that are already computed.

    Parameters
    ----------
    LU, pivots : array_like, (..., n, n) and (..., n)
        Factors from `lu_factor` or ``torch.linalg.lu_factor``. Add 1 to the pivots of SciPy and CuPy.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    sign : array, (...)
        Of modulus 1, or 0 for a singular matrix.
    logabsdet : real array, (...)
        ``-inf`` for a singular matrix.

    Raises
    ------
    ValueError
        If a pivot is out of range.
    """
    return run(_LU_SLOGDET, (LU, pivots), (check_errors, strategy), out)
