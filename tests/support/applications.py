"""Matrices from applications: the Matrix Market files in ../shared/matrices, where that folder exists."""

import functools

import numpy as np
import pytest
import scipy.io

from tests.support.processes import ROOT

FILES = {path.stem: path for path in sorted((ROOT.parent / "shared" / "matrices").glob("*.mtx"))}
LARGEST_ON_GPU = 120


@functools.cache
def load(name):
    A = scipy.io.mmread(FILES[name]).toarray()
    return A.astype(np.result_type(A, np.float64))


def served(backend, function, name):
    """The matrix, or a skip."""
    if name not in FILES:
        pytest.skip("there is no folder of matrices")
    A = load(name)
    if backend.on_gpu and len(A) > LARGEST_ON_GPU:
        pytest.skip("too large for a simulated GPU")
    if not backend.serves(function, A):
        pytest.skip("the strategy does not serve this size")
    return A
