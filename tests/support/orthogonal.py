"""LAPACK's test matrices and ratios for the factorisations that are made of reflections."""

import numpy as np

from tests.support.matrices import extreme_exponent, gaussian, general, scaled, with_condition
from tests.support.residuals import assert_small, norm, roundoff, wide


def hard_members(m, n, dtype):
    """One of each kind, by name."""
    eps, exponent, A = np.finfo(dtype).eps, extreme_exponent(dtype), general((m, n), dtype)
    rank = max(min(m, n) // 2, 1)
    whole = [np.round(2 * gaussian(shape, dtype)) for shape in ((m, rank), (rank, n))]
    kinds = {
        "random": A,
        "diagonal": A * np.eye(m, n),
        "upper": np.triu(A),
        "lower": np.tril(A),
        "zero": 0 * A,
        "ones": np.ones((m, n)),
        "first column zero": A * (np.arange(n) > 0),
        "last row zero": A * (np.arange(m) < m - 1)[:, None],
        "low rank": whole[0] @ whole[1],
        "ill-conditioned": with_condition((m, n), dtype, (0.1 / eps) ** 0.5),
        "nearly singular": with_condition((m, n), dtype, 0.1 / eps),
        "graded rows": A * np.geomspace(1, eps**3, m)[:, None],
        "graded columns": A * np.geomspace(eps**4, 1, n),
        "tiny": scaled(A, -exponent),
        "huge": scaled(A, exponent),
    }
    return {name: member.astype(dtype) for name, member in kinds.items()}


def near_one(A, *others):
    """In double precision, and all scaled by the power of two that brings each member of `A` near 1."""
    exponents = -np.frexp(np.maximum(abs(A.real), abs(A.imag)).max(axis=(-2, -1), keepdims=True, initial=0))[1]
    return [scaled(wide(array), exponents) for array in (A, *others)]


def assert_orthonormal(Q):
    """Its columns."""
    gram = wide(Q).conj().mT @ wide(Q)
    assert_small(norm(gram - np.eye(Q.shape[-1])), Q.shape[-2] * roundoff(Q.dtype))


def assert_qr(A, Q, R):
    assert A.dtype == Q.dtype == R.dtype
    assert not np.tril(R, -1).any()
    assert not np.diagonal(R, 0, -2, -1).imag.any()
    assert_orthonormal(Q)
    A, scaled_R = near_one(A, R)
    assert_small(norm(wide(Q) @ scaled_R - A), A.shape[-2] * norm(A) * roundoff(R.dtype))


def wild_members(shape, dtype):
    """Sparse, with exponents that spread over more and more of the range."""
    random, (count, *_) = np.random.default_rng(shape), shape
    exponents = random.uniform(-1, 0, shape) * np.linspace(0, -2 * np.finfo(dtype).minexp, count)[:, None, None]
    kept = (random.random(shape) < 0.6) | np.eye(*shape[1:], dtype=bool)
    A = scaled(gaussian(shape, dtype) * kept, exponents.astype(int) + extreme_exponent(dtype))
    A[:, 0, -1] = 2.0 ** extreme_exponent(dtype)
    return A
