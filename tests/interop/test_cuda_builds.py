"""PyTorch's and JAX's own GPU arrays. These need a card, and those libraries' CUDA builds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpulinalg as gl
from tests.support.matrices import gaussian, general

pytestmark = pytest.mark.gpu
A, B = general((50, 6, 6), "float64"), gaussian((50, 6, 2), "float64")
X = np.linalg.solve(A, B)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return torch


def test_tensors_are_solved_on_pytorchs_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b = torch.tensor(A, device="cuda"), torch.tensor(B, device="cuda")
        torch.cuda._sleep(10**8)  # a solve on another stream would not wait for the product
        x = gl.solve_ex(a, 2 * b).result
        assert x.is_cuda
        assert_allclose(x.cpu(), 2 * X, atol=1e-9)


def test_pytorch_replays_a_captured_solve(torch):
    a, b, graph = torch.tensor(A, device="cuda"), torch.tensor(B, device="cuda"), torch.cuda.CUDAGraph()
    gl.solve_ex(a, b)
    with torch.cuda.graph(graph):
        x = gl.solve_ex(a, b).result
    b *= 3
    graph.replay()
    assert_allclose(x.cpu(), 3 * X, atol=1e-9)


def test_gradients_on_a_card(torch):
    import gpulinalg.torch as glt

    a, b = (torch.tensor(array[:2], device="cuda", requires_grad=True) for array in (A, B))
    assert torch.autograd.gradcheck(glt.solve, (a, b))


def test_jax_arrays_stay_on_the_card(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    a, b = (jax.numpy.asarray(array, "float32") for array in (A, B))
    x = gl.solve(a, b)
    assert x.devices() == a.devices()
    assert_allclose(A @ np.asarray(x), B, atol=1e-3)
