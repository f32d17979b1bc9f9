"""LAPACK's kinds of positive definite test matrix, and those of applications, held to LAPACK's scaled residuals."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg.lapack import dpotrf

import gpulinalg as gl
from tests.support import applications, hermitian, residuals
from tests.support.backends import each_dtype, on
from tests.support.cases import naming
from tests.support.hermitian import only_what_is_read, positive_definite, with_eigenvalues
from tests.support.matrices import extreme_exponent, gaussian, scaled, units

SIZES = (1, 2, 3, 5, 10, 16, 33, 50, 97)


@functools.cache
def kinds(n, dtype):
    shape, eps, extreme = (3, n, n), float(np.finfo(dtype).eps), extreme_exponent(dtype)
    benign = with_eigenvalues(shape, dtype, np.geomspace(1, 0.5, n))
    grades = np.linspace(0, -extreme / 5, n).astype(int)
    return {
        "diagonal": benign * np.eye(n, dtype=dtype),
        "random": benign,
        "ill-conditioned": with_eigenvalues(shape, dtype, np.geomspace(1, (10 * eps) ** 0.5, n)),
        "barely positive": with_eigenvalues(shape, dtype, np.geomspace(1, 10 * eps, n)),
        "graded down": scaled(benign, grades + grades[:, None]),
        "graded up": scaled(benign, -grades - grades[:, None]),
        "near underflow": scaled(benign, -extreme),
        "near overflow": scaled(benign, extreme),
    }


def assert_all_accurate(backend, A, upper, nrhs):
    B = A @ gaussian((*A.shape[:-1], nrhs), A.dtype)
    factor = backend.run(gl.cholesky, only_what_is_read(A, upper), upper=upper)
    hermitian.assert_factor(A, factor, upper)
    residuals.assert_solves(A, B, backend.run(gl.cholesky_solve, factor, B, upper=upper))
    residuals.assert_solves(A, B, backend.run(gl.solve, A, B, assume_a="pos"))
    residuals.assert_inverse(A, backend.run(gl.cholesky_inverse, factor, upper=upper))
    residuals.assert_inverse(A, backend.run(gl.inv, A, assume_a="pos"))


@each_dtype
def test_lapacks_kinds(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        for turn, (name, A) in enumerate(kinds(n, dtype).items()):
            with naming(name, A.shape):
                assert_all_accurate(backend, A, upper=(turn + n) % 2 == 1, nrhs=1 + turn % 3)


@on("cpu")
@each_dtype
def test_sizes_around_the_tiles_and_blocks(backend, dtype):
    for turn, n in enumerate((11, 12, 13, 23, 24, 25, 71, 72, 73, 95, 96, 97, 120, 191, 192, 193, 289)):
        with naming(n):
            assert_all_accurate(backend, positive_definite((n, n), dtype), turn % 2 == 1, (1, 2, 7, 20)[turn % 4])


@each_dtype
def test_scaling_by_powers_of_two_changes_nothing(backend, dtype):
    for n in backend.sizes(dtype, (4, 9, 50)):
        A, rows = positive_definite((17, n, n), dtype), np.random.default_rng(n).integers(-20, 20, (17, n, 1))
        with naming(n):
            L = backend.run(gl.cholesky, scaled(A, rows + rows.mT))
            assert_array_equal(scaled(L, -rows), backend.run(gl.cholesky, A))


@each_dtype
def test_whole_factors_are_exact_at_the_ends_of_the_range(backend, dtype):
    """The smallest matrices are subnormal."""
    info = np.finfo(dtype)
    for n in backend.sizes(dtype, (1, 2, 5, 9, 50)):
        L = np.eye(n, k=-1, dtype=dtype) * units((n, n), dtype) + np.eye(n, dtype=dtype)
        exponents = np.resize([0, (info.minexp - 10) // 2, info.minexp // 2, info.maxexp // 2 - 2], (20, 1, 1))
        A, x = scaled(np.tile(L @ L.conj().mT, (20, 1, 1)), 2 * exponents), units((20, n, 1), dtype)
        with naming(n):
            factor = backend.run(gl.cholesky, A)
            assert_array_equal(scaled(factor, -exponents), np.broadcast_to(L, A.shape))
            assert_array_equal(backend.run(gl.solve, A, A @ x, assume_a="pos"), x)
            assert_array_equal(backend.run(gl.cholesky_solve, factor, A @ x), x)


@each_dtype
def test_a_given_factor_may_have_any_phases_on_its_diagonal(backend, dtype):
    for n in backend.sizes(dtype, (3, 9, 50)):
        A, B = positive_definite((17, n, n), dtype), gaussian((17, n, 2), dtype)
        L = hermitian.lapack_factor(A) * units((17, 1, n), dtype)
        with naming(n):
            residuals.assert_solves(A, B, backend.run(gl.cholesky_solve, L, B))
            residuals.assert_inverse(A, backend.run(gl.cholesky_inverse, L))


@pytest.mark.parametrize("name", ["LFAT5", "494_bus"])
@pytest.mark.parametrize("upper", [False, True])
def test_positive_definite_matrices_from_applications(backend, name, upper):
    assert_all_accurate(backend, applications.served(backend, gl.cholesky, name), upper, nrhs=2)


@pytest.mark.parametrize("name", ["bcspwr01", "GD97_b", "tumorAntiAngiogenesis_2"])
def test_indefinite_matrices_from_applications_fail_where_lapack_does(backend, name):
    A = applications.served(backend, gl.cholesky, name)
    assert backend.run(gl.cholesky_ex, A).info == dpotrf(A, lower=True)[1] > 0
