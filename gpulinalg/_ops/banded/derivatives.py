"""The derivatives of the banded solves."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from gpulinalg._core.autograd import OPERATORS, Derivative, Tangent
from gpulinalg._ops.triangular.derivatives import solved


def _band_product(dab: Tangent, X: Tensor, lower: int, upper: int) -> Tangent:
    """A matrix in the layout of `ab`, times `X`. The corners fall outside the product."""
    n, width, pad = X.shape[-2], lower + upper + 1, torch.nn.functional.pad

    def linear(ab: Tensor) -> Tensor:
        terms = (pad(ab[..., i, :, None] * X, (0, 0, i, width - 1 - i)) for i in range(width))
        return sum(terms, X.new_zeros(())).narrow(-2, upper, n)

    def adjoint(gradient: Tensor) -> Tensor:
        padded = pad(gradient, (0, 0, upper, lower))
        return torch.stack([_row_dots(X, padded.narrow(-2, i, n)) for i in range(width)], -2)

    return dab.through(linear, adjoint)


def _row_dots(X: Tensor, Y: Tensor) -> Tensor:
    terms = X.conj() * Y
    return terms.squeeze(-1) if X.shape[-1] == 1 else terms.sum(-1)


def _diagonal_product(diagonal: Tangent, X: Tensor, offset: int) -> Tangent:
    """The matrix that has only this diagonal, times `X`."""
    above, below = min(max(offset, 0), X.shape[-2]), min(max(-offset, 0), X.shape[-2])
    rows = X.narrow(-2, above, X.shape[-2] - above - below)
    return diagonal.through(lambda x: x[..., None] * rows, partial(_row_dots, rows)).padded(-2, below, above)


def _solve_tridiagonal(
    ddl: Tangent, dd: Tangent, ddu: Tangent, dB: Tangent, /, dl: Tensor, d: Tensor, du: Tensor, X: Tensor, strategy: str
) -> Tangent:
    def solve(rhs: Tensor, adjoint: bool) -> Tensor:
        diagonals = (du.conj(), d.conj(), dl.conj()) if adjoint else (dl, d, du)
        return OPERATORS["solve_tridiagonal"](*diagonals, rhs, check_errors=False, strategy=strategy)

    moved = _diagonal_product(ddl, X, -1) + _diagonal_product(dd, X, 0) + _diagonal_product(ddu, X, 1)
    return solved(solve, dB - moved)


def _solve_banded(
    dab: Tangent, dB: Tangent, /, ab: Tensor, X: Tensor, l_and_u: Sequence[int], strategy: str
) -> Tangent:
    lower, upper = l_and_u

    def solve(rhs: Tensor, adjoint: bool) -> Tensor:
        bands, widths = (_mirrored(ab, lower, upper).conj(), (upper, lower)) if adjoint else (ab, l_and_u)
        return OPERATORS["solve_banded"](bands, rhs, l_and_u=widths, check_errors=False, strategy=strategy)

    return solved(solve, dB - _band_product(dab, X, lower, upper))


def _mirrored(ab: Tensor, lower: int, upper: int) -> Tensor:
    """The bands of the transpose. What rolls round lands in a corner, which is not read."""
    return torch.stack([ab[..., upper - k, :].roll(-k, -1) for k in range(-lower, upper + 1)], -2)


DERIVATIVES = {"solve_tridiagonal": Derivative(_solve_tridiagonal), "solve_banded": Derivative(_solve_banded)}
