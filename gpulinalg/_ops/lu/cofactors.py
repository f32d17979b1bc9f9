"""The first two derivatives of the determinant, which exist for singular matrices too.

``det(A) * inv(A).mT`` is accurate only beside its largest element, and a badly scaled matrix has cofactors of many
sizes. So a member that is not well conditioned is equilibrated, and if that does not cure it, eliminated with
complete pivoting, which needs no inverse. Its second derivative comes from the SVD.
"""

import functools

import torch
from torch import Tensor

from gpulinalg._core.operation import OPERATIONS
from gpulinalg._ops.lu.determinant import det
from gpulinalg._ops.lu.factor import lu_factor_ex
from gpulinalg._ops.lu.solve import lu_solve
from gpulinalg._ops.products.api import matmul, matvec, vecdot
from gpulinalg._ops.triangular.api import solve_triangular

inv_ex, svd = (OPERATIONS[name].function for name in ("inv_ex", "svd"))  # of later families

# Condition numbers in the Frobenius norm, over n, up to which the inverse serves.
_TRUSTED_AS_GIVEN = 2**8
_TRUSTED_EQUILIBRATED = 2**26  # in double precision; a row's scale then cannot make a pivot of rounding errors
_LARGEST_STEP = 1000  # of an exponent, so that the power of two is a normal number


def cofactors(A: Tensor, determinant: Tensor, *, strategy: str = "auto") -> Tensor:
    result, redone = _transposed_inverse(A, determinant, strategy)
    result.mul_(determinant[..., None, None])
    if redone is not None:
        result[redone] = _of_equilibrated(_wide(A[redone])).to(result.dtype)
    return result


def cofactor_changes(A: Tensor, E: Tensor, *, strategy: str = "auto") -> Tensor:
    """The derivative of the cofactors along `E`."""
    determinant = det(A, strategy=strategy)
    inverse, redone = _transposed_inverse(A, determinant, strategy)
    moved = matmul(inverse, E.mT)
    result = matmul(moved, inverse).neg_().addcmul_(inverse, moved.diagonal(0, -2, -1).sum(-1)[..., None, None])
    result.mul_(determinant[..., None, None])
    if redone is not None:
        redone, matrices = redone.expand(result.shape[:-2]), torch.broadcast_tensors(A, E)
        result[redone] = _changes_by_svd(*(_wide(x[redone]) for x in matrices)).to(result.dtype)
    return result


def _transposed_inverse(A: Tensor, determinant: Tensor, strategy: str) -> tuple[Tensor, Tensor | None]:
    """That, and the finite members for which it or the determinant cannot be trusted, if there are any."""
    inverse, size = inv_ex(A.mT, strategy=strategy).inverse, determinant.abs()
    limits = torch.finfo(size.dtype)
    redone = ~(_is_conditioned(A, inverse, _TRUSTED_AS_GIVEN) & (size == size.clamp(limits.tiny, limits.max)))
    if not redone.any():
        return inverse, None
    redone[redone.clone()] = A[redone].isfinite().flatten(-2).all(-1)
    return inverse, redone


def _invert(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The determinant and the inverse must share their factors: only then do the errors of a tiny pivot cancel."""
    LU, pivots, _ = lu_factor_ex(A)
    return LU, pivots, lu_solve(LU, pivots, _identity(LU), check_errors=False)


def _is_conditioned(A: Tensor, inverse: Tensor, limit: float) -> Tensor:
    squares = [vecdot(flat, flat).real for flat in (A.to(inverse.dtype).flatten(-2), inverse.flatten(-2))]
    return squares[0] * squares[1] <= (limit * A.shape[-1]) ** 2


def _equilibrated(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scale rows, then columns, by powers of two. Also the exponents taken from each element, and from its cofactor."""
    sizes = _parts(A).abs().amax(-1).log2().floor()
    rows = sizes.amax(-1, keepdim=True).nan_to_num(neginf=0)
    columns = (sizes - rows).amax(-2, keepdim=True).nan_to_num(neginf=0)
    of_determinant = rows.sum(-2, keepdim=True) + columns.sum(-1, keepdim=True)
    return _shifted(A, -rows - columns), rows + columns, of_determinant - rows - columns


def _of_equilibrated(A: Tensor) -> Tensor:
    A, _, of_cofactors = _equilibrated(A)
    LU, pivots, result = _invert(A)
    swapped = pivots != torch.arange(1, A.shape[-1] + 1, device=A.device)
    factors = LU.diagonal(0, -2, -1) * (1 - 2 * swapped)
    hard = ~_is_conditioned(A, result, _TRUSTED_EQUILIBRATED)
    if hard.any():
        result[hard], factors[hard] = _factored_adjugate(A[hard])

    fraction, exponent = _product(factors)
    return _shifted(result.mT * fraction[:, None, None], exponent[:, None, None] + of_cofactors)


def _changes_by_svd(A: Tensor, E: Tensor) -> Tensor:
    """At a diagonal matrix, the second derivatives are the products of all its elements but two."""
    A, of_elements, of_cofactors = _equilibrated(A)
    (U, S, Vh), diagonal = svd(A), _identity(A).bool()
    logs = S.log2()[:, None, :].masked_fill(diagonal, 0)
    pad = torch.nn.functional.pad
    logs = pad(logs[..., :-1].cumsum(-1), (1, 0)) + pad(logs[..., 1:].flip(-1).cumsum(-1).flip(-1), (0, 1))
    logs = logs.masked_fill(diagonal, -torch.inf)
    exponent = logs.amax((-2, -1), keepdim=True).nan_to_num(neginf=0).round()
    products = (logs - exponent).exp2()
    turned = matmul(matmul(U.mH, _shifted(E, -of_elements)), Vh.mH)
    changes = torch.diag_embed(matvec(products, turned.diagonal(0, -2, -1))) - products * turned.mT
    changes = matmul(matmul(U.conj(), changes), Vh.conj()) * (det(U) * det(Vh))[:, None, None]
    return _shifted(changes, exponent + of_cofactors)


def _factored_adjugate(A: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix, and n factors that make it the adjugate.

    With ``A[rows][:, columns] = L @ D @ U`` and unit triangles, only the adjugate of the diagonal ``D`` is needed.
    That is the product of all pivots but the last and smallest, times the last over each.
    """
    LU, rows, columns, sign = _eliminate(A)
    pivots = LU.diagonal(0, -2, -1)
    divisors = pivots.masked_fill(pivots == 0, 1)  # the row and column of such a pivot are zero
    weights, factors = pivots[:, -1:] / divisors, pivots.clone()
    weights[:, -1], factors[:, -1] = 1, sign
    substitute = functools.partial(solve_triangular, unitriangular=True, check_errors=False)
    lower = substitute(LU, _identity(A)[rows], upper=False)
    both = substitute(LU / divisors[..., None], weights[..., None] * lower, upper=True)
    return both.take_along_dim(columns.argsort()[..., None], -2), factors


def _eliminate(A: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """LU with complete pivoting: the factors, the orders of the rows and columns, and the sign of those orders."""
    count, n = A.shape[:2]
    LU, terms = A.clone(), A.abs()  # the sum of the moduli of all that went into each element
    members = torch.arange(count, device=A.device)
    rows, columns = torch.arange(n, device=A.device).repeat(2, count, 1)
    sign = torch.ones_like(members)
    for k in range(n - 1):
        largest = LU[:, k:, k:].abs().flatten(1).argmax(1)
        for index, arrays in (
            (k + largest // (n - k), (LU, terms, rows)),
            (k + largest % (n - k), (LU.mT, terms.mT, columns)),
        ):
            sign[index != k] *= -1
            for array in arrays:
                array[members, index], array[:, k] = array[:, k].clone(), array[members, index]
        pivot, rest, rest_terms = LU[:, k, k, None], LU[:, k + 1 :, k + 1 :], terms[:, k + 1 :, k + 1 :]
        LU[:, k + 1 :, k] /= pivot.masked_fill(pivot == 0, 1)
        update = LU[:, k + 1 :, k, None] * LU[:, None, k, k + 1 :]
        rest -= update
        rest_terms += update.abs()
        # What is left of a cancellation must not outrank, as a pivot, a true element on a smaller scale.
        rest.masked_fill_(rest.abs() <= (k + 2) * torch.finfo(terms.dtype).eps * rest_terms, 0)
    return LU, rows, columns, sign


def _product(factors: Tensor) -> tuple[Tensor, Tensor]:
    """Along the last axis, as a fraction and a power of two. Each partial product is kept near 1."""
    exponents = factors.abs().log2().nan_to_num(neginf=0).cumsum(-1).round()
    steps = exponents.diff(prepend=torch.zeros_like(exponents[:, :1]))
    return _shifted(factors, -steps).cumprod(-1)[:, -1], exponents[:, -1]


def _shifted(values: Tensor, exponents: Tensor) -> Tensor:
    """``values * 2**exponents``, where the power alone may be out of range."""
    parts = _parts(values)
    for _ in range(3):  # enough to cross the whole range
        step = exponents.clamp(-_LARGEST_STEP, _LARGEST_STEP)
        parts, exponents = parts * step.exp2()[..., None], exponents - step
    return torch.view_as_complex(parts.contiguous()) if values.is_complex() else parts[..., 0]


def _parts(values: Tensor) -> Tensor:
    """The real part, and the imaginary one if there is one, along a new last axis."""
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values[..., None]


def _wide(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float64))


def _identity(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)
