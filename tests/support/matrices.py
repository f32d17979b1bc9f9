"""Seeded random operands."""

import numpy as np


def gaussian(shape, dtype, seed=0):
    dtype = np.dtype(dtype)
    parts = np.random.default_rng([seed, *shape]).standard_normal((2 if dtype.kind == "c" else 1, *shape))
    return np.array((parts[0] + 1j * parts[1]) / 2**0.5 if dtype.kind == "c" else parts[0], dtype)


def general(shape, dtype, seed=0):
    """Matrices that need pivoting, scaled so that the determinant stays near 1 at any size."""
    return gaussian(shape, dtype, seed) * (np.e / max(shape[-1], 1)) ** 0.5


def needing_no_pivots(shape, dtype, seed=0):
    """Diagonally dominant matrices with scaled rows: elimination is stable as they are, yet pivoting would swap."""
    m, n = shape[-2:]
    rest = gaussian(shape, dtype, seed)
    rest /= 2 * abs(rest).sum(axis=-1, keepdims=True)
    phases = np.sign(gaussian((*shape[:-1], 1), dtype, seed))
    return ((np.eye(m, n) + rest) * phases * 8.0 ** (np.arange(m)[:, None] % 3 - 1)).astype(dtype)


def triangular(shape, dtype, *, upper, unitriangular=False, seed=0):
    """Well-conditioned triangles, with NaN wherever they must not be read."""
    n = shape[-1]
    diagonal = gaussian((*shape[:-1], 1), dtype, seed)
    A = gaussian(shape, dtype, seed) / max(n, 1) ** 0.75 + np.eye(n) * (diagonal + np.sign(diagonal))
    unread = np.tri(n, k=0 if unitriangular else -1, dtype=bool)
    return np.where(unread if upper else unread.T, np.nan, A).astype(dtype)
