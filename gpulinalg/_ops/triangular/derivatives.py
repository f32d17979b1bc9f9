"""The gradients of a linear system, and of a triangular one."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient
from gpulinalg._ops.products.derivatives import ALL, FAR, Diagonals, summed_outer


def system_gradients(
    ctx: Any, X: Tensor, grad: Tensor, solve_adjoint: Callable[[Tensor], Tensor], diagonals: Diagonals = ALL
) -> tuple[Tensor | None, Tensor]:
    """By the matrix, on the diagonals that are read, and by the right-hand sides."""
    (A_shape, _), (B_shape, _) = ctx.operands
    left = ctx.options.get("left", True)
    vector, axis = ctx.options["vector"] or len(B_shape) == 1, -1 if left else -2
    if vector:
        X, grad = X.unsqueeze(axis), grad.unsqueeze(axis)
    grad_B, grad_A = solve_adjoint(grad), None
    if ctx.needs_input_grad[-2]:
        columns, rows = (grad_B, X) if left else (X.mH, grad_B.mH)
        if ctx.options.get("adjoint"):
            columns, rows = rows, columns
        grad_A = summed_outer(-columns, rows.conj(), A_shape, diagonals)
    return grad_A, grad_B.squeeze(axis) if vector else grad_B


def _solve_triangular(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (A, X), options = ctx.saved_tensors, ctx.options
    flipped = {**options, "adjoint": not options["adjoint"], "vector": False, "check_errors": False}
    unit = int(options["unitriangular"])
    diagonals = (unit, FAR) if options["upper"] else (-FAR, -unit)
    return system_gradients(ctx, X, grad, lambda rhs: OPERATORS["solve_triangular"](A, rhs, **flipped), diagonals)


GRADIENTS = {"solve_triangular": Gradient(_solve_triangular, saves=("A", "X"))}
