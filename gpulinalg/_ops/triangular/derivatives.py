"""The derivative of a triangular solve, and what the other solves share with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Tangent
from gpulinalg._ops.products.derivatives import product


def outside(matrices: Tensor, upper: bool, strict: bool = False) -> Tensor:
    """True outside a triangle. A mask is quicker than ``tril`` and ``triu`` on small members."""
    every = torch.ones(matrices.shape[-2:], dtype=torch.bool, device=matrices.device)
    return every.tril(strict - 1) if upper else every.triu(1 - strict)


def half_of(hermitian: Tangent, like: Tensor, upper: bool, scale: float = 1.0) -> Tangent:
    """The triangle ``T`` with a real diagonal for which ``T + T.mH`` is `hermitian`, times `scale`."""
    weights = torch.full((like.shape[-1],) * 2, scale / 2, dtype=like.dtype.to_real(), device=like.device)
    return hermitian.weighted(weights.triu() + weights.triu(1) if upper else weights.tril() + weights.tril(-1))


def solved(solve: Callable[..., Tensor], rhs: Any, adjoint: bool = False) -> Any:
    """`solve` takes right-hand sides and `adjoint`. Here they may be a tangent."""
    if isinstance(rhs, Tangent):
        return rhs.through(partial(solve, adjoint=adjoint), partial(solve, adjoint=not adjoint))
    return solve(rhs, adjoint=adjoint)


def substituted(triangle: Tensor, rhs: Any, adjoint: bool = False, **options: Any) -> Any:
    return solved(partial(OPERATORS["solve_triangular"], triangle, check_errors=False, **options), rhs, adjoint)


def moved_rhs(dA: Tangent, dB: Tangent, X: Tensor, left: bool = True, adjoint: bool = False) -> Tangent:
    """The right-hand sides that the tangent of `X` solves the same system for."""
    dA = dA.mH if adjoint else dA
    return dB - (product(dA, X) if left else product(X, dA))


def _solve_triangular(
    dA: Tangent,
    dB: Tangent,
    /,
    A: Tensor,
    X: Tensor,
    upper: bool,
    left: bool,
    unitriangular: bool,
    adjoint: bool,
    strategy: str,
) -> Tangent:
    rhs = moved_rhs(dA and dA.masked(outside(A, upper, unitriangular)), dB, X, left, adjoint)
    return substituted(A, rhs, adjoint, upper=upper, left=left, unitriangular=unitriangular, strategy=strategy)


DERIVATIVES = {"solve_triangular": Derivative(_solve_triangular)}
