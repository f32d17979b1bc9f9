"""Singular, NaN, infinite and extreme members, and LAPACK's choice of pivots."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.ops.banded.calls import WIDE, everywhere, solve
from tests.support import residuals
from tests.support.backends import each_dtype
from tests.support.bands import banded, inside, whole
from tests.support.cases import naming
from tests.support.layouts import same_bits
from tests.support.matrices import extreme_exponent, gaussian, scaled

N = 35  # several tiles


def bands(backend):
    return [(1, 1), WIDE] if backend.on_gpu else [(1, 1), (2, 2), (0, 0), (3, 1), WIDE]


@everywhere
@each_dtype
@pytest.mark.parametrize("nrhs", [0, 1, 19])
def test_a_singular_member_is_named_or_is_nan(backend, dtype, nrhs):
    for l_and_u in bands(backend):
        ab, B = banded(l_and_u, (2, 5), N, dtype), gaussian((2, 5, N, nrhs), dtype)
        expected, info = solve(backend, l_and_u, ab, B), np.zeros((2, 5), np.int32)
        for member, columns in {(0, 3): [N - 1], (1, 0): [0], (1, 4): [17, 33]}.items():
            ab[member][:, columns], expected[member], info[member] = 0, np.nan, columns[0] + 1
        with naming(l_and_u):
            assert_array_equal(solve(backend, l_and_u, ab, B, check_errors=False), expected)
            out = backend.put(np.zeros_like(B))
            with pytest.raises(
                gl.SingularMatrixError, match=rf"A\[0, 3\] is singular: its pivot {N} .*3 of 10"
            ) as error:
                solve(backend, l_and_u, ab, B, out=out)
            assert_array_equal(error.value.info, info, strict=True)
            assert_array_equal(backend.get(out), expected)


@everywhere
def test_each_view_of_a_broadcast_matrix_has_its_info(backend):
    for l_and_u in bands(backend):
        ab = banded(l_and_u, (2, 1), N, float)
        ab[1, ..., 4] = 0
        with pytest.raises(gl.SingularMatrixError) as error:
            backend.run(gl.solve_banded, l_and_u, np.broadcast_to(ab, (2, 40, *ab.shape[2:])), np.ones(N))
        assert (error.value.index, error.value.info.tolist()) == ((1, 0), [[0] * 40, [5] * 40])


@everywhere
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_insulated_rod_is_singular_whatever_its_conductivity(backend, dtype):
    """Its multipliers are -1 exactly, unless they come from a reciprocal."""
    k = np.arange(1, 101, dtype=dtype)[:, None]
    beside, d = -k * np.ones(N - 1, dtype), k * np.array([1, *[2] * (N - 2), 1], dtype)
    with pytest.raises(gl.SingularMatrixError) as error:
        backend.run(gl.solve_tridiagonal, beside, d, beside, np.ones(N, dtype))
    assert (error.value.info == N).all()


@everywhere
@each_dtype
def test_nan_anywhere_shows_and_changes_no_other_member(backend, dtype):
    for l_and_u in bands(backend):
        n = 4 if l_and_u == WIDE and not backend.on_gpu else 10 if l_and_u == WIDE else 18
        rows, columns = np.nonzero(inside(l_and_u, n))
        ab, B = banded(l_and_u, (2 * len(rows),), n, dtype), np.zeros((n, 1), dtype)
        ab[::4, np.arange(ab.shape[1]) != l_and_u[1]] = 0  # a library may skip a product with zero
        B[n // 2] = 1
        expected = solve(backend, l_and_u, ab, B)
        ab[np.arange(0, len(ab), 2), rows, columns] = complex(1, np.nan) if dtype.kind == "c" else np.nan
        with naming(l_and_u):
            X = solve(backend, l_and_u, ab, B, check_errors=False)
            assert not np.isfinite(X[::2]).all(axis=(1, 2)).any()
            assert same_bits(X[1::2], expected[1::2])


@everywhere
@each_dtype
def test_an_infinite_pivot_has_the_reciprocal_zero(backend, dtype):
    for l_and_u in bands(backend):
        ab, b = banded(l_and_u, (3,), N, dtype), gaussian((N,), dtype)
        ab[1, l_and_u[1], 0] = complex(np.inf, -np.inf) if dtype.kind == "c" else np.inf
        with naming(l_and_u):
            X, A = solve(backend, l_and_u, ab, b), whole(l_and_u, ab)
            assert X[1, 0] == 0
            residuals.assert_solves(A[1, 1:, 1:], b[1:], X[1, 1:])
            residuals.assert_solves(A[::2], b, X[::2])


@everywhere
@each_dtype
@pytest.mark.parametrize("nrhs", [1, 19])
def test_a_pivot_that_overflows_gives_no_finite_solution(backend, dtype, nrhs):
    large = 1.5 * 2.0 ** (np.finfo(dtype).maxexp - 1)
    for l_and_u in [one for one in bands(backend) if min(one)]:
        ab, B, main = np.zeros((37, sum(l_and_u) + 1, N), dtype), np.ones((N, nrhs), dtype), l_and_u[1]
        ab[:, main] = large
        for member, row in [(0, 0), (18, N // 2), (36, N - 2)]:
            ab[member, main + 1, row], ab[member, main - 1, row + 1] = -large, large
        with naming(l_and_u):
            failed = np.isnan(solve(backend, l_and_u, ab, B)).any(axis=1)
            assert_array_equal(failed, np.broadcast_to(np.arange(37)[:, None] % 18 == 0, failed.shape))
            assert np.isnan(solve(backend, l_and_u, ab[0], B)).any(axis=0).all()


@everywhere
@each_dtype
def test_scaling_by_a_power_of_two_changes_nothing(backend, dtype):
    for l_and_u in bands(backend):
        ab, B = banded(l_and_u, (5,), N, dtype), gaussian((5, N, 2), dtype)
        expected = solve(backend, l_and_u, ab, B)
        for exponent in (-extreme_exponent(dtype) // 2, extreme_exponent(dtype) // 2):
            with naming(l_and_u, exponent):
                assert same_bits(solve(backend, l_and_u, scaled(ab, exponent), scaled(B, exponent)), expected)


@everywhere
@each_dtype
def test_subnormal_and_nearly_overflowing_pivots_are_divided_by(backend, dtype):
    """Blocks of [[1, 1], [2, 1]], whose elimination is exact."""
    info, unit = np.finfo(dtype), 1 + 1j if dtype.kind == "c" else 1
    for l_and_u in [one for one in bands(backend) if min(one)]:
        ab = np.zeros((sum(l_and_u) + 1, 20), dtype)
        ab[l_and_u[1] - 1, 1::2], ab[l_and_u[1]], ab[l_and_u[1] + 1, ::2] = unit, unit, 2 * unit
        x = np.resize(np.array([1, -0.5], dtype), 20)
        for exponent in (info.minexp - 10, info.maxexp - 2):
            with naming(l_and_u, exponent):
                system = scaled(ab, exponent), scaled(whole(l_and_u, ab) @ x, exponent)
                assert_allclose(solve(backend, l_and_u, *system), x, rtol=8 * info.eps)


@everywhere
@each_dtype
def test_the_first_zero_pivot_is_lapacks_where_nearly_every_choice_is_a_tie(backend, dtype):
    for l_and_u in bands(backend):
        n, gbtrf = 12, scipy.linalg.get_lapack_funcs("gbtrf", dtype=dtype)
        random, shape = np.random.default_rng(0), (60, sum(l_and_u) + 1, n)
        # Two elements of opposite sign in each column, or one: elimination keeps such a matrix whole and small.
        order = np.where(inside(l_and_u, n), random.random(shape), -1).argsort(axis=1).argsort(axis=1)
        ab = (order == shape[1] - 1).astype(dtype) - (order == shape[1] - 2) * (random.random(shape) < 0.8)
        ab[0, :, 5] = 0
        expected = [gbtrf(np.pad(member, ((l_and_u[0], 0), (0, 0))), *l_and_u)[2] for member in ab]
        with naming(l_and_u), pytest.raises(gl.SingularMatrixError) as error:
            solve(backend, l_and_u, ab, np.ones(n, dtype))
        assert error.value.info.tolist() == expected


@everywhere
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_proportional_rows_cancel_as_in_lapack(backend, dtype):
    """A multiplier of 1/3 times 15 rounds to 5, but a fused product would leave a tiny pivot."""
    for lower, upper in (1, 1), WIDE:
        ab = np.zeros((lower + upper + 1, 12), dtype)
        ab[upper] = 1
        ab[upper - 1, 1], ab[upper, 1], ab[upper + 1, 0] = 5, 15, 3
        if backend.strategy == "fused" or lower == 1:  # LAPACK's wider bands go through BLAS, which may fuse
            with pytest.raises(gl.SingularMatrixError, match="pivot 2"):
                solve(backend, (lower, upper), ab, np.ones(12, dtype))
