"""QR factorisation."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.qr import rules


class QRResult(NamedTuple):
    """The result of `qr`."""

    Q: Array
    R: Array


_QR = batched("qr", "A(m,n) -> Q(m,r), R(r,n)", "mode", rules.qr, QRResult, words="mode")
_R = batched("qr", "A(m,n) -> R(r,n)", "mode", rules.qr, words="mode")
_QR.variants = (("mode", "r", _R),)


@_QR.defines
def qr(
    A: Array, mode: str = "reduced", *, strategy: str = "auto", out: tuple[Array, ...] | Array | None = None
) -> QRResult | Array:
    """Factor each matrix as ``A = Q @ R``, by Householder reflections and with LAPACK's signs.

    A member with NaN or infinity gives all NaN.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices, of any shape and rank. Below, ``k`` is ``min(m, n)``.
    mode : str
        ``"reduced"``; ``"complete"``, which makes ``k`` equal ``m``; or ``"r"``, for `R` alone, as in NumPy.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results. With ``"r"``, one array.

    Returns
    -------
    Q : array of shape (..., m, k)
        Has orthonormal columns.
    R : array of shape (..., k, n)
        Has a real diagonal, and is exactly 0 below it.
    """
    return run(_R if isinstance(mode, str) and mode == "r" else _QR, (A,), (mode, strategy), out)
