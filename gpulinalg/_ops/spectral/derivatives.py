"""The derivatives of the eigenproblem and the singular value decomposition.

As in ``torch.linalg``, the eigenproblem's gradients are Hermitian, whichever triangle is read. A vector has a
derivative only if its value is distinct, and for a matrix that is not square also not zero. The further vectors of
``full_matrices=True`` are not unique, and count as constants.
"""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Operator, Tangent
from gpulinalg._ops.products.derivatives import column_inner, product


def _eigh(dA: Tangent, /, eigenvalues: Tensor, eigenvectors: Tensor) -> tuple[Tangent, Tangent]:
    V = eigenvectors
    images = product(dA, V)
    turns = product(V.mH, images).plus_adjoint() / _twice_apart(eigenvalues, -eigenvalues)
    return column_inner(V, images).squeeze(-2), product(V, turns)


def _eigvalsh(dA: Tangent, /, A: Tensor, UPLO: str) -> Tangent:
    _, V = OPERATORS["eigh"](A, UPLO=UPLO)
    return column_inner(V, product(dA, V)).squeeze(-2)


def _svd(dA: Tangent, /, U: Tensor, S: Tensor, Vh: Tensor) -> tuple[Tangent, Tangent, Tangent]:
    """The left and right vectors turn together, turn against each other, and leave their span."""
    k, further_U, further_V = S.shape[-1], U.shape[-1] - S.shape[-1], Vh.shape[-2] - S.shape[-1]
    U, Vh = U[..., :k], Vh[..., :k, :]
    images = product(dA, Vh.mH)
    inside = product(U.mH, images)
    together = inside.plus_adjoint() / _twice_apart(S, -S)
    against = inside.minus_adjoint() / _twice_apart(S, S, has_phase=U.is_complex())
    dU, dVh = product(U, together + against), product(against - together, Vh)
    if U.shape[-2] > k:
        dU += (images - product(U, inside)) / S.unsqueeze(-2)
    if Vh.shape[-1] > k:
        dVh += (product(U.mH, dA) - product(inside, Vh)) / S.unsqueeze(-1)
    return dU.padded(-1, 0, further_U), column_inner(U, images).squeeze(-2), dVh.padded(-2, 0, further_V)


def _svdvals(dA: Tangent, /, A: Tensor) -> Tangent:
    U, _, Vh = OPERATORS["svd"](A, full_matrices=False)
    return column_inner(U, product(dA, Vh.mH)).squeeze(-2)


def _twice_apart(across: Tensor, down: Tensor, has_phase: bool = False) -> Tensor:
    """``2 * (across[j] + down[i])``. The diagonal is infinite, unless it divides the change of a phase."""
    sums = (2 * across).unsqueeze(-2) + (2 * down).unsqueeze(-1)
    return (
        sums
        if has_phase
        else sums + torch.diag(torch.full(sums.shape[-1:], torch.inf, dtype=sums.dtype, device=sums.device))
    )


def _will_need_vectors(A: Tensor, options: dict[str, Any]) -> bool:
    """One decomposition then serves both passes. A named strategy may not serve the vectors."""
    return A.requires_grad and torch.is_grad_enabled() and options.get("strategy", "auto") == "auto"


def _eigvalsh_forward(operator: Operator, A: Tensor, **options: Any) -> Tensor:
    return OPERATORS["eigh"](A, **options)[0] if _will_need_vectors(A, options) else operator(A, **options)


def _svdvals_forward(operator: Operator, A: Tensor, **options: Any) -> Tensor:
    return OPERATORS["svd"](A, full_matrices=False)[1] if _will_need_vectors(A, options) else operator(A, **options)


DERIVATIVES = {
    "eigh": Derivative(_eigh),
    "eigvalsh": Derivative(_eigvalsh, forward=_eigvalsh_forward),
    "svd": Derivative(_svd),
    "svdvals": Derivative(_svdvals, forward=_svdvals_forward),
}
