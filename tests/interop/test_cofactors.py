"""The gradient of det, against cofactors in exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from tests.support.backends import each_dtype

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402


def gradient(A):
    A = torch.from_numpy(A).requires_grad_()
    glt.det(A).real.sum().backward()
    return A.grad.numpy().conj()


def whole_cofactors(M):
    """Leibniz's sum, which is exact for small whole numbers, complex ones too."""
    n, result = M.shape[-1], np.zeros_like(M)
    for order in itertools.permutations(range(n)):
        sign = (-1) ** sum(a > b for a, b in itertools.combinations(order, 2))
        for i in range(n):
            result[..., i, order[i]] += sign * math.prod(M[..., k, order[k]] for k in range(n) if k != i)
    return result


def test_a_large_row_beside_dependent_ones():
    A = torch.tensor([[1, 2, 3], [2, 4, 6], [1e8, 1e8, 1e8]], dtype=torch.float64)
    np.testing.assert_allclose(torch.func.grad(glt.det)(A), [[-2e8, 4e8, -2e8], [1e8, -2e8, 1e8], [0, 0, 0]], 1e-14)


@each_dtype
@pytest.mark.parametrize("scaled", ["rows", "columns", "both"])
@pytest.mark.parametrize(("n", "rank"), [(2, 2), (2, 1), (3, 3), (3, 2), (3, 1), (5, 5), (5, 4), (5, 3)])
def test_each_cofactor_is_right_on_its_own_scale(n, rank, scaled, dtype):
    """Small whole numbers bring zeros and exact cancellations, and powers of two scale them without error."""
    rng, count = np.random.default_rng(n + rank), 300
    real, imag = rng.integers(-2, 3, (2, 2, count, n, n)).astype(float)
    left, right = real + 1j * imag if dtype.kind == "c" else real
    M = left if rank == n else left[..., :rank] @ right[..., :rank, :]
    reach = np.finfo(dtype).maxexp // (2 * n + 2)
    rows, columns = 2.0 ** rng.integers(-reach, reach + 1, (2, count, n, 1))
    scales = (rows if scaled != "columns" else 1) * (columns.mT if scaled != "rows" else 1) * np.ones((n, n))
    of_cofactors = scales.diagonal(0, -2, -1).prod(-1)[:, None, None] / scales
    exact = whole_cofactors(M)
    errors = abs(gradient((M * scales).astype(dtype)) / of_cofactors - exact)
    largest = np.maximum(abs(exact).max((-2, -1), keepdims=True), abs(M).max((-2, -1), keepdims=True))
    assert (errors <= 100 * n * np.finfo(dtype).eps * largest).all()


@pytest.mark.parametrize(
    "A",
    [
        [[1e10, 1e30], [1, 1]],
        [[1e10, 1e20], [1, 1]],
        [[1e300, 1e300], [1e-300, 2e-300]],
        [[1e300, 1e-300], [3e300, 3e-300]],
        [[5e-324, 0], [0, 0]],
    ],
    ids=str,
)
def test_no_element_is_lost_beside_a_far_larger_one(A):
    (a, b), (c, d) = A
    np.testing.assert_allclose(gradient(np.array(A, float)), [[d, -c], [-b, a]], 1e-14)


def test_the_second_derivative_of_a_singular_matrix_of_many_scales():
    hessian = torch.func.hessian(glt.det)(torch.tensor([1e200, 1e-200, 0], dtype=torch.float64).diag())
    np.testing.assert_allclose([hessian[0, 0, 2, 2], hessian[1, 2, 2, 1], hessian[0, 0, 1, 1]], [1e-200, -1e200, 0])


def test_an_ill_conditioned_matrix():
    A = 1 / (np.arange(1, 6) + np.arange(5)[:, None])
    exact = whole_cofactors(np.vectorize(Fraction)(A)).astype(float)
    np.testing.assert_allclose(gradient(A), exact, np.linalg.cond(A) * np.finfo(float).eps)


def test_a_member_that_is_not_finite_spoils_no_other():
    result = gradient(np.array([[[np.nan, 1], [1, 1]], [[1, 2], [3, 6]]]))
    assert np.isnan(result[0]).all()
    np.testing.assert_allclose(result[1], [[6, -3], [-2, 1]], 1e-15)
