"""Singular members, NaN and bad pivots: what is raised, what is returned, and what becomes of the other members."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import each_dtype
from tests.support.cases import naming, parts
from tests.support.layouts import blank
from tests.support.matrices import gaussian, general, needing_no_pivots

SIZES = (1, 2, 5, 17, 40)


def test_errors_can_be_caught_as_numpys():
    assert {ValueError, np.linalg.LinAlgError} <= set(gl.ShapeError.__mro__)
    assert issubclass(gl.DTypeError, TypeError)
    assert issubclass(gl.DeviceError, ValueError)
    assert issubclass(gl.StrategyError, ValueError)
    assert issubclass(gl.SingularMatrixError, np.linalg.LinAlgError)


def test_singular_matrix_error_survives_the_trip_from_another_process():
    with pytest.raises(gl.SingularMatrixError) as raised:
        gl.inv([np.eye(2), np.ones((2, 2))])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.index, copy.info.tolist()) == (str(raised.value), (1,), [0, 2])


@each_dtype
def test_singular_members_are_named_and_the_others_are_solved(backend, dtype):
    for n, pivot in itertools.product(backend.sizes(dtype, SIZES), (True, False)):
        A, B = needing_no_pivots((3, 1, 7, n, n), dtype), gaussian((2, 1, n, 2), dtype)
        info = np.zeros((3, 1, 7), np.int32)
        info[1, 0, 4], info[2, 0, 0], info[2, 0, 6] = n, 1, n // 2 + 1
        A *= np.arange(1, n + 1) != info[..., None, None]
        healthy = np.broadcast_to(info == 0, (3, 2, 7))
        with naming(f"{n=}, {pivot=}"):
            X, reported = backend.run(gl.solve_ex, A, B, pivot=pivot)
            assert_array_equal(reported, info, strict=True)
            assert_array_equal(backend.run(gl.lu_factor_ex, A, pivot=pivot).info, info, strict=True)
            assert np.isnan(X[~healthy]).all()
            copies = (np.broadcast_to(operand, (3, 2, 7, *operand.shape[-2:]))[healthy] for operand in (A, B))
            residuals.assert_solves(*copies, X[healthy])

            out = backend.put(blank(X.shape, dtype))
            with pytest.raises(gl.SingularMatrixError, match=r"A\[1, 0, 4\]") as raised:
                backend.run(gl.solve, A, B, pivot=pivot, out=out)
            assert raised.value.index == (1, 0, 4)
            assert_array_equal(raised.value.info, info, strict=True)
            assert_array_equal(backend.get(out), X)


@each_dtype
def test_out_holds_the_unchecked_results_after_the_error(backend, dtype):
    for n in backend.sizes(dtype, (3, 40)):
        A, B, pivots = general((19, n, n), dtype), gaussian((n, 2), dtype), np.arange(1, n + 1, dtype=np.int32)
        A[2, :, 1] = 0
        for checked, unchecked, args, options in [
            (gl.lu_factor, gl.lu_factor_ex, (A,), {}),
            (gl.inv, gl.inv_ex, (A,), {}),
            (gl.lu_solve, gl.lu_solve, (A, pivots, B), {}),
            (gl.solve_triangular, gl.solve_triangular, (A, B), {"upper": True}),
        ]:
            with naming(checked, n):
                expected = parts(backend.run(unchecked, *args, **options, check_errors=False))
                expected = expected if checked is unchecked else expected[:-1]
                assert checked is gl.lu_factor or np.isnan(expected[0][2]).all()
                out = tuple(backend.put(np.zeros_like(part)) for part in expected)
                with pytest.raises(gl.SingularMatrixError) as raised:
                    backend.run(checked, *args, **options, out=out if len(out) > 1 else out[0])
                assert (raised.value.index, raised.value.info[2]) == ((2,), 2)
                for written, part in zip(backend.get(out), expected, strict=True):
                    assert_array_equal(written, part)


def test_one_singular_matrix_fails_all_its_right_hand_sides(backend):
    for n in backend.sizes(float, (3, 40)):
        A = np.diag(np.arange(n) != 1).astype(float)
        for matrix, rhs in itertools.product([A, np.broadcast_to(A, (5, n, n))], [(5, n, 300), (5, n, 0)]):
            with naming(matrix.shape, rhs):
                X, info = backend.run(gl.solve_ex, matrix, np.ones(rhs))
                assert_array_equal(info, np.full(matrix.shape[:-2], 2, np.int32), strict=True)
                assert np.isnan(X).all()
        assert backend.run(gl.solve_ex, A, np.ones((0, n, 2))).info == 2
        for function, options in [(gl.solve, {}), (gl.solve_triangular, {"upper": True})]:
            with pytest.raises(gl.SingularMatrixError) as raised:
                backend.run(function, A, np.ones((n, 0)), **options)
            assert raised.value.index == ()


def with_one_nan(base):
    """A member for each of many places, and the rows and columns of those."""
    m, n = base.shape
    rows, columns = (sorted({0, 1, size // 2, size - 2, size - 1} & set(range(size))) for size in (m, n))
    i, j = np.array(list(itertools.product(rows, columns))).T
    A = np.tile(base, (len(i), 1, 1))
    A.real[np.arange(len(i))[::2], i[::2], j[::2]] = np.nan
    (A.imag if A.dtype.kind == "c" else A)[np.arange(len(i))[1::2], i[1::2], j[1::2]] = np.nan
    return A, i, j


def assert_no_member_is_finite(*results):
    finite = np.all([np.isfinite(result).reshape(len(result), -1).all(axis=1) for result in results], axis=0)
    assert not finite.any(), f"the NaN vanished from members {np.flatnonzero(finite)}"


@each_dtype
def test_nan_never_vanishes(backend, dtype):
    """Zeros are what hides it: a zero pivot ends the work, and BLAS skips products with zero."""
    for n in backend.sizes(dtype, SIZES):
        bases = {"identity": np.eye(n, dtype=dtype), "zero": np.zeros((n, n), dtype), "dense": general((n, n), dtype)}
        for name, base in bases.items():
            A, i, j = with_one_nan(base)
            B, pivots = np.zeros((n, 1), dtype), np.arange(1, n + 1, dtype=np.int32)
            with naming(name, n):
                for pivot in (True, False):
                    factors = backend.run(gl.lu_factor_ex, A, pivot=pivot)
                    residuals.assert_valid_pivots(factors.pivots, n)
                    assert_no_member_is_finite(factors.LU)
                    assert_no_member_is_finite(backend.run(gl.solve_ex, A, B, pivot=pivot).result)
                assert_no_member_is_finite(*backend.run(gl.lu, A))
                assert_no_member_is_finite(backend.run(gl.inv_ex, A).inverse)
                assert np.isnan(backend.run(gl.det, A)).all()
                assert np.isnan(backend.run(gl.rcond, A)).all()
                assert np.isnan(backend.run(gl.slogdet, A).logabsdet).all()
                assert np.isnan(backend.run(gl.lu_slogdet, A[i == j], pivots).logabsdet).all()
                assert_no_member_is_finite(backend.run(gl.lu_solve, A, pivots, B, check_errors=False))
                for upper, read in [(True, i <= j), (False, i >= j)]:
                    assert_no_member_is_finite(
                        backend.run(gl.solve_triangular, A[read], B, upper=upper, check_errors=False)
                    )
                assert_no_member_is_finite(backend.run(gl.solve, bases["identity"], A))


@each_dtype
def test_pivots_are_valid_whatever_the_values(backend, dtype):
    values = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal])
    shapes = [(n, n) for n in backend.sizes(dtype, (2, 3, 8, 17, 40, 70))]
    for m, n in shapes + ([] if backend.on_gpu else [(9, 4), (4, 9), (70, 20)]):
        A = np.random.default_rng(m).choice(values, (19, m, n)).astype(dtype)
        A[: len(values)] = values[:, None, None]
        with naming(m, n):
            _, pivots, info = backend.run(gl.lu_factor_ex, A)
            residuals.assert_valid_pivots(pivots, m)
            assert ((info >= 0) & (info <= min(m, n))).all()


def test_nan_alone_is_not_called_singular(backend):
    for n in backend.sizes(float, (1, 3, 40, 130)):
        inverse, info = backend.run(gl.inv_ex, np.full((2, n, n), np.nan))
        assert not info.any()
        assert_no_member_is_finite(inverse)


def test_bad_pivots_fail_their_own_member_alone(backend):
    for n in backend.sizes(float, (3, 17, 40)):
        A, B = general((19, n, n), float), gaussian((19, n, 2), float)
        LU, good = residuals.lapack_factors(A)
        # The last three would be in range if they were cut down to 32 bits.
        faults = [(0, 0), (0, -1), (n - 1, n + 1), (n - 1, n - 1), (1, 2**31 - 1), (1, -(2**31))]
        faults += [(1, 2**32 + n), (1, n - 2**32), (0, n - 2**63)]
        for pivot_dtype, chosen in [(np.int32, faults[:6]), (np.int64, faults)]:
            pivots, bad = good.astype(pivot_dtype), 2 * np.arange(len(chosen)) + 1
            for member, (position, value) in zip(bad, chosen, strict=True):
                pivots[member, position] = value
            for function, rest in [(gl.lu_solve, (B,)), (gl.lu_slogdet, ()), (gl.lu_unpack, ())]:
                with naming(function, n, pivot_dtype):
                    with pytest.raises(ValueError, match=r"pivots\[1, 0\] is 0"):
                        backend.run(function, LU, pivots, *rest)
                    results = parts(backend.run(function, LU, pivots, *rest, check_errors=False))
                    for result, expected in zip(results, parts(backend.run(function, LU, good, *rest)), strict=True):
                        expected[bad] = np.nan
                        assert_array_equal(result, expected)


def test_bad_pivots_never_become_row_indices(backend):
    """Indices cannot be NaN, so the NaN in L and U must tell."""
    P, L, U = backend.run(gl.lu_unpack, np.eye(3), np.array([9, 2, 3]), p_indices=True, check_errors=False)
    assert np.isnan(L[P] @ U).all()


def test_a_call_that_is_refused_for_its_pivots_leaves_out_untouched(backend):
    for count, n in [(1, 3), (1500, 3), (19, 17), (3, 40)]:
        A, b = general((count, n, n), float), gaussian((count, n), float)
        LU, pivots = residuals.lapack_factors(A)
        pivots[count * 2 // 3] -= 1
        with naming(count, n):
            out = backend.put(b)
            with pytest.raises(ValueError, match=rf"pivots\[{count * 2 // 3}, .*add 1"):
                gl.lu_solve(backend.put(LU), backend.put(pivots), out, vector=True, out=out, **backend.options)
            assert_array_equal(backend.get(out), b)
            for function, shapes in [(gl.lu_slogdet, [(count,)] * 2), (gl.lu_unpack, [A.shape] * 3)]:
                outs = tuple(backend.put(np.full(shape, 7.0)) for shape in shapes)
                with pytest.raises(ValueError, match="add 1"):
                    backend.run(function, LU, pivots, out=outs)
                assert all((part == 7).all() for part in backend.get(outs))
