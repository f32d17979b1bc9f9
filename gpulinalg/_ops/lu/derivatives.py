"""The gradients of the determinants."""

from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Gradient, Operator
from gpulinalg._core.planning import predict
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec
from gpulinalg._ops.lu.cofactors import cofactors
from gpulinalg._ops.lu.determinant import det
from gpulinalg._ops.products.derivatives import scaled


def _det(ctx: Any, grad: Tensor) -> tuple[Tensor]:
    (A,) = ctx.saved_tensors
    return (scaled(_COFACTORS(A, **ctx.options).conj(), grad),)


def _slogdet(ctx: Any, grad_sign: Tensor, grad: Tensor) -> tuple[Tensor]:
    A, sign = ctx.saved_tensors
    if A.is_complex():
        grad = torch.complex(grad, (grad_sign * sign.conj()).imag)
    return (scaled(OPERATORS["inv_ex"](A.mH, **ctx.options)[0], grad),)


def _cofactors_rule(A: Tensor, **options: str) -> Spec:
    determinant = predict(det, A, **options)
    return Spec(A.shape, determinant.dtype, determinant.device)


_COFACTORS = Operator(
    cofactors, _cofactors_rule, Signature.parse("A(n,n) -> C(n,n)"), lacks="det has no second derivative"
)
GRADIENTS = {"det": Gradient(_det, saves=("A",)), "slogdet": Gradient(_slogdet, saves=("A", "sign"))}
