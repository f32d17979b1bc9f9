"""Matrices from applications: every Matrix Market file in ../shared/matrices, where that folder exists."""

import functools

import numpy as np
import pytest
import scipy.io

import gpulinalg as gl
from tests.support import residuals
from tests.support.matrices import gaussian
from tests.support.processes import ROOT

FILES = sorted((ROOT.parent / "shared" / "matrices").glob("*.mtx"))
LARGEST_ON_GPU = 120
SINGULAR = ("GD97_b", "gent113")


@functools.cache
def load(path):
    A = scipy.io.mmread(path).toarray()
    return A.astype(np.result_type(A, np.float64))


@pytest.mark.skipif(not FILES, reason="there is no folder of matrices")
@pytest.mark.parametrize("path", FILES or [None], ids=lambda path: path and path.stem)
def test_solves_with_a_small_residual_or_is_found_singular(path, backend):
    A = load(path)
    if backend.on_gpu and len(A) > LARGEST_ON_GPU:
        pytest.skip("too large for a simulated GPU")
    B = A @ gaussian((len(A), 2), A.dtype)
    if not backend.serves(gl.solve_ex, A, B):
        pytest.skip("the strategy does not serve this size")
    X, info = backend.run(gl.solve_ex, A, B)
    if path.stem in SINGULAR:
        assert backend.run(gl.rcond, A) < np.finfo(float).eps
        assert np.isnan(X).all() == (info != 0)
    else:
        assert info == 0
        residuals.assert_solves(A, B, X)
