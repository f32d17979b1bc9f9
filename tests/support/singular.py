"""Seeded batches of exactly singular matrices, by kind. It imports nothing of the tests, as a benchmark uses it too."""

import numpy as np


def _draw(rng, shape, dtype, whole=False):
    parts = rng.integers(-9, 10, (2, *shape)) if whole else rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def _dependent_rows(count, n, dtype, *, sparse=False, combined=False):
    rng = np.random.default_rng([count, n, sparse, combined])
    A = _draw(rng, (count, n, n), dtype, whole=combined)
    if sparse:
        A *= (rng.random(A.shape) < min(0.5, 2.5 / n)) | np.eye(n, dtype=bool)
    members, target = np.arange(count), rng.integers(n, size=count)
    first, second = (A[members, (target + rng.integers(1, n, count)) % n] for _ in range(2))
    A[members, target] = 3 * first - 2 * second if combined else first
    return A


def _low_rank(count, n, dtype, rank):
    rng = np.random.default_rng([count, n, rank])
    return _draw(rng, (count, n, rank), dtype, whole=True) @ _draw(rng, (count, rank, n), dtype, whole=True)


def _sparse(*size):
    return _dependent_rows(*size, sparse=True, combined=True)


def _scaled(A, axis, reach=20):
    exponents = np.random.default_rng([*A.shape, -axis]).integers(-reach, reach, A.shape[:-1])
    return A * np.expand_dims(2.0**exponents, axis).astype(A.dtype)


KINDS = {
    "equal rows": _dependent_rows,
    "equal columns": lambda *size: _dependent_rows(*size).mT,
    "integers, rank n - 1": lambda count, n, dtype: _low_rank(count, n, dtype, n - 1),
    "integers, rank n / 2": lambda count, n, dtype: _low_rank(count, n, dtype, n // 2),
    "sparse, equal rows": lambda *size: _dependent_rows(*size, sparse=True),
    "sparse, dependent rows": _sparse,
    "sparse, dependent columns": lambda *size: _sparse(*size).mT,
    "equal rows, scaled rows": lambda *size: _scaled(_dependent_rows(*size), -1),
    "equal rows, scaled columns": lambda *size: _scaled(_dependent_rows(*size), -2),
}
# Beyond n = 32, a few in a hundred of these are missed.
ALL_KINDS = KINDS | {
    "sparse, scaled rows": lambda *size: _scaled(_sparse(*size), -1),
    "sparse, scaled columns": lambda *size: _scaled(_sparse(*size), -2),
    "sparse, scaled rows and columns": lambda *size: _scaled(_scaled(_sparse(*size), -1, 10), -2, 10),
}
