"""Banded matrices in SciPy's layout."""

import numpy as np

from tests.support.matrices import gaussian


def inside(l_and_u, n):
    """Which places of `ab` stand for an element."""
    rows = np.arange(n) + np.arange(-l_and_u[1], l_and_u[0] + 1)[:, None]
    return (rows >= 0) & (rows < n)


def banded(l_and_u, batch, n, dtype, seed=0):
    """Matrices that need pivoting, with NaN in the corners. A random triangle's inverse would overflow."""
    (lower, upper), ab = l_and_u, gaussian((*batch, sum(l_and_u) + 1, n), dtype, seed)
    if lower != upper:
        rows = np.arange(n) + np.arange(-upper, lower + 1)[:, None]
        ab[..., upper, :] += 2 * np.sign(ab[..., upper, :]) * (lower + upper) ** 0.5
        ab *= 4.0 ** (rows % 3)
    return np.where(inside(l_and_u, n), ab, np.nan).astype(dtype)


def diagonals(ab):
    """`dl`, `d` and `du`."""
    return [np.ascontiguousarray(line) for line in (ab[..., 2, :-1], ab[..., 1, :], ab[..., 0, 1:])]


def whole(l_and_u, ab):
    (row, column), n = np.nonzero(inside(l_and_u, ab.shape[-1])), ab.shape[-1]
    A = np.zeros((*ab.shape[:-2], n, n), ab.dtype)
    A[..., column + row - l_and_u[1], column] = ab[..., row, column]
    return A


def whole_tridiagonal(dl, d, du):
    n, index = d.shape[-1], np.arange(d.shape[-1])
    A = np.zeros((*np.broadcast_shapes(dl.shape[:-1], d.shape[:-1], du.shape[:-1]), n, n), np.result_type(dl, d, du))
    A[..., index[1:], index[:-1]], A[..., index, index], A[..., index[:-1], index[1:]] = dl, d, du
    return A
