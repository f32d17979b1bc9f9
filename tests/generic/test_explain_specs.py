"""`explain` for arrays that do not exist."""

import numpy as np
import pytest
import sympy

import gpulinalg as gl
from gpulinalg.meta import Spec


def test_a_spec_is_explained_as_its_array_is():
    A = np.zeros((1000, 6, 6))
    assert gl.explain(gl.inv, Spec(A.shape, A.dtype)) == gl.explain(gl.inv, A)


def test_a_batch_too_large_to_allocate_can_be_explained():
    assert gl.explain(gl.solve, Spec((10**12, 4, 4), "f8"), np.ones(4)).kernel == "SIMD lanes"


@pytest.mark.parametrize("strategy", ["auto", "fused"])
@pytest.mark.parametrize(("n", "kernel"), [(40, "a matrix per team"), (300, "own panels")])
def test_a_gpu_that_this_machine_lacks_can_be_explained(n, kernel, strategy):
    assert gl.explain(gl.inv, Spec((1000, n, n), "f8", "cuda:99"), strategy=strategy).kernel.startswith(kernel)


def test_a_symbolic_size_is_refused():
    with pytest.raises(TypeError, match="as numbers"):
        gl.explain(gl.inv, Spec((sympy.Symbol("batch"), 4, 4), "f8"))
