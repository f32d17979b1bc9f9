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


def units(shape, dtype, seed=0):
    """Random signs, which for complex dtypes include i and -i."""
    choices = np.array([1, -1, 1j, -1j] if np.dtype(dtype).kind == "c" else [1, -1], dtype)
    return np.random.default_rng([seed, *shape]).choice(choices, shape)


def unimodular(count, n, dtype):
    """Matrices whose every minor is 0 or a unit, so that elimination is exact and nearly every pivot is a tie.

    Each says which nodes of a random tree descend from which, with its rows and columns shuffled and signed.
    """
    random = np.random.default_rng([count, n])
    A = np.tile(np.eye(n, dtype=dtype), (count, 1, 1))
    for member in A:
        for node in range(1, n):
            member[node] += member[random.integers(max(node - 4, 0), node)]
        member[:] = member[random.permutation(n)][:, random.permutation(n)]
    return A * units((count, n, 1), dtype) * units((count, 1, n), dtype, 1)


def with_condition(shape, dtype, condition):
    """Matrices of 2-norm 1, whose singular values fall geometrically to ``1 / condition``."""
    *batch, m, n = shape
    k, wide = min(m, n), np.result_type(dtype, np.float64)
    left, right = (np.linalg.qr(gaussian((*batch, size, k), wide, seed)).Q for seed, size in enumerate((m, n)))
    return ((left * np.geomspace(1, 1 / condition, k)) @ right.mT).astype(dtype)


def extreme_exponent(dtype):
    """As far out as LAPACK goes: the rounding errors of such entries are the first to underflow."""
    return -np.finfo(dtype).minexp - np.finfo(dtype).nmant + 2


def scaled(array, exponent):
    """The array times a power of two, exactly, where a complex product might overflow on the way."""
    result = np.ldexp(array.real, exponent).astype(array.dtype)
    if array.dtype.kind == "c":
        result.imag = np.ldexp(array.imag, exponent)
    return result
