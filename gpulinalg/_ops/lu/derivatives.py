"""The derivatives of LU, and of what is computed from it. The pivots count as constants.

As in ``torch.linalg``, those of the factors need ``min(m, n)`` pivots that are not zero.
"""

from functools import partial

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, ZERO, Derivative, Operator, Tangent
from gpulinalg._core.checks import promoted
from gpulinalg._core.planning import predict
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec
from gpulinalg._ops.lu.cofactors import cofactor_changes, cofactors
from gpulinalg._ops.lu.determinant import det
from gpulinalg._ops.products.derivatives import inner, product
from gpulinalg._ops.triangular.derivatives import moved_rhs, outside, solved, substituted


def _lu(dA: Tangent, /, P: Tensor, L: Tensor, U: Tensor) -> tuple[Tangent, Tangent, Tangent]:
    """``inv(L) @ P.mT @ dA @ inv(U)`` is ``inv(L) @ dL`` below the diagonal, and ``dU @ inv(U)`` elsewhere.

    That holds for the leading square. Further rows belong to L, and further columns to U.
    """
    (m, k), n = L.shape[-2:], U.shape[-1]
    if P.ndim < L.ndim:
        P = (P.unsqueeze(-1) == torch.arange(m, device=P.device)).to(L.dtype)
    square_L, square_U, permuted = L[..., :k, :], U[..., :k], product(P.mT, dA)
    over_L = partial(substituted, square_L, upper=False, unitriangular=True)
    over_U = partial(substituted, square_U, upper=True, left=False)
    both = over_U(over_L(permuted.cropped(-2, 0, m - k).cropped(-1, 0, n - k)))
    below, above = both.masked(outside(square_L, upper=False, strict=True)), both.masked(outside(square_U, upper=True))
    dL, dU = product(square_L, below).padded(-2, 0, m - k), product(above, square_U).padded(-1, 0, n - k)
    if m > k:
        dL += (over_U(permuted.cropped(-2, k, 0)) - product(L[..., k:, :], above)).padded(-2, k, 0)
    if n > k:
        dU += (over_L(permuted.cropped(-1, k, 0)) - product(below, U[..., k:])).padded(-1, k, 0)
    return ZERO, dL, dU


def _lu_factor(dA: Tangent, /, LU: Tensor, pivots: Tensor) -> Tangent:
    (m, n), k = LU.shape[-2:], pivots.shape[-1]
    _, dL, dU = _lu(dA, *OPERATORS["lu_unpack"](LU, pivots, check_errors=False))
    return dL.padded(-1, 0, n - k) + dU.padded(-2, 0, m - k)


def _lu_unpack(dLU: Tangent, _: Tangent, /, LU: Tensor, pivots: Tensor) -> tuple[Tangent, Tangent, Tangent]:
    (m, n), k = LU.shape[-2:], pivots.shape[-1]
    dL, dU = _triangles(dLU, LU)
    return ZERO, dL.cropped(-1, 0, n - k), dU.cropped(-2, 0, m - k)


def _triangles(dLU: Tangent, LU: Tensor) -> tuple[Tangent, Tangent]:
    return dLU.masked(outside(LU, upper=False, strict=True)), dLU.masked(outside(LU, upper=True))


def _lu_solve(
    dLU: Tangent,
    _: Tangent,
    dB: Tangent,
    /,
    LU: Tensor,
    pivots: Tensor,
    B: Tensor,
    X: Tensor,
    left: bool,
    adjoint: bool,
    strategy: str,
) -> Tangent:
    """Two triangular systems, with no product larger than the right-hand sides."""
    if not left:
        return _lu_solve(dLU, _, dB.mH, LU, pivots, B.mH, X.mH, True, not adjoint, strategy).mH
    solve = partial(OPERATORS["lu_solve"], LU, pivots, check_errors=False, strategy=strategy)
    if not dLU:
        return solved(solve, dB, adjoint)
    (dL, dU), U = _triangles(dLU, LU), torch.where(outside(LU, upper=True), 0, LU)
    over_L = partial(substituted, LU, upper=False, unitriangular=True, strategy=strategy)
    over_U = partial(substituted, LU, upper=True, strategy=strategy)
    if adjoint:
        halfway = over_U(B, adjoint=True)
        by_L = product(U.mH, product(dL.mH, over_L(halfway, adjoint=True)))
        return solved(solve, moved_rhs(dU, dB, halfway, adjoint=True) - by_L, adjoint=True)
    return solved(solve, dB) - over_U(over_L(product(dL, product(U, X))) + product(dU, X))


def _sign_and_log(dlog: Tangent, sign: Tensor) -> tuple[Tangent, Tangent]:
    """From the tangent of the determinant's complex logarithm."""
    return (dlog * -1j).real * (1j * sign) if sign.is_complex() else ZERO, dlog.real


def _slogdet(dA: Tangent, /, A: Tensor, sign: Tensor, strategy: str) -> tuple[Tangent, Tangent]:
    return _sign_and_log(inner(OPERATORS["inv_ex"](A.mT, strategy=strategy)[0].conj(), dA), sign)


def _lu_slogdet(dLU: Tangent, _: Tangent, /, LU: Tensor, sign: Tensor) -> tuple[Tangent, Tangent]:
    reciprocals = LU.diagonal(0, -2, -1).to(sign.dtype).reciprocal().conj().unsqueeze(-2)
    return _sign_and_log(inner(reciprocals, dLU.diagonal().unsqueeze(-2)), sign)


def _rcond(dA: Tangent, /, A: Tensor, rcond: Tensor, strategy: str) -> Tangent:
    """Of the exact value, which `rcond` estimates for large matrices."""
    if A.shape[-1] == 0:
        return dA.through(lambda x: torch.zeros_like(rcond), lambda g: torch.zeros_like(A))
    X = OPERATORS["inv_ex"](A, strategy=strategy)[0]
    (of_A, column_of_A), (of_X, column_of_X) = _log_norm_gradient(A.to(X.dtype)), _log_norm_gradient(X)
    change = product(product(of_X.mH, X), dA, product(X, column_of_X)) - product(of_A.mH, dA, column_of_A)
    return change.squeeze(-1).squeeze(-1).real * rcond


def _log_norm_gradient(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The columns ``u`` and ``v`` for which the gradient of the 1-norm's logarithm is ``u @ v.mT``."""
    norms, largest = matrices.abs().sum(-2).max(-1, keepdim=True)
    chosen = (largest == torch.arange(matrices.shape[-1], device=matrices.device)).to(matrices.dtype).unsqueeze(-1)
    return product(matrices, chosen).sgn() / norms.unsqueeze(-1), chosen


def _det(dA: Tangent, /, A: Tensor, det: Tensor, strategy: str) -> Tangent:
    return inner(_COFACTORS(A, det, strategy=strategy).conj(), dA)


def _cofactors(dA: Tangent, _: Tangent, /, A: Tensor, strategy: str) -> Tangent:
    """The whole derivative is taken by `A`, as the determinant only saves work. It is symmetric in its directions."""
    changes = partial(_COFACTOR_CHANGES, A, strategy=strategy)
    return dA.through(changes, lambda g: changes(g.conj()).conj())


def _cofactor_changes(dA: Tangent, dE: Tangent, /, A: Tensor, E: Tensor, strategy: str) -> Tangent:
    """The determinant is linear in each row. So its derivative along `E` is a sum of determinants, in each of which a
    row of `A` is replaced by that of `E`. Those have second derivatives, and so on, singular or not.
    """
    row = torch.eye(A.shape[-1], dtype=torch.bool, device=A.device).unsqueeze(-1)

    def third(F: Tensor) -> Tensor:
        replaced = torch.where(row, E.unsqueeze(-3), A.unsqueeze(-3))
        terms = _COFACTOR_CHANGES(replaced, torch.where(row, 0, F.unsqueeze(-3)), strategy=strategy)
        return torch.where(row, 0, terms).sum(-3)

    return dA.through(third, lambda g: third(g.conj()).conj()) + _cofactors(dE, ZERO, A, strategy)


def _cofactors_rule(*matrices: Tensor, **options: str) -> Spec:
    determinants = [predict(det, A, **options) for A in matrices]
    shape = torch.broadcast_shapes(*(A.shape for A in matrices))
    return Spec(shape, promoted(*(spec.dtype for spec in determinants)), determinants[0].device)


_COFACTORS = Operator(
    cofactors,
    lambda A, determinant, **options: _cofactors_rule(A, **options),
    Signature.parse("A(n,n), determinant() -> C(n,n)"),
    Derivative(_cofactors),
)
_COFACTOR_CHANGES = Operator(
    cofactor_changes, _cofactors_rule, Signature.parse("A(n,n), E(n,n) -> C(n,n)"), Derivative(_cofactor_changes)
)
DERIVATIVES = {
    **dict.fromkeys(["lu_factor", "lu_factor_ex"], Derivative(_lu_factor)),
    "lu": Derivative(_lu, constants=("P",)),
    "lu_unpack": Derivative(_lu_unpack, constants=("P",)),
    "lu_solve": Derivative(_lu_solve),
    "det": Derivative(_det),
    "slogdet": Derivative(_slogdet),
    "lu_slogdet": Derivative(_lu_slogdet),
    "rcond": Derivative(_rcond),
}
