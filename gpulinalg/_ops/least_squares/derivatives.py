"""The gradients of least squares. As in ``torch.linalg``, they hold for the changes that keep the rank."""

from typing import Any

from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient


def _pinv(ctx: Any, grad: Tensor) -> tuple[Tensor]:
    """Golub and Pereyra's formula, in an order that forms nothing larger than ``A`` or ``X @ A``."""
    A, X = ctx.saved_tensors
    is_wide = A.shape[-2] < A.shape[-1]
    if is_wide:
        A, X, grad = A.mH, X.mH, grad.mH
    A = A.to(X.dtype)
    right = X @ grad.mH
    by_A = (grad.mH - A @ right) @ (X @ X.mH) + X.mH @ (right - right @ (X @ A) - right.mH)
    return (by_A.mH if is_wide else by_A,)


def _lstsq(ctx: Any, by_X: Tensor, by_residuals: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
    A, B, X = ctx.saved_tensors
    is_vector = ctx.options["vector"] or B.ndim == 1
    if is_vector:
        B, X, by_X, by_residuals = (part[..., None] for part in (B, X, by_X, by_residuals))
    A = A.to(X.dtype)
    inverse = OPERATORS["pinv"](A, rtol=ctx.options["rtol"], strategy=ctx.options["strategy"])
    errors, through_X = B - A @ X, inverse.mH @ by_X
    by_B = through_X + 2 * errors * by_residuals[..., None, :]
    by_A = errors @ (inverse @ through_X).mH + inverse.mH @ X @ (by_X - A.mH @ through_X).mH - by_B @ X.mH
    return by_A, by_B[..., 0] if is_vector else by_B


GRADIENTS = {"pinv": Gradient(_pinv, saves=("A", "X")), "lstsq": Gradient(_lstsq, saves=("A", "B", "solution"))}
