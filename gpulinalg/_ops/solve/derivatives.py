"""The gradients of `solve` and `inv`. With ``assume_a="pos"``, that by the matrix is Hermitian, as Cholesky's is."""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient, Operator, blank
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._core.planning import predict
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec
from gpulinalg._ops.cholesky.derivatives import hermitian_part
from gpulinalg._ops.lu.factor import lu_factor, lu_factor_ex
from gpulinalg._ops.lu.rules import GESV
from gpulinalg._ops.lu.solve import lu_solve
from gpulinalg._ops.solve.rules import IS_POSITIVE
from gpulinalg._ops.solve.systems import solve, solve_ex
from gpulinalg._ops.triangular.derivatives import system_gradients

# Up to this size, factoring again beats storing the factors and reading them back: benchmarks/test_torch_autograd.py.
MAX_REFACTORED = 24
MAX_SOLVED_INVERSE = 32  # up to this size, two solves beat PyTorch's two batched products


def _solve(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    A, X, *factors = ctx.saved_tensors
    left, pivot, strategy = (ctx.options[name] for name in ("left", "pivot", "strategy"))
    assume_a = ctx.options.get("assume_a", "general")

    def solve_adjoint(rhs: Tensor) -> Tensor:
        if factors and not torch.is_grad_enabled():  # the factors have no gradient of their own
            return OPERATORS["lu_solve"](*factors, rhs, left=left, adjoint=True, check_errors=False, strategy=strategy)
        # From the other side, so that A is factored with the pivots of the forward pass.
        return _solution(A, rhs.mH, left=not left, pivot=pivot, assume_a=assume_a, strategy=strategy).mH

    by_A, by_B = system_gradients(ctx, X, grad, solve_adjoint)
    return hermitian_part(by_A) if by_A is not None and IS_POSITIVE[assume_a] else by_A, by_B


def _inv(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor]:
    (A, inverse), options = ctx.saved_tensors, {name: ctx.options[name] for name in ("assume_a", "strategy")}
    is_positive = IS_POSITIVE[options["assume_a"]]
    if A.shape[-1] > MAX_SOLVED_INVERSE:
        negated = inverse.mH @ grad @ inverse.mH
    else:
        adjoint = A if is_positive else A.mH
        negated = _solution(adjoint, _solution(adjoint, grad, **options), left=False, **options)
    negated = hermitian_part(negated) if is_positive else negated
    return (-negated if torch.is_grad_enabled() else negated.neg_(),)


def _solution(A: Tensor, B: Tensor, **options: Any) -> Tensor:
    return OPERATORS["solve_ex"](A, B, **options)[0]


def _solve_forward(operator: Operator, A: Tensor, B: Tensor, *, assume_a: str, **options: Any) -> Any:
    """Cholesky's factor is not kept: making it twice costs as much as one LU."""
    needs_gradient = torch.is_grad_enabled() and (A.requires_grad or B.requires_grad)
    if not (needs_gradient and A.ndim >= 2 and A.shape[-1] > MAX_REFACTORED) or IS_POSITIVE.get(assume_a, True):
        return operator(A, B, assume_a=assume_a, **options)
    X, info, _, _ = _SOLVE_KEEPING_FACTORS(A, B, caller=operator.name, **{"check_errors": True, **options})
    return X if operator.name == "solve" else (X, info)


def solve_keeping_factors(
    A: Tensor, B: Tensor, *, caller: str, left: bool, pivot: bool, vector: bool, check_errors: bool, strategy: str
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


_SOLVE_KEEPING_FACTORS = Operator(
    solve_keeping_factors,
    _keeping_factors_rule,
    Signature.parse("A(n,n), B(n,k?) -> X(n,k?), info(), LU(n,n), pivots(n)"),
    Gradient(_solve, saves=("A", "X", "LU", "pivots")),
)
GRADIENTS = {
    **dict.fromkeys(["solve", "solve_ex"], Gradient(_solve, saves=("A", "X"), forward=_solve_forward)),
    **dict.fromkeys(["inv", "inv_ex"], Gradient(_inv, saves=("A", "X"))),
}
