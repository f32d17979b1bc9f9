"""The operators that only the gradients need, each with its shape rule. They run below autograd."""

import numpy as np
import torch
from torch import Tensor

import gpulinalg as gl
from gpulinalg import meta
from gpulinalg._cpu import threads
from gpulinalg._cpu.arrays import allocator
from gpulinalg._ops.products.outer import outer as fill_outer
from gpulinalg._failures import singular_error
from gpulinalg._core.spec import Spec
from gpulinalg.torch._operator import blank


def solve_keeping_factors(
    A: Tensor, B: Tensor, *, caller: str, left: bool, pivot: bool, vector: bool, check_errors: bool, strategy: str
) -> tuple[Tensor, ...]:
    """The results of `solve_ex`, then ``LU`` and the pivots."""
    X = blank(meta.solve(A, B, left=left, vector=vector), A)
    LU, pivots, info = gl.lu_factor_ex(A.to(X.dtype), pivot=pivot, strategy=strategy)
    gl.lu_solve(LU, pivots, B, left=left, vector=vector, check_errors=False, strategy=strategy, out=X)
    if check_errors and info.any():
        raise singular_error(caller, "A", info.numpy(force=True))
    return X, info, LU, pivots


def solve_keeping_factors_rule(A: Tensor, B: Tensor, *, caller: str, **options: bool | str) -> tuple[Spec, ...]:
    X, info = meta.solve_ex(A, B, **options)
    return X, info, *meta.lu_factor(Spec(A.shape, X.dtype, X.device))


def outer(U: Tensor, V: Tensor, *, lowest: int, highest: int) -> Tensor:
    """Columns times rows on the CPU, on the diagonals from `lowest` to `highest`."""
    spec = outer_rule(U, V)
    u, v = (
        np.ascontiguousarray(np.broadcast_to(x.numpy(force=True), (*spec.shape[:-2], *x.shape[-2:])), spec.dtype)
        for x in (U, V)
    )
    (result,) = allocator([spec])()
    fill_outer(u, v, result, lowest, highest, threads.limit())
    return torch.from_numpy(result)


def outer_rule(U: Tensor, V: Tensor, **_: int) -> Spec:
    return Spec(torch.broadcast_shapes(U.shape, V.shape), str(torch.result_type(U, V)).removeprefix("torch."))
