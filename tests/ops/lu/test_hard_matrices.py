"""Matrices whose right factors are known exactly, and matrices at the ends of the floating-point range."""

import numpy as np
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import OWN_RULES, each_dtype, on
from tests.support.cases import naming
from tests.support.matrices import gaussian, general, scaled, unimodular, units

SIZES = (2, 3, 4, 7, 9, 17, 33, 65)


@on(among=OWN_RULES)
@each_dtype
def test_wilkinsons_matrix_doubles_its_last_column_at_each_step(backend, dtype):
    for n in backend.sizes(dtype, (2, 5, 17, 24)):  # float32 holds whole numbers up to 2**24
        A = 2 * np.eye(n, dtype=dtype) - np.tri(n, dtype=dtype)
        A[:, -1] = 1
        expected = A.copy()
        expected[:, -1] = 2.0 ** np.arange(n)
        for batch in [(), (5,)]:
            LU, pivots = backend.run(gl.lu_factor, np.tile(A, (*batch, 1, 1)))
            assert (pivots == np.arange(1, n + 1)).all()
            assert (expected == LU).all()


@each_dtype
def test_hilberts_matrix_has_a_small_residual(backend, dtype):
    for n in backend.sizes(dtype, (3, 5, 8)):
        A, b = scipy.linalg.hilbert(n).astype(dtype), np.ones(n, dtype)
        x = backend.run(gl.solve, A, b)
        assert x.dtype == dtype
        residuals.assert_solves(A, b, x)


@each_dtype
def test_permutations_are_exact(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        orders = np.random.default_rng(n).permuted(np.tile(np.arange(n), (19, 1)), axis=1)
        orders[:3] = np.arange(n), np.arange(n)[::-1], np.roll(np.arange(n), 1)
        A = np.eye(n, dtype=dtype)[orders]
        parity = (-1) ** np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=(1, 2))
        with naming(n):
            P, L, U = backend.run(gl.lu, A)
            assert_array_equal(P, A)
            assert (np.array([L, U]) == np.eye(n)).all()
            assert_array_equal(backend.run(gl.inv, A), A.mT)
            assert_array_equal(backend.run(gl.det, A), parity)
            assert_array_equal(backend.run(gl.slogdet, A), [parity, 0 * parity])
            assert_allclose(backend.run(gl.rcond, A), 1, rtol=n * np.finfo(dtype).eps)


@on(among=OWN_RULES)
@each_dtype
def test_ties_go_to_the_first_row_and_singular_members_are_factored_to_the_end(backend, dtype):
    for n in backend.sizes(dtype, (*SIZES, 130)):
        A = unimodular(19 if n < 65 else 3, n, dtype)
        for member in range(1, len(A), 2):
            A[member, :, member % (n - 1) + 1] = A[member, :, 0]
        for part in [A, A[0]] if backend.on_gpu else [A, A[0], A[:, : n // 2], A[:, :, : n // 2]]:
            with naming(part.shape):
                LU, pivots, info = backend.run(gl.lu_factor_ex, part)
                expected_LU, expected_pivots = residuals.lapack_factors(part)
                assert_array_equal(pivots, expected_pivots)
                assert_array_equal(LU, expected_LU)
                zeros = np.diagonal(expected_LU, axis1=-2, axis2=-1) == 0
                assert_array_equal(info, (zeros.argmax(axis=-1) + 1) * zeros.any(axis=-1))


@on(among=OWN_RULES)
@each_dtype
def test_pivot_is_the_largest_by_lapacks_measure(backend, dtype):
    above_one = np.nextafter(np.ones((), dtype).real, 2)
    contests = [(1, -2), (1, above_one), (-1, -above_one), (0, np.finfo(dtype).smallest_normal)]
    if dtype.kind == "c":
        contests += [(5, 3 + 3j), (5j, -3 + 3j), (1, -2j)]  # the modulus would rank the first two the other way
    for n in backend.sizes(dtype, SIZES):
        for loser, winner in contests:
            A = general((n, n, n), dtype)
            A[:, :, 0] = np.where(np.eye(n), winner, loser)
            with naming(n, loser, winner):
                assert_array_equal(backend.run(gl.lu_factor_ex, A).pivots[:, 0], np.arange(1, n + 1))


@each_dtype
def test_badly_scaled_rows(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        reach = np.finfo(dtype).maxexp // 4
        exponents = np.random.default_rng(n).integers(-reach, reach, (5, n, 1))
        A, B = scaled(unimodular(5, n, dtype), exponents), scaled(units((5, n, 2), dtype), exponents)
        with naming(n):
            residuals.assert_factors(A, *backend.run(gl.lu_factor, A))
            # Whichever rows are picked, every step is exact.
            assert_array_equal(A @ backend.run(gl.solve, A, B), B)


@each_dtype
def test_scaling_by_a_power_of_two_changes_nothing(backend, dtype):
    far = np.finfo(dtype).maxexp * 5 // 8  # the square of such an entry is out of range
    for n in backend.sizes(dtype, SIZES):
        A, B = general((5, n, n), dtype), gaussian((5, n, 2), dtype)

        def results(exponent, A=A, B=B):
            A, B = scaled(A, exponent), scaled(B, exponent)
            LU, pivots = backend.run(gl.lu_factor, A)
            return {
                "pivots": pivots,
                "L": np.tril(LU, -1),
                "U": scaled(np.triu(LU), -exponent),
                "solve": backend.run(gl.solve, A, B),
                "lu_solve": backend.run(gl.lu_solve, LU, pivots, B),
                "solve_triangular": backend.run(gl.solve_triangular, LU, B, upper=True),
                "inv": scaled(backend.run(gl.inv, A), exponent),
                "sign": backend.run(gl.slogdet, A).sign,
                "rcond": backend.run(gl.rcond, A),
            }

        expected = results(0)
        for exponent in (far, -far):
            for name, result in results(exponent).items():
                assert_array_equal(result, expected[name], f"{name}, {n=}, {exponent=}")


@each_dtype
def test_subnormal_pivots_are_divided_by(backend, dtype):
    tiny = np.finfo(dtype).minexp - 10
    for n in backend.sizes(dtype, SIZES):
        whole, X = unimodular(5, n, dtype), units((5, n, 9), dtype)
        one_row = np.where(np.arange(n) == n // 2, tiny, 0)[:, None]
        for name, exponents in [("all rows", np.full((n, 1), tiny)), ("one row", one_row)]:
            A, B = scaled(whole, exponents), scaled(whole @ X, exponents)
            with naming(n, name):
                LU, pivots = backend.run(gl.lu_factor, A)
                assert_array_equal(residuals.multiply_out(LU, pivots), A)
                for rhs in (slice(1), slice(None)):
                    assert_array_equal(backend.run(gl.solve, A, B[..., rhs]), X[..., rhs])
                    assert_array_equal(backend.run(gl.lu_solve, LU, pivots, B[..., rhs]), X[..., rhs])
                    U = np.triu(LU)
                    assert_array_equal(backend.run(gl.solve_triangular, U, U @ X[..., rhs], upper=True), X[..., rhs])
                sign, logabsdet = backend.run(gl.slogdet, A)
                assert_allclose(sign, np.round(np.linalg.det(whole)), rtol=n * np.finfo(dtype).eps)
                assert_allclose(logabsdet, exponents.sum() * np.log(2), rtol=n * np.finfo(dtype).eps)


@each_dtype
def test_pivots_near_overflow(backend, dtype):
    """A complex reciprocal overflows on the way, and a real one is subnormal and so inexact."""
    exponent = np.finfo(dtype).maxexp - 1
    for n in backend.sizes(dtype, SIZES):
        pivot = 1.1 + 0.8j if dtype.kind == "c" else 1.7
        unit = (pivot * np.eye(n) * units((5, n, 1), dtype) + gaussian((5, n, n), dtype) / (16 * n)).astype(dtype)
        rhs = gaussian((5, n, 2), dtype) / 4
        for pivoting in (True, False):
            rows = np.roll(unit, pivoting, axis=1)
            A, B = scaled(rows, exponent), scaled(rhs, exponent)
            with naming(n, f"{pivoting=}"):
                LU, pivots = backend.run(gl.lu_factor, A, pivot=pivoting)
                residuals.assert_factors(rows, np.tril(LU, -1) + scaled(np.triu(LU), -exponent), pivots)
                residuals.assert_solves(rows, rhs, backend.run(gl.solve, A, B, pivot=pivoting))
                residuals.assert_solves(rows, rhs, backend.run(gl.lu_solve, LU, pivots, B))
                X = backend.run(gl.solve_triangular, scaled(unit, exponent), B, upper=pivoting)
                residuals.assert_solves(residuals.triangle(unit, upper=pivoting), rhs, X)
                sign, logabsdet = backend.run(gl.slogdet, A)
                expected = np.linalg.slogdet(residuals.wide(rows))
                tolerance = residuals.THRESHOLD * n * residuals.roundoff(dtype)
                assert_allclose(sign, expected.sign, rtol=tolerance)
                assert_allclose(logabsdet, expected.logabsdet + n * exponent * np.log(2), rtol=tolerance)


@each_dtype
def test_a_pivot_that_overflows_gives_no_finite_result(backend, dtype):
    """LAPACK takes its reciprocal for 0. In the last member, that would also make the next pivot 0."""
    top = 2.0 ** (np.finfo(dtype).maxexp - 1)
    unit = 0.75 + 0.75j if dtype.kind == "c" else 1
    for n in backend.sizes(dtype, (2, 3, 4, 7, 17, 65)):
        whole = np.tile(np.eye(n, dtype=dtype), (4, 1, 1))
        whole[1, -2:, -2:] = whole[2:, :2, :2] = [[1.5, 1.5], [-1.5, 1.5]]
        if n > 2:
            whole[3, 1:3, 2], whole[3, 2, 1] = (1, 0), 1
        A, b = whole * unit * top, np.full(n, top, dtype)
        for members in (A, np.tile(A, (9, 1, 1))):
            with naming(members.shape):
                LU, pivots, info = backend.run(gl.lu_factor_ex, members)
                assert not info.any()
                for X in (
                    backend.run(gl.inv, members),
                    backend.run(gl.solve, members, b),
                    backend.run(gl.lu_solve, LU, pivots, b),
                ):
                    assert np.isfinite(X[::4]).all()
                    assert_array_equal(np.isnan(X).reshape(len(X), -1).any(axis=1), np.arange(len(X)) % 4 > 0)
                logabsdet = backend.run(gl.slogdet, members).logabsdet
                expected = np.resize(np.linalg.slogdet(whole * unit).logabsdet + n * np.log(top), len(members))
                assert (np.isclose(logabsdet, expected) | ~(logabsdet < np.inf)).all()
                assert not np.isnan(logabsdet[1::4]).any()
                assert_allclose(backend.run(gl.rcond, members)[:4], gl.rcond(whole), rtol=0.5)


@each_dtype
def test_det_is_exact_where_the_products_are_and_overflows_only_where_it_must(backend, dtype):
    info = np.finfo(dtype)
    big = info.maxexp * 3 // 4
    for n in backend.sizes(dtype, (3, 4, 17, 65)):
        diagonals = np.ones((7, n), dtype)
        diagonals[0, :3] = 3, -7, 11
        diagonals[1, :3] = 2.0**big, 3 * 2.0**big, 2.0**-big
        diagonals[2, :3] = 2.0**-big, 3 * 2.0**-big, 2.0**big
        diagonals[3, :3] = 2.0**-big, 2.0 ** (info.minexp + big - 5), 1
        diagonals[4, :3] = 2.0**-big, 2.0**-big, 1
        diagonals[5, :3] = 2.0**big, 2.0**big, 0
        diagonals[6, :3] = 2.0**big, -(2.0**big), 1
        expected = [-231, 3 * 2.0**big, 3 * 2.0**-big, 2.0 ** (info.minexp - 5), 0, 0, -np.inf]
        A = diagonals[:, None] * np.eye(n, dtype=dtype)
        assert_array_equal(backend.run(gl.det, A), np.array(expected, dtype), f"{n=}")


@on("cpu")
@each_dtype
def test_det_of_a_long_diagonal_keeps_its_exponent_apart(backend, dtype):
    """The mantissas alone would leave the range of float32."""
    diagonal = np.repeat(np.array([2.0**20, 2.0**-20, 1.9, 1 / 1.9], dtype), [5, 5, 145, 145])
    assert_allclose(backend.run(gl.det, np.diag(diagonal)), 1, rtol=300 * np.finfo(dtype).eps)


@each_dtype
def test_the_largest_pivot_divides_itself(backend, dtype):
    """For complex numbers, even |re| + |im| overflows."""
    A = scaled(np.full((1, 1), 1.5 + 1.5j if dtype.kind == "c" else 1.5, dtype), np.finfo(dtype).maxexp - 1)
    assert_allclose(backend.run(gl.solve, A, A), 1, rtol=4 * residuals.roundoff(dtype))


@each_dtype
def test_a_quotient_just_below_overflow_is_finite(backend, dtype):
    large, tolerance = scaled(np.full(1, 1.25, dtype), np.finfo(dtype).maxexp - 1), 4 * residuals.roundoff(dtype)
    A = np.array([[0.875, 0], [*large, 1]], dtype)
    assert_allclose(backend.run(gl.solve, A[:1, :1], large) / 2, large / 1.75, rtol=tolerance)
    assert_allclose(backend.run(gl.lu_factor, A, pivot=False).LU[1, :1] / 2, large / 1.75, rtol=tolerance)


@on("cpu")
@each_dtype
def test_rcond_is_not_misled_by_a_direction_that_sums_to_zero(backend, dtype):
    """An ascent from equal weights ends at the first column of the inverse, whose norm is 2, not 1024."""
    hidden = np.array([0, *[1, -1] * 16])
    A = np.eye(33) - np.outer(hidden, hidden) * (1 - 2**-10) / 32
    A[0, 0] = 0.5
    residuals.assert_rcond(A.astype(dtype), backend.run(gl.rcond, A.astype(dtype)))


@on("cpu", "fused")
def test_many_small_updates_of_a_large_diagonal_add_up(backend):
    """Each is below half an ulp of the diagonal, so they would all be lost if subtracted one by one."""
    n = 2048
    A = np.random.default_rng(0).random((n, n), np.float32) + n * np.eye(n, dtype=np.float32)
    b = gaussian((n,), np.float32)
    residuals.assert_solves(A, b, backend.run(gl.solve, A, b))
