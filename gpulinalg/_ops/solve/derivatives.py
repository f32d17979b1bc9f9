"""The derivatives of `solve` and `inv`. With ``assume_a="pos"``, the gradient by the matrix is Hermitian."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Operator, Tangent, blank
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._core.planning import predict
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec
from gpulinalg._ops.lu.factor import lu_factor, lu_factor_ex
from gpulinalg._ops.lu.rules import GESV
from gpulinalg._ops.lu.solve import lu_solve
from gpulinalg._ops.products.derivatives import product
from gpulinalg._ops.solve.rules import IS_POSITIVE
from gpulinalg._ops.solve.systems import solve, solve_ex
from gpulinalg._ops.triangular.derivatives import moved_rhs, solved

# Up to this size, factoring again beats storing the factors and reading them back: benchmarks/test_torch_autograd.py.
MAX_REFACTORED = 24


def _solve(
    dA: Tangent, dB: Tangent, /, A: Tensor, X: Tensor, left: bool, pivot: bool, assume_a: str, strategy: str
) -> Tangent:
    def again(rhs: Tensor, adjoint: bool) -> Tensor:
        """The adjoint is solved from the other side, so that A is factored with the pivots of the forward pass."""
        solve = partial(OPERATORS["solve_ex"], A, pivot=pivot, assume_a=assume_a, strategy=strategy)
        return solve(rhs.mH, left=not left)[0].mH if adjoint and not is_positive else solve(rhs, left=left)[0]

    is_positive = IS_POSITIVE[assume_a]
    return solved(again, moved_rhs(dA.hermitian_part() if is_positive else dA, dB, X, left))


def _inv(dA: Tangent, /, X: Tensor, assume_a: str) -> Tangent:
    return product(X, dA.plus_adjoint() * -0.5 if IS_POSITIVE[assume_a] else -dA, X)


def _solve_forward(operator: Operator, A: Tensor, B: Tensor, *, assume_a: str = "general", **options: Any) -> Any:
    """Cholesky's factor is not kept: making it twice costs as much as one LU."""
    needs_gradient = torch.is_grad_enabled() and (A.requires_grad or B.requires_grad)
    if not (needs_gradient and A.ndim >= 2 and A.shape[-1] > MAX_REFACTORED) or IS_POSITIVE.get(assume_a, True):
        return operator(A, B, assume_a=assume_a, **options)
    options = {"check_errors": operator.name == "solve", **options}
    X, info, _, _ = _SOLVE_KEEPING_FACTORS(A, B, caller=operator.name, **options)
    return X if operator.name == "solve" else (X, info)


def solve_keeping_factors(
    A: Tensor,
    B: Tensor,
    *,
    caller: str,
    check_errors: bool,
    left: bool = True,
    pivot: bool = True,
    vector: bool = False,
    strategy: str = "auto",
) -> tuple[Tensor, ...]:
    X = blank(predict(solve, A, B, left=left, vector=vector), A)
    LU, pivots, info = lu_factor_ex(A.to(X.dtype), pivot=pivot, strategy=strategy)
    lu_solve(LU, pivots, B, left=left, vector=vector, check_errors=False, strategy=strategy, out=X)
    if check_errors and info.any():
        raise GESV.failure(OPERATIONS[caller], (A, B), info.numpy(force=True))
    return X, info, LU, pivots


def _keeping_factors_rule(A: Tensor, B: Tensor, *, caller: str, **options: bool | str) -> tuple[Spec, ...]:
    X, info = predict(solve_ex, A, B, **options)
    return X, info, *predict(lu_factor, Spec(A.shape, X.dtype, X.device))


def solve_by_factors(
    A: Tensor, B: Tensor, LU: Tensor, pivots: Tensor, *, left: bool, adjoint: bool, vector: bool = False, strategy: str
) -> Tensor:
    """It reads the factors, and has its derivative by `A`."""
    return lu_solve(LU, pivots, B, left=left, adjoint=adjoint, vector=vector, check_errors=False, strategy=strategy)


def _by_factors(
    dA: Tangent,
    dB: Tangent,
    /,
    *_: Tangent,
    A: Tensor,
    LU: Tensor,
    pivots: Tensor,
    X: Tensor,
    left: bool,
    strategy: str,
    adjoint: bool = False,
) -> Tangent:
    def solve(rhs: Tensor, adjoint: bool) -> Tensor:
        return _SOLVE_BY_FACTORS(A, rhs, LU, pivots, left=left, adjoint=adjoint, strategy=strategy)

    return solved(solve, moved_rhs(dA, dB, X, left, adjoint), adjoint)


_SOLVE_KEEPING_FACTORS = Operator(
    solve_keeping_factors,
    _keeping_factors_rule,
    Signature.parse("A(n,n), B(n,k?) -> X(n,k?), info(), LU(n,n), pivots(n)"),
    Derivative(_by_factors, constants=("LU",)),
)
_SOLVE_BY_FACTORS = Operator(
    solve_by_factors,
    lambda A, B, LU, pivots, **options: predict(lu_solve, LU, pivots, B, **options),
    Signature.parse("A(n,n), B(n,k?), LU(n,n), pivots(n) -> X(n,k?)"),
    Derivative(_by_factors),
)
DERIVATIVES = {
    **dict.fromkeys(["solve", "solve_ex"], Derivative(_solve, forward=_solve_forward)),
    **dict.fromkeys(["inv", "inv_ex"], Derivative(_inv)),
}
