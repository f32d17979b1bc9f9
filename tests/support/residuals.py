"""LAPACK's measures of accuracy: errors in the 1-norm, in units of what a stable algorithm may commit."""

import numpy as np
import scipy.linalg

THRESHOLD = 30


def roundoff(dtype):
    return float(np.finfo(dtype).eps) / 2


def wide(array):
    return np.asarray(array, np.result_type(array.dtype, np.float64))


def norm(matrices):
    return np.abs(matrices).sum(axis=-2).max(axis=-1, initial=0)


def assert_small(error, unit):
    """Hold an error to 30 units. NaN fails, and where the unit is 0, so does any error."""
    assert np.isfinite(unit).all(), "the result is not finite"
    with np.errstate(all="ignore"):
        ratio = float(np.max(np.where(error == 0, 0, error / unit), initial=0))
    assert ratio < THRESHOLD, f"the scaled residual is {ratio:.3g}"


def unpack(LU, pivots):
    """`rows`, `L` and `U`, with ``A[rows] = L @ U``."""
    m, n = LU.shape[-2:]
    k, members = min(m, n), int(np.prod(pivots.shape[:-1]))
    orders = [list(range(m)) for _ in range(members)]
    for order, swaps in zip(orders, pivots.reshape(members, k).tolist(), strict=True):
        for row, other in enumerate(swaps):
            order[row], order[other - 1] = order[other - 1], order[row]
    rows = np.array(orders, np.intp).reshape(*pivots.shape[:-1], m)
    return rows, np.tril(LU[..., :k], -1) + np.eye(m, k, dtype=LU.dtype), np.triu(LU[..., :k, :])


def multiply_out(LU, pivots):
    """The matrices that have these factors."""
    rows, L, U = unpack(wide(LU), pivots)
    product, inverse = L @ U, np.argsort(rows)[..., None]
    rank = max(product.ndim, inverse.ndim)
    return np.take_along_axis(np.array(product, ndmin=rank), np.array(inverse, ndmin=rank), axis=-2)


def assert_valid_pivots(pivots, m):
    assert pivots.dtype == np.int32
    assert ((np.arange(1, pivots.shape[-1] + 1) <= pivots) & (pivots <= m)).all(), f"invalid pivots {pivots}"


def assert_product(A, product, dtype):
    A = wide(A)
    assert product.shape == A.shape
    assert_small(norm(product - A), A.shape[-1] * norm(A) * roundoff(dtype))


def assert_factors(A, LU, pivots):
    assert pivots.shape == (*A.shape[:-2], min(A.shape[-2:]))
    assert_valid_pivots(pivots, A.shape[-2])
    assert_product(A, multiply_out(LU, pivots), LU.dtype)


def lapack_factors(A):
    """SciPy's factors of each member, with the pivots counted from 1."""
    LU, pivots = A.copy(), np.empty((*A.shape[:-2], min(A.shape[-2:])), np.int32)
    getrf = scipy.linalg.get_lapack_funcs("getrf", dtype=A.dtype)
    for index in np.ndindex(A.shape[:-2] if A.size else 0):
        LU[index], pivots[index], _ = getrf(A[index])
    return LU, pivots + 1


def assert_lapack_pivots(A, pivots):
    """The pivots equal SciPy's plus 1, up to a column where two candidates are equal but for rounding."""
    LU, expected = lapack_factors(A)
    for index in map(tuple, np.argwhere((pivots != expected).any(axis=-1))):
        step = np.argmax(pivots[index] != expected[index])
        column = LU[index][step:, step] * LU[index][step, step]
        column[0] = LU[index][step, step]
        second, first = np.sort(abs(column.real) + abs(column.imag))[-2:]
        assert first - second <= first * roundoff(A.dtype) ** 0.5, f"{pivots[index]} is not LAPACK's {expected[index]}"


def assert_solves(A, B, X, *, left=True, adjoint=False, vector=False):
    """Each right-hand side on its own: ``|b - A x| / (|A| |x| eps)``."""
    unit = roundoff(X.dtype)
    A, B, X = wide(A), wide(B), wide(X)
    if adjoint:
        A = A.conj().mT
    if vector or B.ndim == 1:
        B, X = B[..., None], X[..., None]
    elif not left:
        B, X = B.mT, X.mT
    if not left:
        A = A.mT
    assert X.shape == np.broadcast_shapes(A.shape[:-2], B.shape[:-2]) + B.shape[-2:]
    assert_small(abs(B - A @ X).sum(axis=-2), norm(A)[..., None] * abs(X).sum(axis=-2) * unit)


def assert_inverse(A, inverse):
    """A stable method keeps the left or the right residual small, but need not keep both."""
    assert inverse.shape == A.shape
    A, X, n = wide(A), wide(inverse), A.shape[-1]
    error = np.minimum(norm(A @ X - np.eye(n)), norm(X @ A - np.eye(n)))
    assert_small(error, norm(A) * norm(X) * n * roundoff(inverse.dtype))


def condition(A):
    A = wide(A)
    return norm(A) * norm(np.linalg.inv(A)) if A.shape[-1] else np.ones(A.shape[:-2])


def assert_slogdet(A, sign, logabsdet):
    """The relative error of a determinant grows with the condition number."""
    expected = np.linalg.slogdet(wide(A))
    assert sign.shape == logabsdet.shape == A.shape[:-2]
    unit = (A.shape[-1] + condition(A)) * roundoff(sign.dtype)
    assert_small(abs(sign - expected.sign), unit)
    assert_small(abs(logabsdet - expected.logabsdet), unit + abs(expected.logabsdet) * roundoff(sign.dtype))


def assert_det(A, det):
    expected = np.linalg.det(wide(A))
    assert det.shape == A.shape[:-2]
    assert_small(abs(det - expected), abs(expected) * (A.shape[-1] + condition(A)) * roundoff(det.dtype))


def lapack_rcond(A):
    A, estimates = wide(A), np.ones(A.shape[:-2])
    if A.size:
        LU, _ = lapack_factors(A / norm(A)[..., None, None])
        gecon = scipy.linalg.get_lapack_funcs("gecon", dtype=A.dtype)
        for index in np.ndindex(estimates.shape):
            estimates[index], _ = gecon(LU[index], 1)
    return estimates


def assert_rcond(A, rcond):
    """From the exact value up to LAPACK's estimate. The error in `rcond` is absolute, as it is a relative distance."""
    assert rcond.shape == A.shape[:-2]
    unit = roundoff(rcond.dtype) * max(A.shape[-1], 1) ** 0.5
    assert_small(np.maximum(1 / condition(A) - rcond, 0), unit)
    assert_small(np.maximum(rcond - lapack_rcond(A), 0), unit)
    assert_small(rcond, 1 / condition(A))


def triangle(A, *, upper, unitriangular=False):
    """The matrix that `solve_triangular` sees."""
    part = np.triu(A, int(unitriangular)) if upper else np.tril(A, -int(unitriangular))
    return part + np.eye(A.shape[-1], dtype=A.dtype) if unitriangular else part
