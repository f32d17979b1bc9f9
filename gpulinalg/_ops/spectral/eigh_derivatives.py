"""The eigenproblem's gradients. As in ``torch.linalg`` they are Hermitian, whichever triangle is read."""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient


def _eigh(ctx: Any, by_values: Tensor, by_vectors: Tensor) -> tuple[Tensor]:
    """Repeated eigenvalues give infinity only if the loss depends on how their vectors turn into each other."""
    values, V = ctx.saved_tensors
    turns = V.mH @ by_vectors
    turns, gaps = (turns - turns.mH) / 2, values.unsqueeze(-2) - values.unsqueeze(-1)
    diagonal = torch.eye(V.shape[-1], dtype=torch.bool, device=V.device)
    gaps = torch.where(diagonal | (gaps == 0) & (turns == 0), 1, gaps)
    return (V @ torch.where(diagonal, torch.diag_embed(by_values).to(V.dtype), turns / gaps) @ V.mH,)


def _eigvalsh(ctx: Any, by_values: Tensor) -> tuple[Tensor]:
    _, V = OPERATORS["eigh"](*ctx.saved_tensors, UPLO=ctx.options["UPLO"], strategy="auto")
    return ((V * by_values.unsqueeze(-2)) @ V.mH,)


GRADIENTS = {"eigh": Gradient(_eigh, saves=("eigenvalues", "eigenvectors")), "eigvalsh": Gradient(_eigvalsh, ("A",))}
