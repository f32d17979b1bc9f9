"""Matrices from applications: every Matrix Market file in ../shared/matrices, where that folder exists."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.support import applications, residuals
from tests.support.matrices import gaussian

SINGULAR = ("GD97_b", "gent113")


@pytest.mark.parametrize("name", applications.FILES)
def test_solves_with_a_small_residual_or_is_found_singular(name, backend):
    A = applications.served(backend, gl.inv, name)
    B = A @ gaussian((len(A), 2), A.dtype)
    X, info = backend.run(gl.solve_ex, A, B)
    if name in SINGULAR:
        assert backend.run(gl.rcond, A) < np.finfo(float).eps
        assert np.isnan(X).all() == (info != 0)
    else:
        assert info == 0
        residuals.assert_solves(A, B, X)
