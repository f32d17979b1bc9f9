"""Matrices with given singular values, and LAPACK's ratios for the SVD."""

import numpy as np

from tests.support.matrices import gaussian
from tests.support.orthogonal import assert_orthonormal, near_one
from tests.support.residuals import assert_small, norm, roundoff, wide


def with_values(shape, dtype, values):
    *batch, m, n = shape
    k, double = min(m, n), np.result_type(dtype, np.float64)
    left, right = (np.linalg.qr(gaussian((*batch, size, k), double, seed)).Q for seed, size in enumerate((m, n)))
    return ((left * values) @ right.mT).astype(dtype)


def _near_one(A, S):
    """Both times the power of two that keeps the checks in range, and what underflow has cost S."""
    least = np.full((*A.shape[:-2], 1, 1), np.finfo(S.dtype).smallest_subnormal)
    A, S, lost = near_one(A, S[..., None], least)
    return A, S[..., 0], lost[..., 0, 0]


def assert_values(A, S):
    assert (S.dtype, S.shape) == (np.finfo(A.dtype).dtype, (*A.shape[:-2], min(A.shape[-2:])))
    assert not np.signbit(S).any()
    assert (S[..., :-1] >= S[..., 1:]).all()
    eps, (A, S, lost) = roundoff(S.dtype), _near_one(A, S)
    wanted = np.linalg.svdvals(A)
    unit = max(A.shape[-2:]) * eps * wanted.max(axis=-1, initial=0) + lost
    assert_small(abs(S - wanted).max(axis=-1, initial=0), unit)


def assert_svd(A, result, full_matrices):
    (U, S, Vh), (*batch, m, n) = result, A.shape
    k, eps = min(m, n), roundoff(A.dtype)
    assert U.dtype == Vh.dtype == A.dtype
    assert (U.shape, Vh.shape) == ((*batch, m, m if full_matrices else k), (*batch, n if full_matrices else k, n))
    assert_values(A, S)
    assert_orthonormal(U)
    assert_orthonormal(Vh.mT)
    U, Vh, (A, S, lost) = wide(U), wide(Vh), _near_one(A, S)
    assert_small(norm(U[..., :k] * S[..., None, :] @ Vh[..., :k, :] - A), max(m, n) * (norm(A) * eps + lost))
