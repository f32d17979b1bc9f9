"""LAPACK's kinds of test matrix, held to LAPACK's scaled residuals and the exact `info`."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import each_dtype
from tests.support.cases import naming
from tests.support.matrices import extreme_exponent, gaussian, scaled, units, with_condition

SIZES = (1, 2, 3, 5, 10, 16, 33, 50)
OBLONG = ((5, 3), (3, 5), (16, 10), (10, 50), (50, 33))


def dense_kinds(shape, dtype):
    eps, extreme = float(np.finfo(dtype).eps), extreme_exponent(dtype)
    benign = with_condition(shape, dtype, 2)
    return {
        "random": benign,
        "ill-conditioned": with_condition(shape, dtype, (0.1 / eps) ** 0.5),
        "barely invertible": with_condition(shape, dtype, 0.1 / eps),
        "near underflow": scaled(benign, -extreme),
        "near overflow": scaled(benign, extreme),
    }


@functools.cache
def general_kinds(m, n, dtype):
    """Each kind's name, batch of matrices and `info`."""
    shape, k = (3, m, n), min(m, n)
    kinds = dense_kinds(shape, dtype)
    benign = kinds["random"]
    diagonal = np.eye(m, n) * units(shape, dtype) * np.geomspace(1, 0.5, n)
    kinds["diagonal"] = diagonal.astype(dtype)
    kinds["upper triangular"] = (diagonal + np.triu(benign, 1) / 4).astype(dtype)
    kinds["lower triangular"] = (diagonal + np.tril(benign, -1) / 4).astype(dtype)
    column = np.arange(n)
    return [
        *((name, A, 0) for name, A in kinds.items()),
        ("first column zero", benign * (column != 0), 1),
        ("last column zero", benign * (column != k - 1), k),
        ("second half of the columns zero", benign * (column < k // 2), k // 2 + 1),
    ]


@each_dtype
def test_factors(backend, dtype):
    for m, n in [*((n, n) for n in backend.sizes(dtype, SIZES)), *(() if backend.on_gpu else OBLONG)]:
        for name, A, info in general_kinds(m, n, dtype):
            with naming(name, A.shape):
                result = backend.run(gl.lu_factor_ex, A)
                assert_array_equal(result.info, info)
                residuals.assert_factors(A, result.LU, result.pivots)


@each_dtype
def test_what_is_made_from_the_factors(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        for name, A, info in general_kinds(n, n, dtype):
            with naming(name, A.shape):
                B = A @ gaussian(A.shape, dtype)[..., :2]
                solved, inverted = backend.run(gl.solve_ex, A, B), backend.run(gl.inv_ex, A)
                slogdet, rcond = backend.run(gl.slogdet, A), backend.run(gl.rcond, A)
                assert_array_equal([solved.info, inverted.info], info)
                if info:
                    assert np.isnan(solved.result).all()
                    assert np.isnan(inverted.inverse).all()
                    assert_array_equal([slogdet.sign, rcond, backend.run(gl.det, A)], 0)
                    assert_array_equal(slogdet.logabsdet, -np.inf)
                    continue
                residuals.assert_solves(A, B, solved.result)
                residuals.assert_inverse(A, inverted.inverse)
                residuals.assert_slogdet(A, *slogdet)
                residuals.assert_rcond(A, rcond)
                factors = backend.run(gl.lu_factor, A)
                residuals.assert_solves(A, B, backend.run(gl.lu_solve, *factors, B, adjoint=True), adjoint=True)


@functools.cache
def triangular_kinds(n, dtype):
    """Each kind's name, upper triangles, right-hand sides, and whether the diagonal is all ones."""
    shape, extreme = (3, n, n), extreme_exponent(dtype)
    X = gaussian((3, n, 9), dtype)
    kinds = {name: np.linalg.qr(A).R for name, A in dense_kinds(shape, dtype).items()}
    kinds["diagonal"] = kinds["random"] * np.eye(n, dtype=dtype)
    cases = [(name, A, A @ X, False) for name, A in kinds.items()]
    for name in ("diagonal", "random", "ill-conditioned", "barely invertible"):
        A = kinds[name] / np.diagonal(kinds[name], axis1=-2, axis2=-1)[..., None]
        cases.append((f"{name}, unit diagonal", A, A @ X, True))
    # The condition of this one doubles with each row, which defeats a solve that inverts diagonal blocks.
    doubling = np.broadcast_to(2 * np.eye(n, dtype=dtype) - np.tri(n, dtype=dtype).T, shape) * units((n,), dtype)
    tiny_corner = kinds["random"].copy()
    tiny_corner[:, -1, -1] = 2.0**-extreme
    return [
        *cases,
        ("doubling, small solution", doubling, doubling @ X, False),
        ("doubling, large solution", doubling, X, False),
        ("tiny last diagonal element", tiny_corner, X, False),
        ("right-hand sides near overflow", kinds["random"], scaled(X, extreme), False),
    ]


@each_dtype
def test_triangular_solves(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        for turn, (name, A, B, unit) in enumerate(triangular_kinds(n, dtype)):
            B = B[..., : 1 if turn % 2 else None]
            for upper in (True, False):
                with naming(name, A.shape, f"{upper=}"):
                    X = backend.run(gl.solve_triangular, A, B, upper=upper, unitriangular=unit)
                    residuals.assert_solves(A, B, X)
                A, B = A[:, ::-1, ::-1], B[:, ::-1]


@each_dtype
def test_first_zero_on_a_triangular_diagonal_is_reported(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        # Member j has zeros from its element j on, and the last member has none.
        A = np.ones((n + 1, n, n), dtype) - np.eye(n, dtype=dtype) * np.tri(n, n + 1, dtype=dtype).T[:, None]
        B = np.zeros((n, 1), dtype)
        for upper in (True, False):
            with naming(n, f"{upper=}"):
                with pytest.raises(gl.SingularMatrixError, match="diagonal") as raised:
                    backend.run(gl.solve_triangular, A, B, upper=upper)
                assert_array_equal(raised.value.info, [*range(1, n + 1), 0])
                X = backend.run(gl.solve_triangular, A, B, upper=upper, check_errors=False)
                assert np.isnan(X[:-1]).all()
                assert_array_equal(X[-1], 0)
                assert_array_equal(backend.run(gl.solve_triangular, A, B, upper=upper, unitriangular=True), 0)
