"""The derivatives of the products, and the products of which the later families' derivatives are made."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Tangent

Matmul = Callable[[Tensor, Tensor], Tensor]


def product(*factors: Tensor | Tangent) -> Any:
    """The matrix product, from left to right. At most one factor is a tangent, and then the result is one."""
    return reduce(partial(_product, _matmul), factors)


def inner(matrices: Tensor, tangent: Tangent) -> Tangent:
    """Each member's ``sum(conj(matrices) * tangent)``."""
    return tangent.through(
        lambda x: OPERATORS["vecdot"](_merged(matrices, 2), _merged(x, 2)), lambda g: matrices * g[..., None, None]
    )


def column_inner(matrices: Tensor, tangent: Tangent) -> Tangent:
    """Each column's ``sum(conj(matrices) * tangent).real``, as a row."""
    return tangent.through(lambda x: OPERATORS["vecdot"](matrices.mT, x.mT).real.unsqueeze(-2), lambda g: matrices * g)


def _product(matmul: Matmul, U: Any, V: Any) -> Any:
    # A tangent's adjoint is taken last, so that its gradient is written in the operand's order.
    if isinstance(U, Tangent):
        if U.adjoint_of:
            return _product(matmul, V.mH, U.adjoint_of).mH
        return U.through(lambda x: matmul(x, V), lambda g: _summed(matmul, g, V.mH, U.shape))
    if isinstance(V, Tangent):
        if V.adjoint_of:
            return _product(matmul, V.adjoint_of, U.mH).mH
        return V.through(lambda x: matmul(U, x), lambda g: _summed(matmul, U.mH, g, V.shape))
    return matmul(U, V)


def _matmul(U: Tensor, V: Tensor) -> Tensor:
    """PyTorch's is slow on small members. But a CUDA graph can always capture it, and not ours."""
    return _own_matmul(U, V) if U.is_cpu else _torchs_matmul(U, V)


def _torchs_matmul(U: Tensor, V: Tensor) -> Tensor:
    dtype = torch.promote_types(U.dtype, V.dtype)
    with torch._C._DisableAutocast():
        return U * V if U.shape[-1] == 1 else U.to(dtype) @ V.to(dtype)


def _own_matmul(U: Tensor, V: Tensor) -> Tensor:
    """PyTorch would resolve a lazy conjugate in a copy."""
    a, b = U.is_conj(), V.is_conj()
    return OPERATORS["matmul"](U.mH if a else U, V.mH if b else V, adjoint_a=a, adjoint_b=b)


def _summed(matmul: Matmul, U: Tensor, V: Tensor, shape: Sequence[int] | None) -> Tensor:
    """``U @ V``, summed to `shape`. The batch axes that it lacks join the product's own sum."""
    if shape is None or U.shape[:-2] == V.shape[:-2] == tuple(shape[:-2]):
        return matmul(U, V)
    batch = torch.broadcast_shapes(U.shape[:-2], V.shape[:-2])
    kept = (1,) * (len(batch) + 2 - len(shape)) + tuple(shape[:-2])
    shared = [axis for axis, size in enumerate(kept) if size == 1 and batch[axis] != 1]
    if shared:
        last = list(range(-len(shared), 0))
        U, V = (
            _merged(factor.expand(*batch, *factor.shape[-2:]).movedim(shared, last), len(shared) + 1)
            for factor in (U, V.mT)
        )
        V = V.mT
    return matmul(U, V).reshape(shape)


def _merged(tensor: Tensor, count: int) -> Tensor:
    """With so many last axes made one. ``flatten`` fails under ``torch.autograd``'s own vectorisation."""
    return tensor.reshape(*tensor.shape[:-count], math.prod(tensor.shape[-count:]))


def _general(
    dA: Any, dB: Any, A: Any, B: Any, vectors: tuple[bool, bool], adjoint_a: bool = False, adjoint_b: bool = False
) -> Tangent:
    """Operands that are `vectors` get the axis that makes them a row and a column."""
    if vectors[0]:
        dA, A = (x.unsqueeze(-1 if adjoint_a else -2) for x in (dA, A))
    if vectors[1]:
        dB, B = (x.unsqueeze(-2 if adjoint_b else -1) for x in (dB, B))
    if adjoint_a:
        dA, A = dA.mH, A.mH
    if adjoint_b:
        dB, B = dB.mH, B.mH
    dC = _product(_own_matmul, dA, B) + _product(_own_matmul, A, dB)
    dC = dC.squeeze(-2) if vectors[0] else dC
    return dC.squeeze(-1) if vectors[1] else dC


def _of_matmul(dA: Tangent, dB: Tangent, /, A: Tensor, B: Tensor, adjoint_a: bool, adjoint_b: bool) -> Tangent:
    return _general(dA, dB, A, B, (A.ndim == 1, B.ndim == 1), adjoint_a, adjoint_b)


DERIVATIVES = {
    "matmul": Derivative(_of_matmul),
    "matvec": Derivative(lambda dA, dx, /, A, x: _general(dA, dx, A, x, (False, True))),
    "vecdot": Derivative(lambda da, db, /, a, b: _general(da, db, a, b, (True, True), adjoint_a=True)),
}
