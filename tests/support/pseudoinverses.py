"""Judges least squares and pseudo-inverses by an SVD in double precision, in the units of perturbation theory."""

import numpy as np

from tests.support.residuals import assert_small, roundoff, wide


def lengths(columns):
    return np.linalg.norm(columns, axis=-2)


def truncated(A, rtol=None):
    """The pseudo-inverse in two factors, which solve stably in turn; the rank; the norm; the condition number."""
    rtol = max(A.shape[-2:]) * np.finfo(A.dtype).eps if rtol is None else rtol
    U, S, Vh = np.linalg.svd(wide(A), full_matrices=False)
    size = S.max(axis=-1, keepdims=True, initial=0)
    inverses = np.divide(1, S, out=np.zeros_like(S), where=rtol * size < S)
    condition = np.maximum(size * inverses.max(axis=-1, keepdims=True, initial=0), 1)
    return (Vh.conj().mT * inverses[..., None, :], U.conj().mT), np.count_nonzero(inverses, axis=-1), size, condition


def assert_pseudoinverse(A, X, rtol=None):
    (left, right), _, size, condition = truncated(A, rtol)
    wanted = left @ right
    assert (X.shape, X.dtype) == (wanted.shape, A.dtype)
    unit = max(A.shape[-2:]) ** 0.5 * roundoff(A.dtype) * condition**2 / np.where(size, size, np.inf)
    assert_small(lengths(X - wanted), unit)


def assert_least_squares(A, B, X, residuals, rank, rtol=None):
    """The residual is held to backward stability, and the solution to Wedin's bound."""
    (left, right), ranks, size, condition = truncated(A, rtol)
    wanted, eps = left @ (right @ B), max(A.shape[-2:]) ** 0.5 * roundoff(A.dtype)
    assert (X.shape, X.dtype, residuals.dtype, rank.dtype) == (wanted.shape, A.dtype, A.real.dtype, np.int32)
    np.testing.assert_array_equal(rank, np.broadcast_to(ranks.astype(np.int32), X.shape[:-2]), strict=True)
    least, reach = lengths(B - wide(A) @ wanted), lengths(wide(B)) + size * lengths(wanted)
    assert_small(lengths(X - wanted), eps * condition * (reach + condition * least) / np.where(size, size, np.inf))
    assert residuals.shape == least.shape
    for found in (np.sqrt(residuals), lengths(B - wide(A) @ X)):
        assert_small(abs(found - least), eps * reach)
