"""The kernel that inverts a large batch in registers, on the members that it must hand to the careful path."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.gpu.calls import FUSED
from tests.ops.lu.test_lapack_matrices import general_kinds
from tests.support import residuals, singular
from tests.support.cases import naming
from tests.support.layouts import fortran, same_bits
from tests.support.matrices import general, scaled, unimodular

cupy = pytest.importorskip("cupy")

# Eight teams to a warp, two, and a block whose last warp has spare columns.
_KERNELS = [("float32", 13), ("complex64", 22), ("float64", 45)]
_SLOW_KERNELS = [
    ("float32", 9),
    ("float32", 32),
    ("float32", 101),
    ("float64", 32),
    ("complex128", 7),
    ("complex128", 33),
]
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.usefixtures("specialising"),
    pytest.mark.parametrize(
        ("dtype", "n"), [*_KERNELS, *(pytest.param(*kernel, marks=pytest.mark.slow) for kernel in _SLOW_KERNELS)]
    ),
]


def test_lapacks_matrices(dtype, n):
    for name, A, expected in general_kinds(n, n, np.dtype(dtype)):
        with naming(name):
            inverse, info = FUSED.run(gl.inv_ex, A)
            assert_array_equal(info, expected)
            if expected:
                assert np.isnan(inverse).all()
            else:
                residuals.assert_inverse(A, inverse)


@pytest.mark.sanitized
def test_singular_members_are_found_and_spoil_no_other_in_either_order_of_threads(dtype, n, monkeypatch):
    healthy = general((18, n, n), dtype)
    A, expected = healthy.copy(), FUSED.run(gl.inv, healthy)
    A[::2] = [kind(1, n, dtype)[0] for kind in singular.KINDS.values()]
    results = FUSED.run(gl.inv_ex, A)
    assert_array_equal(results.info > 0, np.arange(18) % 2 == 0)
    assert np.isnan(results.inverse[::2]).all()
    assert same_bits(results.inverse[1::2], expected[1::2])
    monkeypatch.setenv("CUDASIM_ORDER", "reverse")
    assert same_bits(results, FUSED.run(gl.inv_ex, A))


def test_exact_inverses_stay_exact_at_both_ends_of_the_range_and_in_place(dtype, n):
    """The last member's rows are so far apart that its elimination overflows, though its inverse does not."""
    limits, exponents = np.finfo(dtype), np.zeros((4, n, 1), int)
    whole = unimodular(4, n, np.dtype(dtype))
    whole[3] = np.eye(n) + np.eye(n, k=1)
    exponents[1], exponents[2] = limits.minexp - 1, limits.maxexp - 1
    exponents[3, :2, 0] = limits.maxexp * 3 // 4 * np.array([1, -1])
    A = FUSED.put(fortran(scaled(whole, exponents)))
    gl.inv(A, strategy="fused", out=A)
    assert_array_equal(A.get(), scaled(np.round(np.linalg.inv(whole)), -exponents.mT))


def test_a_broadcast_matrix_fills_every_member(dtype, n):
    A = general((3, 1, n, n), dtype)
    inverse = gl.inv(cupy.broadcast_to(FUSED.put(A), (3, 2, n, n)), strategy="fused").get()
    assert same_bits(inverse, np.repeat(FUSED.run(gl.inv, A), 2, axis=1))


def test_nan_spreads_and_an_infinite_pivot_has_the_reciprocal_zero(dtype, n):
    A = general((4, n, n), dtype)
    A[0, 0, -1] = A[1, -1, 0] = np.nan
    A[2] = np.diag([2] * (n - 1) + [np.inf])
    inverse, info = FUSED.run(gl.inv_ex, A)
    assert_array_equal(info, 0)
    assert np.isnan(inverse[:2]).all()
    assert_array_equal(inverse[2], np.diag([0.5] * (n - 1) + [0]))
    residuals.assert_inverse(A[3], inverse[3])


def test_a_zero_that_follows_an_overflowed_pivot_is_no_sign_of_singularity(dtype, n):
    A = np.eye(n, dtype=dtype)
    A[:3, :3] = [[1.5, 1.5, 0], [-1.5, 1.5, 1], [0, 1, 0]]
    inverse, info = FUSED.run(gl.inv_ex, scaled(A, np.finfo(dtype).maxexp - 1))
    assert info == 0
    assert np.isnan(inverse).any()


def test_the_residual_stays_small_where_the_inverses_of_the_factors_cancel(dtype, n):
    """Both are large, but the large rows of inv(U) are a small vector times L."""
    random = np.random.default_rng(n)
    L = np.eye(n) - np.tril(random.uniform(0.5, 1, (8, n, n)), -1) * np.linspace(0.3, 1, 8)[:, None, None]
    U = np.tile(np.eye(n), (8, 1, 1))
    U[:, 1, 2:] = -(random.uniform(-1, 1, (8, 1, n - 2)) / n @ L[:, 2:, 2:])[:, 0]
    U[:, 0, 1], U[:, 1, 1] = 1, 1 / abs(np.linalg.inv(L)).max((1, 2)) + 64 * np.finfo(dtype).eps
    A = (L @ U).astype(dtype)
    residuals.assert_inverse(A, FUSED.run(gl.inv, A))
