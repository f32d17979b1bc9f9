"""The derivatives of least squares. As in ``torch.linalg``, they hold for the changes that keep the rank."""

from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Tangent
from gpulinalg._ops.products.derivatives import column_inner, product
from gpulinalg._ops.triangular.derivatives import moved_rhs


def _pinv(dA: Tangent, /, A: Tensor, X: Tensor) -> Tangent:
    """Golub and Pereyra's formula, in an order that forms nothing larger than ``A`` or ``X @ A``."""
    if A.shape[-2] < A.shape[-1]:
        return _pinv(dA.mH, A.mH, X.mH).mH
    moved, leaving = product(X, dA), product(X, X.mH, dA.mH)
    return leaving - product(moved.minus_adjoint() + product(X, A, moved.mH) + product(leaving, A), X)


def _lstsq(
    dA: Tangent, dB: Tangent, /, A: Tensor, B: Tensor, solution: Tensor, rtol: float | None, strategy: str
) -> tuple[Tangent, Tangent]:
    """The solution follows the right-hand sides, the range as it turns, and the null space as it turns."""
    inverse = OPERATORS["pinv"](A.to(solution.dtype), rtol=rtol, strategy=strategy)
    errors, moved = B - product(A, solution), moved_rhs(dA, dB, solution)
    turned = dA and product(dA.mH, product(inverse.mH, solution))
    rhs = moved + product(inverse.mH, product(dA.mH, errors)) - product(A, turned)
    return product(inverse, rhs) + turned, column_inner(errors, moved).squeeze(-2) * 2.0


DERIVATIVES = {"pinv": Derivative(_pinv), "lstsq": Derivative(_lstsq)}
