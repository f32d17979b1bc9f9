"""Least squares and the pseudo-inverse."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.least_squares import rules


class LstsqResult(NamedTuple):
    """The result of `lstsq`."""

    solution: Array
    residuals: Array
    rank: Array


_LSTSQ = batched(
    "lstsq",
    "A(m,n), B(m,k?) -> solution(n,k?), residuals(k?), rank()",
    "rtol vector",
    rules.lstsq,
    LstsqResult,
    words="rtol",
)
_PINV = batched("pinv", "A(m,n) -> X(n,m)", "rtol", rules.pinv, words="rtol")


@_LSTSQ.defines
def lstsq(
    A: Array,
    B: Array,
    *,
    rtol: float | None = None,
    vector: bool = False,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> LstsqResult:
    """The shortest ``X`` among those that bring ``A @ X`` closest to ``B``, for any shape and rank.

    A member of clearly full rank costs a QR factorisation, and any other also the SVD of its ``R``. A member with NaN
    or infinity in `A` or `B` gives all NaN, and rank 0.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    B : array_like of shape (m,) or (..., m, k)
        The right-hand sides. Batch axes broadcast.
    rtol : float, optional
        Singular values up to `rtol` times a member's largest count as 0. The default is ``max(m, n) * eps``.
    vector : bool
        Read `B` as a batch of vectors, ``(..., m)``. A `B` with one axis is always a vector.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    solution : array of shape (..., n, k)
        For vectors, it and `residuals` lack the last axis.
    residuals : real array of shape (..., k)
        Each column's sum of squares of ``B - A @ X``. Unlike NumPy's, it is there for every shape and rank.
    rank : int32 array of shape (...)
        The number of singular values that count.
    """
    return run(_LSTSQ, (A, B), (rtol, vector, strategy), out)


@_PINV.defines
def pinv(A: Array, *, rtol: float | None = None, strategy: str = "auto", out: Array | None = None) -> Array:
    """The Moore-Penrose pseudo-inverse of each matrix. A member with NaN or infinity gives all NaN.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices, of any shape and rank.
    rtol : float, optional
        Singular values up to `rtol` times a member's largest count as 0. The default is ``max(m, n) * eps``.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array of shape (..., n, m)
        ``X @ B`` is the solution that `lstsq` gives.
    """
    return run(_PINV, (A,), (rtol, strategy), out)
