"""LAPACK's kinds of Hermitian matrix, and its ratios for their eigenvalues and eigenvectors."""

import numpy as np

from tests.support.hermitian import hermitian, with_eigenvalues
from tests.support.matrices import gaussian, scaled
from tests.support.orthogonal import assert_orthonormal, hard_members, near_one
from tests.support.residuals import assert_small, norm, roundoff, wide


def hard_hermitian(n, dtype):
    """One of each kind, by name."""
    info, steps, A = np.finfo(dtype), np.arange(n), hermitian(gaussian((n, n), dtype))
    eps, signs, beside, grades = float(info.eps), (-1) ** steps, np.eye(n, k=-1), np.geomspace(1, info.eps**2, n)
    spectra = {
        "evenly spaced": signs * np.linspace(1, eps, n),
        "geometric": signs * np.geomspace(1, eps, n),
        "clustered at 0": signs * np.where(steps, eps, 1),
        "clustered at 1": 1 + eps * steps,
        "repeated": steps % 3 - 1,
    }
    kinds = hard_members(n, n, dtype) | {name: with_eigenvalues((n, n), dtype, w) for name, w in spectra.items()}
    kinds |= {
        "identity": np.eye(n),
        "nearly the identity": np.eye(n) + 2 * eps * A,
        "exchange": np.eye(n)[::-1],
        "zero diagonal": beside,
        "Wilkinson": np.diag(abs(steps - (n - 1) / 2)) + beside,
        "glued": np.diag(steps % 3) + beside * np.where(steps % 3 == 2, eps**0.5, 1),
        "blocks": A * (steps[:, None] // 2 == steps // 2),
        "graded down": A * np.outer(grades, grades),
        "graded up": A * np.outer(grades, grades)[::-1, ::-1],
        "underflowing squares": np.diag(steps == 0) + A * float(info.tiny) ** 0.5,
        "nearly overflowing": A / norm(A) * (float(info.max) / 2),
        "nearly subnormal": scaled(A, info.minexp + 1),
    }
    return {name: hermitian(member.astype(dtype)) for name, member in kinds.items()}


def assert_eigenvalues(A, values, UPLO="L"):
    assert (values.shape, values.dtype) == (A.shape[:-1], A.real.dtype)
    assert (values[..., :-1] <= values[..., 1:]).all()
    whole, found = near_one(hermitian(A, UPLO == "U"), values[..., None])
    expected, _ = np.linalg.eigh(whole)  # without vectors, LAPACK goes wrong where squares underflow
    error = abs(found[..., 0] - expected).max(axis=-1, initial=0)
    assert_small(error, A.shape[-1] * norm(whole) * roundoff(A.dtype))


def assert_eigenpairs(A, values, V, UPLO="L"):
    assert (V.shape, V.dtype) == (A.shape, A.dtype)
    assert_eigenvalues(A, values, UPLO)
    assert_orthonormal(V)
    whole, row = near_one(hermitian(A, UPLO == "U"), values[..., None, :])
    assert_small(norm(wide(V) * row @ wide(V).conj().mT - whole), A.shape[-1] * norm(whole) * roundoff(A.dtype))
