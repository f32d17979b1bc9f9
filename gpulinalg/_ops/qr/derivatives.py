"""QR's derivative. As in ``torch.linalg``, the first ``min(m, n)`` columns must be independent."""

from typing import Any

from torch import Tensor

from gpulinalg._core.autograd import Derivative, Operator, Tangent
from gpulinalg._ops.products.derivatives import product
from gpulinalg._ops.triangular.derivatives import half_of, substituted


def _forward(operator: Operator, A: Tensor, *, mode: str = "reduced", **options: Any) -> Any:
    """The derivative of R needs Q."""
    return operator(A, mode="reduced", **options)[1] if mode == "r" else operator(A, mode=mode, **options)


def _qr(dA: Tangent, /, Q: Tensor, R: Tensor) -> tuple[Tangent, Tangent]:
    """``Q.mH @ dA @ inv(R)`` is skew-Hermitian, plus the upper triangle ``T = dR @ inv(R)``.

    A wide matrix is a square one, and further columns that ``Q.mH`` multiplies.
    """
    k, n = R.shape[-2:]
    if k > n:
        raise NotImplementedError(
            'gpulinalg.torch.qr has no derivative with mode="complete" for a tall matrix, whose Q is not unique. '
            'Use mode="reduced".'
        )
    square = R[..., :k]
    moved = substituted(square, dA.cropped(-1, 0, n - k), upper=True, left=False)
    T = half_of(product(Q.mH, moved).plus_adjoint(), square, upper=True)
    dQ, dR = moved + product(Q, -T), product(T, square).padded(-1, 0, n - k)
    if k < n:
        dR += (product(dQ.mH, product(Q, R[..., k:])) + product(Q.mH, dA.cropped(-1, k, 0))).padded(-1, k, 0)
    return dQ, dR


DERIVATIVES = {"qr": Derivative(_qr, forward=_forward)}
