"""Cholesky factorisation, and solves and inverses from its factor."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.cholesky import rules


class FactorInfo(NamedTuple):
    """The result of `cholesky_ex`."""

    L: Array
    info: Array


_CHOLESKY = batched(
    "cholesky",
    "A(n,n) -> L(n,n)",
    "upper",
    rules.cholesky,
    advice="cholesky_ex gives NaN for it instead, and reports it in info",
)
_CHOLESKY_EX = batched("cholesky_ex", "A(n,n) -> L(n,n), info()", "upper check_errors", rules.cholesky, FactorInfo)
_CHOLESKY_SOLVE = batched(
    "cholesky_solve", "L(n,n), B(n,k?) -> X(n,k?)", "upper vector check_errors", rules.cholesky_solve
)
_CHOLESKY_INVERSE = batched("cholesky_inverse", "L(n,n) -> X(n,n)", "upper check_errors", rules.cholesky_inverse)


@_CHOLESKY.defines
def cholesky(A: Array, *, upper: bool = False, strategy: str = "auto", out: Array | None = None) -> Array:
    """Factor each Hermitian positive definite matrix as ``A = L @ L.conj().mT``.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices. One triangle is read, without the imaginary part of its diagonal.
    upper : bool
        Read the upper triangle in place of the lower, and return ``U`` with ``A = U.conj().mT @ U``.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result. Passing `A` factors it in place.

    Returns
    -------
    L : array of shape (..., n, n)
        Has a real, positive diagonal. Its other triangle is exactly 0.

    Raises
    ------
    NotPositiveDefiniteError
        If a leading minor is not positive, or is NaN.
    """
    return run(_CHOLESKY, (A,), (upper, strategy), out)


@_CHOLESKY_EX.defines
def cholesky_ex(
    A: Array,
    *,
    upper: bool = False,
    check_errors: bool = False,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> FactorInfo:
    """Like `cholesky`, but report the members that are not positive definite in `info`, and factor the others.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices. One triangle is read, without the imaginary part of its diagonal.
    upper : bool
        Read the upper triangle in place of the lower, and return ``U`` with ``A = U.conj().mT @ U``.
    check_errors : bool
        Raise `NotPositiveDefiniteError` if any `info` is not 0. On a GPU this waits for the result.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results. Passing `A` as the first factors it in place.

    Returns
    -------
    L : array of shape (..., n, n)
        All NaN for a member that failed.
    info : int32 array with the batch axes of A
        0, or the order of the first leading minor that is not positive.
    """
    return run(_CHOLESKY_EX, (A,), (upper, check_errors, strategy), out)


@_CHOLESKY_SOLVE.defines
def cholesky_solve(
    L: Array,
    B: Array,
    *,
    upper: bool = False,
    vector: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` from the Cholesky factor of ``A``. The factor comes first, unlike in PyTorch.

    Parameters
    ----------
    L : array_like of shape (..., n, n)
        Factors from `cholesky`. The other triangle may hold anything.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    upper : bool
        Whether the factor is the upper one.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array
        Shaped like `B` after broadcasting.

    Raises
    ------
    SingularMatrixError
        If the diagonal has a zero.
    """
    return run(_CHOLESKY_SOLVE, (L, B), (upper, vector, check_errors, strategy), out)


@_CHOLESKY_INVERSE.defines
def cholesky_inverse(
    L: Array, *, upper: bool = False, check_errors: bool = True, strategy: str = "auto", out: Array | None = None
) -> Array:
    """The inverse of ``A``, from its Cholesky factor.

    Parameters
    ----------
    L : array_like of shape (..., n, n)
        Factors from `cholesky`. The other triangle may hold anything.
    upper : bool
        Whether the factor is the upper one.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    inverse : array of shape (..., n, n)
        With both triangles.

    Raises
    ------
    SingularMatrixError
        If the diagonal has a zero.
    """
    return run(_CHOLESKY_INVERSE, (L,), (upper, check_errors, strategy), out)
