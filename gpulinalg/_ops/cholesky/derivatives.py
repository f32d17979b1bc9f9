"""Cholesky's derivatives.

As in ``torch.linalg``, the gradient by a Hermitian matrix is Hermitian, although one triangle is read. The gradient by
a given factor is zero outside its triangle.
"""

from functools import partial

from torch import Tensor

from gpulinalg._core.autograd import Derivative, Tangent
from gpulinalg._ops.products.derivatives import product
from gpulinalg._ops.triangular.derivatives import half_of, moved_rhs, outside, substituted


def _cholesky(dA: Tangent, /, L: Tensor, upper: bool, strategy: str) -> Tangent:
    """``inv(L) @ dA @ inv(L).mH`` is ``T + T.mH``, where ``T = inv(L) @ dL`` is lower and has a real diagonal."""
    substitute = partial(substituted, L, upper=upper, strategy=strategy)
    twice = substitute(substitute(dA.plus_adjoint(), adjoint=upper), adjoint=not upper, left=False)
    T = half_of(twice, L, upper, scale=0.5)
    return product(T, L) if upper else product(L, T)


def _cholesky_solve(
    dL: Tangent, dB: Tangent, /, L: Tensor, B: Tensor, X: Tensor, upper: bool, strategy: str
) -> Tangent:
    """Two triangular systems, one after the other."""
    substitute = partial(substituted, L, upper=upper, strategy=strategy)
    if dL:
        dL = dL.masked(outside(L, upper))
        dB = moved_rhs(dL, dB, substitute(B, adjoint=upper), adjoint=upper)
    return substitute(moved_rhs(dL, substitute(dB, adjoint=upper), X, adjoint=not upper), adjoint=not upper)


def _cholesky_inverse(dL: Tangent, /, L: Tensor, X: Tensor, upper: bool, strategy: str) -> Tangent:
    dL = -dL.masked(outside(L, upper))
    half = product(dL, X) if upper else product(X, dL)
    return substituted(L, half, upper=upper, left=upper, strategy=strategy).plus_adjoint()


DERIVATIVES = {
    **dict.fromkeys(["cholesky", "cholesky_ex"], Derivative(_cholesky)),
    "cholesky_solve": Derivative(_cholesky_solve),
    "cholesky_inverse": Derivative(_cholesky_inverse),
}
