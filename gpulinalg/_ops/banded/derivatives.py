"""The gradients of the banded solves: one more solve with the adjoint, and its product with X on the diagonals."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient


def _gradients(
    ctx: Any, X: Tensor, grad: Tensor, solve_adjoint: Callable[..., Tensor], lower: int, upper: int
) -> tuple[Tensor | None, Tensor]:
    """By the matrix, in the layout of `ab`, and by the right-hand sides."""
    vector = ctx.options["vector"] or len(ctx.operands[-1][0]) == 1
    if vector:
        X, grad = X[..., None], grad[..., None]
    grad_B, grad_ab = solve_adjoint(grad, check_errors=False, strategy=ctx.options["strategy"]), None
    if any(ctx.needs_input_grad[:-1]):
        n, padded, rows = X.shape[-2], torch.nn.functional.pad(grad_B, (0, 0, upper, lower)), -X.conj()
        grad_ab = torch.stack([(padded[..., i : i + n, :] * rows).sum(-1) for i in range(lower + upper + 1)], -2)
    return grad_ab, grad_B[..., 0] if vector else grad_B


def _solve_tridiagonal(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    dl, d, du, X = ctx.saved_tensors

    def solve_adjoint(rhs: Tensor, **options: Any) -> Tensor:
        return OPERATORS["solve_tridiagonal"](du.conj(), d.conj(), dl.conj(), rhs, **options)

    grad_ab, grad_B = _gradients(ctx, X, grad, solve_adjoint, 1, 1)
    if grad_ab is None:
        return None, None, None, grad_B
    return grad_ab[..., 2, :-1], grad_ab[..., 1, :], grad_ab[..., 0, 1:], grad_B


def _solve_banded(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (ab, X), (lower, upper) = ctx.saved_tensors, ctx.options["l_and_u"]
    # Each diagonal moves to its mirror image. What rolls round lands in a corner, which is not read.
    adjoint = torch.stack([ab[..., upper - k, :].roll(-k, -1) for k in range(-lower, upper + 1)], -2).conj()

    def solve_adjoint(rhs: Tensor, **options: Any) -> Tensor:
        return OPERATORS["solve_banded"](adjoint, rhs, l_and_u=(upper, lower), **options)

    return _gradients(ctx, X, grad, solve_adjoint, lower, upper)


GRADIENTS = {
    "solve_tridiagonal": Gradient(_solve_tridiagonal, saves=("dl", "d", "du", "X")),
    "solve_banded": Gradient(_solve_banded, saves=("ab", "X")),
}
