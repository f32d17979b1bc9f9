"""The products of which the later families' gradients are made."""

import numpy as np
import torch
from torch import Tensor

from gpulinalg._core.autograd import Operator
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import threads
from gpulinalg._cpu.arrays import allocator
from gpulinalg._ops.products.outer import outer as fill_outer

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
    """``U @ V`` on a range of diagonals. Our operator has no gradient, and would keep a compiler from fusing."""
    lowest, highest = diagonals
    if U.shape[-1] == 1 and U.is_cpu and not (torch.is_grad_enabled() or torch.compiler.is_compiling()):
        return _OUTER(U, V, lowest=lowest, highest=highest)
    whole = U * V if U.shape[-1] == 1 else U @ V
    if diagonals == ALL:
        return whole
    return whole.triu(lowest) if highest == FAR else whole.tril(highest)


def outer(U: Tensor, V: Tensor, *, lowest: int, highest: int) -> Tensor:
    """Columns times rows on the CPU, on the diagonals from `lowest` to `highest`."""
    spec = _outer_rule(U, V)
    u, v = (
        np.ascontiguousarray(np.broadcast_to(x.numpy(force=True), (*spec.shape[:-2], *x.shape[-2:])), spec.dtype)
        for x in (U, V)
    )
    (result,) = allocator([spec])()
    fill_outer(u, v, result, lowest, highest, threads.limit())
    return torch.from_numpy(result)


def _outer_rule(U: Tensor, V: Tensor, **_: int) -> Spec:
    return Spec(torch.broadcast_shapes(U.shape, V.shape), str(torch.result_type(U, V)).removeprefix("torch."))


_OUTER = Operator(outer, _outer_rule, Signature.parse("U(m,1), V(1,n) -> product(m,n)"))
