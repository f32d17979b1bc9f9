"""Rounding must not pile up in a large matrix, as it does when thousands of terms are subtracted one by one."""

import numpy as np
import pytest

import gpulinalg as gl


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("n", [2048, 2500])
def test_a_large_dominant_system_has_nearly_lapacks_residual(n, dtype):
    """One by one, the ratio here is about 11, and it passes 30 at larger sizes."""
    rng = np.random.default_rng(0)
    A = rng.standard_normal((n, n), np.float32) + n * np.eye(n, dtype=dtype)
    b = rng.standard_normal(n, np.float32)
    x = gl.solve(A, b, strategy="fused").astype(complex)
    scale = np.abs(A).sum(0).max() * np.abs(x).sum() * np.finfo(A.dtype).eps / 2
    assert np.abs(A @ x - b).sum() / scale < 5
