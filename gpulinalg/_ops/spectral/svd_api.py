"""The singular value decomposition."""

from typing import NamedTuple

from gpulinalg._core.batched import Call, batched
from gpulinalg._core.checks import Checked
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._core.task import Routine

GESVD, GESVD_VALUES = (Routine("spectral", name, extension="svd_kernels") for name in ("gesvd", "gesvd_values"))


class SVDResult(NamedTuple):
    """The result of `svd`."""

    U: Array
    S: Array
    Vh: Array


def _svd_rule(call: Call, *, full_matrices: bool) -> Checked:
    call.declare("S", dtype=call.real_dtype)
    if full_matrices:
        call.declare("U", ("m", "m"))
        call.declare("Vh", ("n", "n"))
    return call.done(GESVD, settings=(int(full_matrices),))


def _svdvals_rule(call: Call) -> Checked:
    call.declare("S", dtype=call.real_dtype)
    return call.done(GESVD_VALUES)


_SVD = batched("svd", "A(m,n) -> U(m,r), S(r), Vh(r,n)", "full_matrices", _svd_rule, SVDResult)
_SVDVALS = batched("svdvals", "A(m,n) -> S(r)", "", _svdvals_rule)


@_SVD.defines
def svd(
    A: Array, full_matrices: bool = True, *, strategy: str = "auto", out: tuple[Array, ...] | None = None
) -> SVDResult:
    """Factor each matrix as ``A = U[..., :k] * S[..., None, :] @ Vh[..., :k, :]``, where ``k = min(m, n)``.

    A member that holds NaN or infinity gives all NaN. The signs or phases of the vectors are unspecified.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    full_matrices : bool
        Make `U` and `Vh` square. For a thin matrix, ``False`` is much faster.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    U : array of shape (..., m, m) or (..., m, k)
        Has orthonormal columns.
    S : real array of shape (..., k)
        The singular values, descending.
    Vh : array of shape (..., n, n) or (..., k, n)
        Has orthonormal rows.
    """
    return run(_SVD, (A,), (full_matrices, strategy), out)


@_SVDVALS.defines
def svdvals(A: Array, *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The singular values of each matrix. A member that holds NaN or infinity gives all NaN.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    S : real array of shape (..., min(m, n))
        Descending.
    """
    return run(_SVDVALS, (A,), (strategy,), out)
