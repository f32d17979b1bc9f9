"""Up to 3 x 3, the fused kernels may expand a real determinant by cofactors, which must lose nothing."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import each_dtype, on
from tests.support.kernels import assert_fused_agree, by_each_kernel
from tests.support.matrices import gaussian, scaled

pytestmark = [on("cpu", "fused"), each_dtype, pytest.mark.parametrize("n", [2, 3])]


def leibniz(A):
    """Exact for whole numbers."""
    n, dets = A.shape[-1], []
    for member in A:
        re, im = 0, 0
        for order in itertools.permutations(range(n)):
            x, y = (-1) ** sum(i > j for i, j in itertools.combinations(order, 2)), 0
            for element in member[range(n), order]:
                x, y = x * int(element.real) - y * int(element.imag), x * int(element.imag) + y * int(element.real)
            re, im = re + x, im + y
        dets.append(complex(re, im))
    return np.array(dets)


def nearly_of_rank_one(dtype, n):
    """Whole numbers that fill the precision. The minors lose from none to most of their digits."""
    digits, count = np.finfo(dtype).nmant, 150
    distances = 2.0 ** -np.linspace(0, 0.7 * digits, count)[:, None, None]
    A = gaussian((count, n, 1), dtype) @ gaussian((count, 1, n), dtype, 1) + distances * gaussian((count, n, n), dtype)
    return np.round(A * 2.0 ** (digits - 2)).astype(dtype)


def test_cancelling_minors_cost_no_more_than_the_condition_number(backend, dtype, n):
    A = nearly_of_rank_one(dtype, n)
    exact, condition = leibniz(A), np.linalg.cond(residuals.wide(A))
    sign, logabsdet = backend.run(gl.slogdet, A)
    bound = residuals.THRESHOLD * residuals.roundoff(dtype) * (n + condition)
    assert (abs(backend.run(gl.det, A) / exact - 1) < bound).all()
    assert (abs(sign - exact / abs(exact)) < bound).all()
    assert (abs(logabsdet - np.log(abs(exact))) < bound + abs(logabsdet) * 4 * residuals.roundoff(dtype)).all()


def test_what_elimination_gets_exactly_is_exact(backend, dtype, n):
    """The factors are whole or halves, while the products in the minors are too long to hold."""
    rng, most = np.random.default_rng(0), 2 ** (np.finfo(dtype).nmant - 4)
    diagonals = 2 ** rng.integers(1, np.finfo(dtype).nmant // 2, (500, n, 1))
    L = np.tril(rng.integers(-1, 2, (500, n, n)), -1) / 2 + np.eye(n)
    U = np.triu(rng.integers(most, size=(500, n, n)), 1) + diagonals * np.eye(n)
    assert_array_equal(backend.run(gl.det, (L @ U).astype(dtype)), diagonals.prod(axis=(1, 2), dtype=float))


def test_the_choice_of_formula_is_each_members_own(backend, dtype, n):
    A = np.random.default_rng(0).permutation(nearly_of_rank_one(dtype, n))
    A[::7] = scaled(A[::7], -np.finfo(dtype).maxexp // 2)
    A[3::11, 0], A[5::31, 1, 1] = 0, np.nan
    for function in (gl.det, lambda A, **options: gl.slogdet(A, **options).logabsdet):
        assert_array_equal([function(member, strategy="fused") for member in A], function(A, strategy="fused"))
    A = A[np.isfinite(A).all(axis=(1, 2))]
    assert_fused_agree(by_each_kernel(gl.det, A), backend.run(gl.det, A))
