"""The gradients of the products, and the products of which the later families' gradients are made."""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient

Diagonals = tuple[int, int]  # the lowest and the highest
FAR = 2**31  # past every diagonal
ALL = (-FAR, FAR)


def summed_outer(U: Tensor, V: Tensor, shape: torch.Size, diagonals: Diagonals) -> Tensor:
    """``U @ V.mT``, summed to `shape`. The batch axes that a matrix was broadcast over join the product's sum."""
    batch = (1,) * (U.ndim - len(shape)) + shape[:-2]
    shared = [axis for axis, size in enumerate(batch) if size == 1 and U.shape[axis] != 1]
    if shared:
        last = list(range(-len(shared), 0))
        U, V = (factor.movedim(shared, last).flatten(last[0] - 1) for factor in (U, V))
    return product(U, V.mT, diagonals).reshape(shape)


def scaled(matrices: Tensor, factors: Tensor) -> Tensor:
    return product(factors[..., None, None], matrices.flatten(-2)[..., None, :]).reshape(matrices.shape)


def product(U: Tensor, V: Tensor, diagonals: Diagonals = ALL) -> Tensor:
    """``U @ V`` on a range of diagonals. PyTorch is slow on short outer products, unless a compiler fuses them."""
    lowest, highest = diagonals
    if U.shape[-1] != 1:
        whole = U @ V
    else:
        whole = OPERATORS["matmul"](U, V) if U.is_cpu and not torch.compiler.is_compiling() else U * V
    if diagonals == ALL:
        return whole
    every = whole.new_ones(whole.shape[-2:], dtype=torch.bool)  # `triu` takes ten times as long on small members
    return whole.masked_fill_(every.tril(lowest - 1) if highest == FAR else every.triu(highest + 1), 0)


def _summed_product(X: Tensor, Y: Tensor, adjoint_x: bool, adjoint_y: bool, shape: torch.Size) -> Tensor:
    batch = torch.broadcast_shapes(X.shape[:-2], Y.shape[:-2])
    if batch == shape[:-2]:
        return OPERATORS["matmul"](X, Y, adjoint_a=adjoint_x, adjoint_b=adjoint_y)
    dtype, factors = torch.result_type(X, Y), (X.mH if adjoint_x else X, Y.conj() if adjoint_y else Y.mT)
    U, V = (factor.to(dtype).expand(*batch, -1, -1) for factor in factors)
    return summed_outer(U, V, shape, ALL)


def _gradients(
    ctx: Any, grad: Tensor, vectors: tuple[bool, bool], adjoint_a: bool = False, adjoint_b: bool = False
) -> tuple[Tensor | None, ...]:
    """Of a matrix product. Operands that are `vectors` get the axis that makes them a row and a column."""
    (A, B), by_A, by_B = ctx.saved_tensors, None, None
    if vectors[1]:
        B, grad = B.unsqueeze(-2 if adjoint_b else -1), grad.unsqueeze(-1)
    if vectors[0]:
        A, grad = A.unsqueeze(-1 if adjoint_a else -2), grad.unsqueeze(-2)
    if ctx.needs_input_grad[-2]:
        factors = (B, grad, adjoint_b, True) if adjoint_a else (grad, B, False, not adjoint_b)
        by_A = _summed_product(*factors, A.shape).reshape(ctx.operands[0][0])
    if ctx.needs_input_grad[-1]:
        factors = (grad, A, True, adjoint_a) if adjoint_b else (A, grad, not adjoint_a, False)
        by_B = _summed_product(*factors, B.shape).reshape(ctx.operands[1][0])
    return by_A, by_B


def _matmul(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (A_shape, _), (B_shape, _) = ctx.operands
    return _gradients(ctx, grad, (len(A_shape) == 1, len(B_shape) == 1), **ctx.options)


GRADIENTS = {
    "matmul": Gradient(_matmul, saves=("A", "B")),
    "matvec": Gradient(lambda ctx, grad: _gradients(ctx, grad, (False, True)), saves=("A", "x")),
    "vecdot": Gradient(lambda ctx, grad: _gradients(ctx, grad, (True, True), adjoint_a=True), saves=("a", "b")),
}
