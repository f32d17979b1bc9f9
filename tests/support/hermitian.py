"""Positive definite operands, and LAPACK's measures for their factors."""

import numpy as np

from tests.support import residuals
from tests.support.matrices import gaussian


def positive_definite(shape, dtype, seed=0):
    """Exactly Hermitian, with eigenvalues from 1/4 to about 4."""
    G = gaussian(shape, np.result_type(dtype, np.float64), seed)
    return hermitian((G @ G.conj().mT / max(shape[-1], 1) + np.eye(shape[-1]) / 4).astype(dtype))


def with_eigenvalues(shape, dtype, eigenvalues):
    Q = np.linalg.qr(gaussian(shape, np.result_type(dtype, np.float64))).Q
    return hermitian(((Q * eigenvalues) @ Q.conj().mT).astype(dtype))


def damaged(n, dtype):
    """A healthy batch, the same with every other member damaged, and their info."""
    healthy = positive_definite((19, n, n), dtype)
    A, info, last, middle = healthy.copy(), np.zeros(19, np.int32), n - 1, n // 2
    for member, (row, column, value) in zip(
        range(1, 19, 2),
        [
            (0, 0, 0),
            (0, 0, -1),
            (middle, middle, 0),
            (last, last, -1),
            (last, last, np.nan),
            (middle, 0, np.nan),
            (last, middle, np.nan),
            (last, 0, -np.inf),
            (middle, max(middle - 1, 0), -100),
        ],
        strict=True,
    ):
        A[member, row, column] = A[member, column, row] = value
        info[member] = row + 1
    return healthy, A, info


def hermitian(A, upper=False):
    """The matrix that Cholesky sees."""
    strict = np.triu(A, 1) if upper else np.tril(A, -1)
    return np.where(np.eye(A.shape[-1], dtype=bool), A.real, strict + strict.conj().mT)


def one_triangle(A, upper=False):
    """With NaN in the other."""
    below = np.tri(A.shape[-1], k=-1, dtype=bool)
    return np.where(below if upper else below.T, np.nan, A)


def only_what_is_read(A, upper=False):
    """With NaN in the other triangle, and in the imaginary part of the diagonal."""
    A, diagonal = one_triangle(A, upper), np.arange(A.shape[-1])
    if A.dtype.kind == "c":
        A.imag[..., diagonal, diagonal] = np.nan
    return A


def lapack_factor(A, upper=False):
    return np.linalg.cholesky(residuals.wide(A), upper=upper).astype(A.dtype)


def multiply_out(factor, upper=False):
    factor = residuals.wide(residuals.triangle(factor, upper=upper))
    return factor.conj().mT @ factor if upper else factor @ factor.conj().mT


def assert_factor(A, factor, upper=False):
    assert factor.dtype == A.dtype
    assert not (np.tril(factor, -1) if upper else np.triu(factor, 1)).any(), "the other triangle is not exactly 0"
    diagonal = factor.diagonal(0, -2, -1)
    assert (diagonal.real > 0).all()
    assert not diagonal.imag.any()
    residuals.assert_product(hermitian(A, upper), multiply_out(factor, upper), A.dtype)
