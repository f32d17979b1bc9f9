"""What only a GPU's Cholesky has: the routes through a team, and the members that the libraries do not get to judge."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.gpu.calls import BATCHED, FUSED, LOOPED, each_strategy
from tests.support import hermitian, residuals
from tests.support.hermitian import positive_definite
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, scaled, units

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

each_library = pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)
POS = {"assume_a": "pos"}


def replace_potrf(monkeypatch, backend, around):
    """`around` gets the first member's matrix and info on the device, and what runs the library."""
    library = getattr(pytest.importorskip("gpulinalg._gpu.libraries"), backend.strategy.title())
    potrf = library.potrf

    def at(address, shape, dtype):
        memory = cupy.cuda.UnownedMemory(address, np.prod(shape) * np.dtype(dtype).itemsize, None)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    def replaced(self, a, n, infos):
        around(at(a.address, (n, n), self.dtype), at(infos, (1,), np.int32), lambda: potrf(self, a, n, infos))

    monkeypatch.setattr(library, "potrf", replaced)


@each_strategy
@pytest.mark.parametrize("n", [5, 17, 41])
def test_an_inverse_is_exactly_hermitian(backend, n):
    inverse = backend.run(gl.inv, positive_definite((3, n, n), "complex64"), **POS)
    assert_array_equal(inverse, inverse.conj().mT)


@pytest.mark.parametrize("n", [17, 41])
@pytest.mark.parametrize("nrhs", [1, 2, 3, 150])
@pytest.mark.parametrize("upper", [False, True])
def test_both_kinds_of_sweep_conjugate_a_given_diagonal(n, nrhs, upper, monkeypatch):
    """With one multiprocessor, a team takes several chunks of the columns."""
    probe = pytest.importorskip("gpulinalg._gpu.probe")
    monkeypatch.setattr(probe, "card", lambda device, card=probe.card: card(device)._replace(processors=1))
    A, B = positive_definite((13, n, n), "complex64"), gaussian((13, n, nrhs), "complex64")
    L = hermitian.lapack_factor(A) * units((13, 1, n), "complex64")
    residuals.assert_solves(A, B, FUSED.run(gl.cholesky_solve, L.conj().mT if upper else L, B, upper=upper))


@each_strategy
@pytest.mark.parametrize("n", [3, 12, 35])
def test_an_infinite_pivot_is_positive_and_its_reciprocal_is_0(backend, n):
    A = np.tile(4 * np.eye(n), (4, 1, 1))
    A[:, 1, 0], A[:, 0, 0] = 3, np.inf
    A[1, -1, 1], A[2, 1, 1], A[2:, -1, -1] = np.inf, -1, np.nan
    L, info = backend.run(gl.cholesky_ex, A)
    assert_array_equal(info, [0, n, 2, n])
    assert_array_equal(L[0], np.diag([np.inf, *[2] * (n - 1)]))
    assert_array_equal(backend.run(gl.solve, A[0], np.ones(n), **POS), [0, *[0.25] * (n - 1)])
    assert_array_equal(backend.run(gl.inv, A[0], **POS), np.diag([0, *[0.25] * (n - 1)]))


@each_library
@pytest.mark.parametrize(("value", "info"), [(np.nan, 3), (np.inf, 3), (1, 0)])
def test_a_library_factors_only_finite_numbers(backend, monkeypatch, value, info):
    seen = []
    replace_potrf(monkeypatch, backend, lambda a, _, potrf: (seen.append(a.get()), potrf()))
    A = hermitian.only_what_is_read(4 * np.eye(4, dtype=complex))
    A[2, 1] = value
    assert backend.run(gl.cholesky_ex, A).info == info
    assert np.isfinite(seen).all(axis=(1, 2)).tolist() == [True]


@each_library
def test_a_nan_does_not_hide_an_earlier_failure(backend):
    assert backend.run(gl.cholesky_ex, np.diag([1, -1, np.nan])).info == 2


@each_library
def test_a_nan_pivot_that_the_library_passes_is_reported(backend, monkeypatch):
    replace_potrf(monkeypatch, backend, lambda a, _, potrf: (potrf(), a[1, 1:2].set(np.full(1, np.nan))))
    assert backend.run(gl.cholesky_ex, np.eye(3)).info == 2


@each_library
@pytest.mark.parametrize("n", [5, 37])
def test_subnormal_pivots_that_the_library_takes_for_zero_are_redone_in_place_too(backend, monkeypatch, n):
    replace_potrf(monkeypatch, backend, lambda _, info, potrf: info.set(np.ones(1, np.int32)))
    L = np.eye(n, dtype="complex64") + np.eye(n, k=-1, dtype="complex64") * units((n, n), "complex64")
    whole, X = L @ L.conj().mT, units((n, 3), "complex64")
    A, small = scaled(whole, -136), scaled(whole, -100)
    assert_array_equal(backend.run(gl.cholesky, A, upper=True), scaled(L, -68).conj().mT)
    assert_array_equal(backend.run(gl.solve, A, X.mT @ A, left=False, **POS), X.mT)
    assert_array_equal(backend.run(gl.inv, small, **POS) @ small, np.eye(n))
    B = backend.put(np.asfortranarray(A @ X))
    backend.run(gl.solve, A, B, out=B, **POS)
    assert_array_equal(backend.get(B), X)


@each_strategy
@pytest.mark.parametrize("n", [3, 12, 35])
def test_a_given_factor_may_be_subnormal(backend, n):
    L, X = np.eye(n) + np.eye(n, k=-1), units((n, 1), "float64")
    rows = np.r_[-1040, np.zeros(n - 1, int)][:, None]
    X[1:] = 0
    solution = backend.run(gl.cholesky_solve, scaled(L, rows), scaled(L @ L.T @ X, rows - 30))
    assert_array_equal(solution, scaled(X, 1010))


@each_strategy
def test_a_broadcast_matrix_gives_every_copy_of_its_results(backend):
    A = np.stack([positive_definite((12, 12), "float64"), -np.eye(12)])[:, None]
    for function, options in [(gl.cholesky_ex, {}), (gl.inv_ex, POS)]:
        result, info = backend.run(function, np.broadcast_to(A, (2, 3, 12, 12)), **options)
        assert_array_equal(info, [[0] * 3, [1] * 3])
        assert same_bits(result, np.repeat(backend.run(function, A, **options)[0], 3, axis=1))
