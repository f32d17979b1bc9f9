"""The gradients of the singular value decomposition.

As in ``torch.linalg``, those by the vectors need distinct singular values, and for a matrix that is not square also
full rank. The further vectors of ``full_matrices=True`` are not unique, and count as constants.
"""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient


def _svd(ctx: Any, by_U: Tensor, by_S: Tensor, by_Vh: Tensor) -> tuple[Tensor]:
    U, S, Vh = ctx.saved_tensors
    k = S.shape[-1]
    U, V, by_U, by_V = (vectors[..., :k] for vectors in (U, Vh.mH, by_U, by_Vh.mH))
    return ((U * by_S.unsqueeze(-2) + _by_image(U, S, by_U)) @ V.mH + U @ _by_image(V, S, by_V).mH,)


def _by_image(U: Tensor, S: Tensor, by_U: Tensor) -> Tensor:
    """By ``A @ V``. The left vectors turn among themselves, turn in phase, and leave their span."""
    inside, across, down = U.mH @ by_U, S.unsqueeze(-2), S.unsqueeze(-1)
    is_diagonal = torch.eye(S.shape[-1], dtype=torch.bool, device=S.device)
    turns = _over(inside - inside.mH, torch.where(is_diagonal, 2 * across, across - down))
    by_image = U @ (turns * _over(across, across + down))
    return by_image + _over(by_U - U @ inside, across) if U.shape[-2] > U.shape[-1] else by_image


def _over(dividend: Tensor, divisor: Tensor) -> Tensor:
    """0 / 0 is 0: vectors that the loss ignores need not be unique."""
    return dividend / torch.where((dividend == 0) & (divisor == 0), 1, divisor)


def _svdvals(ctx: Any, by_S: Tensor) -> tuple[Tensor]:
    (A,) = ctx.saved_tensors
    U, _, Vh = OPERATORS["svd"](A, full_matrices=False, strategy="auto")
    return (U * by_S.unsqueeze(-2) @ Vh,)


GRADIENTS = {"svd": Gradient(_svd, saves=("U", "S", "Vh")), "svdvals": Gradient(_svdvals, saves=("A",))}
