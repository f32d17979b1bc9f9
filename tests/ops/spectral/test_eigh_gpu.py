"""What is particular to the GPU's eigensolvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpulinalg as gl
from gpulinalg._core import route
from tests.gpu.calls import FUSED
from tests.support.backends import on
from tests.support.eigenpairs import assert_eigenpairs, assert_eigenvalues, hard_hermitian
from tests.support.hermitian import with_eigenvalues
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture
def patch(monkeypatch):
    route.forget_plans()
    yield monkeypatch
    route.forget_plans()


@pytest.mark.sanitized
@pytest.mark.parametrize(("dtype", "n"), [("float64", 2), ("float32", 5), ("complex64", 4), ("complex64", 11)])
def test_the_kernels_of_large_batches_in_either_order_of_threads(dtype, n, patch):
    patch.setattr("gpulinalg._gpu.tiling.SPECIALISED_ELEMENTS", 0)
    patch.setattr("gpulinalg._ops.spectral.eigh_gpu._MANY", 0)
    A = np.concatenate([list(hard_hermitian(n, np.dtype(dtype)).values()), gaussian((5, n, n), dtype)])
    forward = FUSED.run(gl.eigh, A, "U")
    assert_eigenpairs(A, *forward, "U")
    patch.setenv("CUDASIM_ORDER", "reverse")  # a real card simply runs it again
    assert same_bits(forward, FUSED.run(gl.eigh, A, "U"))


@on("cuda")
def test_a_batch_that_takes_several_workspaces(backend, patch):
    patch.setattr("gpulinalg._gpu.resident._WORKSPACE_BYTES", 5 * 12 * 12 * 8)
    A = gaussian((13, 12, 12), np.float64)
    assert_eigenpairs(A, *backend.run(gl.eigh, A))


@on("cuda", "looped")
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_syevd_gets_small_members_in_double_precision(backend, dtype):
    """So even the least value is right to its last digit or so."""
    A = with_eigenvalues((3, 9, 9), np.dtype(dtype), np.geomspace(1e-5, 1, 9))
    expected = np.linalg.eigvalsh(A.astype(complex))
    assert_allclose(backend.run(gl.eigh, A).eigenvalues, expected, rtol=np.finfo(dtype).eps)


@on("cuda", "looped")
@pytest.mark.parametrize(("dtype", "n"), [("float32", 3), ("float64", 35)])
def test_a_member_that_cusolver_fails_on_is_redone(backend, dtype, n, patch):
    def fail(working, arguments, info, count):
        cupy.cuda.runtime.memset(arguments[4], 0xFF, n * n * working.itemsize)
        cupy.cuda.runtime.memset(info, 1, 4)

    patch.setattr("gpulinalg._ops.spectral.eigh_cusolver._syevd", fail)
    A = gaussian((3, n, n), dtype)
    assert_eigenpairs(A, *backend.run(gl.eigh, A))
    assert_eigenvalues(A, backend.run(gl.eigvalsh, A))


@pytest.mark.parametrize("n", [3, 32])
def test_a_call_is_one_launch_that_a_graph_can_capture(n):
    host = gaussian((5, n, n), np.float32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        A = cupy.zeros(host.shape, host.dtype)
        out = gl.eigh(A)
        stream.begin_capture()
        gl.eigh(A, out=out)
        graph = stream.end_capture()
        A.set(host)
        graph.launch(stream)
        assert_eigenpairs(host, *FUSED.get(out))
