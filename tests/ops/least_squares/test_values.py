"""Least squares on LAPACK's test matrices, and on inputs that have broken other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.support.backends import BACKENDS, each_dtype, on
from tests.support.cases import naming
from tests.support.matrices import gaussian, general, scaled, with_condition
from tests.support.orthogonal import hard_members, near_one, wild_members
from tests.support.pseudoinverses import assert_least_squares, assert_pseudoinverse, truncated
from tests.table.qr import NO_BATCHED_ROUTINE

pytestmark = on(among=[one for one in BACKENDS if one not in NO_BATCHED_ROUTINE and one.strategy != "auto"])
tall_and_wide = pytest.mark.parametrize("shape", [(5, 3), (3, 5)], ids=["tall", "wide"])


@each_dtype
def test_lapacks_matrices(backend, dtype):
    """Rounding decides the rank of a member with a singular value near the cutoff, so that is left out."""
    for m, n in [(2, 2), (5, 3), (4, 9), (20, 13), *([] if backend.on_gpu else [(32, 32), (100, 40)])]:
        members, rtol = hard_members(m, n, dtype), max(m, n) * np.finfo(dtype).eps
        given = np.stack(list(members.values()))
        B = gaussian((len(given), m, 2), dtype) * abs(given).max(axis=(1, 2), keepdims=True)
        B[..., 1] = given[..., -1]
        solutions, _, ranks = backend.run(gl.lstsq, given, B)
        A, B = (array.astype(dtype) for array in near_one(given, B))
        (_, residuals, _), inverses = backend.run(gl.lstsq, A, B), backend.run(gl.pinv, A)
        for name, a, b, inverse, *result in zip(members, A, B, inverses, solutions, residuals, ranks, strict=True):
            if truncated(a, rtol / 2)[1] == truncated(a, rtol * 2)[1]:
                with naming(name, m, n):
                    assert_least_squares(a, b, *result)
                    assert_pseudoinverse(a, inverse)


@each_dtype
@tall_and_wide
def test_rtol_decides_the_rank(backend, dtype, shape):
    A, B = with_condition((6, *shape), dtype, 100), gaussian((6, shape[0], 2), dtype)
    for rtol, rank in [(0, 3), (0.0099, 3), (0.0101, 2), (0.099, 2), (0.101, 1), (1, 0), (np.inf, 0)]:
        with naming(rtol):
            result = backend.run(gl.lstsq, A, B, rtol=rtol)
            assert_array_equal(result.rank, rank)
            assert_least_squares(A, B, *result, rtol)
            assert_pseudoinverse(A, backend.run(gl.pinv, A, rtol=rtol), rtol)


@each_dtype
def test_the_default_cutoff(backend, dtype):
    A = np.eye(8, 2, dtype=dtype) * (np.finfo(dtype).eps * np.array([[[0, 7.9]], [[0, 8.1]]]) + [1, 0]).astype(dtype)
    assert_array_equal(backend.run(gl.lstsq, A, np.ones(8, dtype)).rank, [1, 2])


@each_dtype
def test_with_no_cutoff_the_units_of_the_columns_do_not_matter(backend, dtype):
    """Substitution is blind to them, whereas an SVD's error is a share of the largest column."""
    A, B = with_condition((6, 5, 3), dtype, 2), gaussian((6, 5, 1), dtype)
    units, wanted = 2.0 ** -np.array([0, 50, 55]), backend.run(gl.lstsq, A, B).solution
    for rtol in 0, 1e-30:
        X, _, rank = backend.run(gl.lstsq, (A * units).astype(dtype), B, rtol=rtol)
        assert_array_equal(rank, 3)
        assert_allclose(X * units[:, None], wanted, atol=50 * np.finfo(dtype).eps)


def test_a_triangle_whose_diagonal_hides_its_rank(backend):
    A = (2 * np.eye(24) - np.triu(np.ones((24, 24)))).astype(np.float32)
    B = gaussian((24, 1), A.dtype)
    result = backend.run(gl.lstsq, A, B)
    assert result.rank == 23
    assert_least_squares(A, B, *result)


def test_dependent_columns_give_the_shortest_solution(backend):
    X, _, rank = backend.run(gl.lstsq, np.float32([[1, 3], [2, 6], [2, 6]]), np.float32([10, 20, 20]))
    assert_allclose(X, [1, 3], rtol=1e-6)
    assert rank == 1


def test_fewer_equations_than_unknowns(backend):
    X = backend.run(gl.lstsq, np.tile([[1.0, 1, 0], [0, 1, 1]], (4, 1, 1)), np.array([3.0, 3])).solution
    assert_allclose(X, [[1, 2, 1]] * 4, rtol=1e-14)


def test_nan_prints_nothing(backend, capfd):
    X = backend.run(gl.lstsq, np.array([[[1.0], [1]], [[1], [np.nan]]]), np.array([2.0, 4])).solution
    assert_allclose(X, [[3], [np.nan]], rtol=1e-14)
    assert capfd.readouterr() == ("", "")


@each_dtype
@tall_and_wide
@pytest.mark.parametrize("shared", [False, True])
def test_a_member_that_is_not_finite_gives_all_nan_and_spares_the_others(backend, dtype, shape, shared):
    A, B = general((11, *shape), dtype), gaussian((11, shape[0], 10), dtype)
    A = A[0] if shared else A
    healthy, spoilt = backend.run(gl.lstsq, A, B), [2, 9] if shared else [1, 2, 9, 10]
    B[2, 0, 0], B[9, -1, -1] = np.nan, np.inf
    if not shared:
        inverses = backend.run(gl.pinv, A)
        A[1, -1, -1], A[10, 0, 0], inverses[[1, 10]] = np.nan, -np.inf, np.nan
        assert_array_equal(backend.run(gl.pinv, A), inverses)
        assert_array_equal(backend.run(gl.lstsq, A[:2], B[:2, :, :0]).rank, [3, 0])
    for got, wanted, failure in zip(backend.run(gl.lstsq, A, B), healthy, (np.nan, np.nan, 0), strict=True):
        wanted[spoilt] = failure
        assert_array_equal(got, wanted)


@each_dtype
@tall_and_wide
def test_powers_of_two_change_nothing_up_to_the_ends_of_the_range(backend, dtype, shape):
    limits = np.finfo(dtype)
    A, B = np.round(gaussian((2, *shape), dtype)), np.round(gaussian((shape[0], 2), dtype))
    A[1, 1:] = A[1, 0]
    top, bottom, X = limits.maxexp - 3, limits.minexp - 10, backend.run(gl.lstsq, A, B).solution
    for of_A, of_B in [(top, top), (bottom, bottom), (top // 2, top), (0, np.array([top - 9, -top // 2]))]:
        with naming(of_A, of_B):
            found = backend.run(gl.lstsq, scaled(A, of_A), scaled(B, of_B)).solution
            assert_allclose(scaled(found, of_A - of_B), X, atol=50 * limits.eps)
    for exponent in (top - 20, 20 - top):
        assert_pseudoinverse(A, scaled(backend.run(gl.pinv, scaled(A, exponent)), exponent))


@each_dtype
@tall_and_wide
def test_a_deficient_neighbour_changes_no_bits(backend, dtype, shape):
    A, B = general((9, *shape), dtype), gaussian((9, shape[0], 2), dtype)
    A[4, 1:] = A[4, 0]
    before = backend.run(gl.lstsq, A, B)
    A[1::2] = A[1::2, :1]
    for got, wanted in zip(backend.run(gl.lstsq, A, B), before, strict=True):
        assert got[::2].tobytes() == wanted[::2].tobytes()


@each_dtype
@tall_and_wide
def test_any_finite_input(backend, dtype, shape):
    count, rtol = 20 if backend.on_gpu else 1000, 100 * np.finfo(dtype).eps
    given = wild_members((count, *shape), dtype)
    A, B = near_one(given)[0].astype(dtype), gaussian((count, shape[0], 1), dtype)
    assert np.isfinite(backend.run(gl.pinv, given)).all()
    is_clear = truncated(A, rtol / 2)[1] == truncated(A, rtol * 2)[1]
    A, B = A[is_clear], B[is_clear]
    assert_least_squares(A, B, *backend.run(gl.lstsq, A, B, rtol=rtol), rtol)
