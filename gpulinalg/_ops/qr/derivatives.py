"""QR's gradient. As in ``torch.linalg``, the first ``min(m, n)`` columns must be independent."""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient, Operator


def _forward(operator: Operator, A: Tensor, *, mode: str, **options: Any) -> Any:
    """The gradient of R needs Q."""
    return operator(A, mode="reduced", **options)[1] if mode == "r" else operator(A, mode=mode, **options)


def _qr(ctx: Any, by_Q: Tensor, by_R: Tensor) -> tuple[Tensor]:
    """A wide matrix is a square one, and further columns that ``Q.mH`` multiplies."""
    Q, R = ctx.saved_tensors
    k, n = R.shape[-2:]
    if k > n:
        raise NotImplementedError(
            'gpulinalg.torch.qr has no gradient with mode="complete" for a tall matrix, whose Q is not unique. '
            'Use mode="reduced".'
        )
    by_rest = by_R[..., k:]
    by_Q = by_Q + Q @ R[..., k:] @ by_rest.mH
    R, by_R = R[..., :k], by_R[..., :k]
    M = (R @ by_R.mH - by_Q.mH @ Q).tril()
    M = M + M.mH - torch.diag_embed(M.diagonal(0, -2, -1).real)
    options = {"upper": True, "left": False, "adjoint": True, "check_errors": False}
    return (torch.cat([OPERATORS["solve_triangular"](R, by_Q + Q @ M, **options), Q @ by_rest], -1),)


GRADIENTS = {"qr": Gradient(_qr, saves=("Q", "R"), forward=_forward)}
