"""Determinants and condition numbers."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.lu import rules


class SignLogDet(NamedTuple):
    """The result of `slogdet` and `lu_slogdet`."""

    sign: Array
    logabsdet: Array


_DET = batched("det", "A(n,n) -> det()", "", rules.det)
_SLOGDET = batched("slogdet", "A(n,n) -> sign(), logabsdet()", "", rules.slogdet, SignLogDet)
_LU_SLOGDET = batched(
    "lu_slogdet",
    "LU(n,n), pivots(n) -> sign(), logabsdet()",
    "check_errors",
    rules.lu_slogdet,
    SignLogDet,
    integers="pivots",
)
_RCOND = batched("rcond", "A(n,n) -> rcond()", "", rules.rcond)


@_DET.defines
def det(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The determinant of each matrix.

    The diagonal of ``U`` is multiplied with the exponent kept apart, so the result overflows only if the true
    value or an element of ``U`` does. Use `slogdet` then.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    det : array of shape (...)
        0 for a singular matrix.
    """
    return run(_DET, (A,), (strategy,), out)


@_SLOGDET.defines
def slogdet(A: Array, *, strategy: str = "auto", out: tuple[Array, ...] | None = None) -> SignLogDet:
    """The sign of each determinant, and the logarithm of its modulus.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    sign : array of shape (...)
        Of modulus 1, or 0 for a singular matrix.
    logabsdet : real array of shape (...)
        ``-inf`` for a singular matrix.
    """
    return run(_SLOGDET, (A,), (strategy,), out)


@_LU_SLOGDET.defines
def lu_slogdet(
    LU: Array, pivots: Array, *, check_errors: bool = True, strategy: str = "auto", out: tuple[Array, ...] | None = None
) -> SignLogDet:
    """Like `slogdet`, from factors that are already computed.

    Parameters
    ----------
    LU : array_like of shape (..., n, n)
        Factors from `lu_factor` or ``torch.linalg.lu_factor``.
    pivots : integer array_like of shape (..., n)
        Their row swaps, counting from 1. Add 1 to those of SciPy and CuPy.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    sign : array of shape (...)
        Of modulus 1, or 0 for a singular matrix.
    logabsdet : real array of shape (...)
        ``-inf`` for a singular matrix.

    Raises
    ------
    ValueError
        If a pivot is out of range.
    """
    return run(_LU_SLOGDET, (LU, pivots), (check_errors, strategy), out)


@_RCOND.defines
def rcond(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The reciprocal of each matrix's condition number in the 1-norm.

    It is exact up to n = 32 and on a GPU, and else estimated from the factors, as LAPACK's ``gecon`` does.
    A solution has lost all its digits when this is near the dtype's epsilon.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    rcond : real array of shape (...)
        0 for a singular matrix.
    """
    return run(_RCOND, (A,), (strategy,), out)
