"""Cholesky's gradients.

As in ``torch.linalg``, the gradient by a Hermitian matrix is Hermitian, although one triangle is read. The gradient by
a given factor is zero outside its triangle.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient
from gpulinalg._ops.triangular.derivatives import system_gradients


def hermitian_part(matrices: Tensor) -> Tensor:
    return (matrices + matrices.mH) / 2


def _cholesky(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor]:
    """``inv(L) @ dA @ inv(L).mH`` is ``M + M.mH``, where ``M = inv(L) @ dL`` is lower and has a real diagonal."""
    (L,) = ctx.saved_tensors
    if ctx.options["upper"]:
        L, grad = L.mH, grad.mH
    by_M = (L.mH @ grad).tril()
    by_M = by_M - torch.diag_embed(by_M.diagonal(0, -2, -1)) / 2
    options = {"upper": False, "check_errors": False, "strategy": ctx.options["strategy"]}
    substitute = partial(OPERATORS["solve_triangular"], L, **options)
    return (hermitian_part(substitute(substitute(by_M, adjoint=True), left=False)),)


def _cholesky_solve(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor]:
    (L, X), options = ctx.saved_tensors, {**ctx.options, "vector": False, "check_errors": False}
    by_A, by_B = system_gradients(ctx, X, grad, lambda rhs: OPERATORS["cholesky_solve"](L, rhs, **options))
    return None if by_A is None else _by_factor(by_A, L, options["upper"]), by_B


def _cholesky_inverse(ctx: Any, grad: Tensor) -> tuple[Tensor]:
    L, inverse = ctx.saved_tensors
    return (_by_factor(-(inverse @ grad @ inverse), L, ctx.options["upper"]),)


def _by_factor(by_A: Tensor, factor: Tensor, upper: bool) -> Tensor:
    both, factor = by_A + by_A.mH, factor.to(by_A.dtype)
    return (factor.triu() @ both).triu() if upper else (both @ factor.tril()).tril()


GRADIENTS = {
    **dict.fromkeys(["cholesky", "cholesky_ex"], Gradient(_cholesky, saves=("L",))),
    "cholesky_solve": Gradient(_cholesky_solve, saves=("L", "X")),
    "cholesky_inverse": Gradient(_cholesky_inverse, saves=("L", "X")),
}
