"""Forces each CPU kernel on the calls that it can serve, so that no kernel's coverage hangs on the thresholds."""

import itertools

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._cpu import schedule
from tests.support import layouts, residuals
from tests.support.backends import each_dtype, on
from tests.support.cases import naming, parts
from tests.support.kernels import FUSED, assert_all_right, assert_fused_agree, by_each_kernel
from tests.support.matrices import gaussian, general, needing_no_pivots, triangular, unimodular
from tests.table import linalg
from tests.table.row import Sample

pytestmark = [on("cpu", "fused"), each_dtype]

EITHER = (True, False)
LAYOUTS = (layouts.c_order, layouts.column_major, layouts.backwards, layouts.fortran, layouts.padded)


def test_factors_and_their_products(backend, dtype):
    """The first batches fill several groups of lanes, and leave a tail."""
    cases = [(149, 2), (149, 3), (149, 4), (149, 6), (67, 11), (19, 23), (18, 32), (3, 57), (17, 64)]
    for (count, n), layout in zip(cases, itertools.cycle(LAYOUTS)):
        A = layout(general((count, n, n), dtype))
        for function in (gl.lu_factor_ex, gl.lu, gl.inv_ex, gl.det, gl.slogdet, gl.rcond):
            served = assert_all_right(backend, function, A)
            assert "lanes" in served or function is gl.rcond
        for function in (gl.lu_unpack, gl.lu_slogdet):
            assert_all_right(backend, function, *residuals.lapack_factors(A))
        assert_all_right(backend, gl.lu_factor, layout(needing_no_pivots((3, n, n), dtype)), pivot=False)


def test_oblong_factors(backend, dtype):
    for shape, layout in zip([(149, 3, 2), (67, 2, 7), (5, 64, 9), (5, 41, 64), (17, 64, 1)], LAYOUTS, strict=True):
        A = layout(general(shape, dtype))
        assert "lanes" in assert_all_right(backend, gl.lu_factor, A)
        assert_all_right(backend, gl.lu, A, p_indices=True)


def test_ties_go_to_the_same_rows(backend, dtype):
    for n in (4, 21, 64):
        A = unimodular(5, n, dtype)
        for kernel, (_, pivots) in by_each_kernel(gl.lu_factor, A).items():
            with naming(n, kernel):
                np.testing.assert_array_equal(pivots, residuals.lapack_factors(A)[1])


def test_pivots_beside_nan_are_the_same_in_every_kernel(backend, dtype):
    A = general((12, 12, 12), dtype)
    A[np.arange(12), np.arange(12), np.arange(12) // 2] = np.nan
    results = by_each_kernel(gl.lu_factor_ex, A)
    np.testing.assert_array_equal(results["lanes"].pivots, results["tiles"].pivots)


@pytest.mark.parametrize("shape", [(7, 7), (23, 23), (64, 64), (50, 19), (19, 50)])
def test_every_kernel_breaks_many_ties_alike(backend, dtype, shape):
    """Rows that earlier swaps displaced must win or lose by where they belong now."""
    rng = np.random.default_rng(0)
    A = rng.integers(-1, 2, (60, *shape)).astype(dtype)
    A[20:] *= rng.random((40, *shape)) < 0.15
    A[40:][rng.random((20, *shape)) < 0.01] = np.nan
    results = by_each_kernel(gl.lu_factor_ex, A)
    for in_lanes, in_tiles in zip(results["lanes"], results["tiles"], strict=True):
        np.testing.assert_array_equal(in_lanes, in_tiles)


@pytest.mark.parametrize("n", range(2, 9))
def test_dense_batches_have_the_bits_of_padded_ones(backend, dtype, n):
    """Dense batches take a route of their own. Members of other scales, and failed ones, share its groups."""
    A, b = general((149, n, n), dtype), gaussian((149, n), dtype)
    A[5::13] *= np.finfo(dtype).tiny
    A[7::29] *= np.finfo(dtype).max / 2**12
    A[9::31, :, n // 2] = 0
    LU, pivots, _ = gl.lu_factor_ex(A, strategy="fused")
    pivots[11::37, -1] = 0
    unchecked = {"vector": True, "check_errors": False}
    calls = [(function, (A,), {}) for function in (gl.lu_factor_ex, gl.inv_ex, gl.det, gl.slogdet)]
    calls += [(gl.solve_ex, (A, b), unchecked), (gl.lu_solve, (LU, pivots, b), unchecked)]
    calls += [(gl.solve_ex, (A, gaussian((149, n, nrhs), dtype)), {}) for nrhs in (2, 5, 8)]
    for upper, unit in itertools.product(EITHER, repeat=2):
        calls.append((gl.solve_triangular, (A, b), unchecked | {"upper": upper, "unitriangular": unit}))
    for (function, (matrix, *rest), options), layout in itertools.product(calls, LAYOUTS[:2]):
        with naming(function, layout, options):
            dense = function(layout(matrix), *rest, **options, strategy="fused")
            padded = function(layouts.padded(matrix), *rest, **options, strategy="fused")
            for ours, expected in zip(parts(dense), parts(padded), strict=True):
                np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("n", [5, 9, 30, 70, 256])
def test_an_inverse_has_the_bits_of_a_solve_with_the_identity(backend, dtype, n):
    """Although it skips the identity's zeros, or builds it with its rows swapped already."""
    A = general((70 if n < 64 else 2, n, n), dtype)
    np.testing.assert_array_equal(backend.run(gl.inv, A), backend.run(gl.solve, A, np.eye(n, dtype=dtype)))


def test_one_right_hand_side_has_the_bits_of_one_among_several(backend, dtype):
    """It goes through the elimination, and L is put in order only if a pivot is suspect, as scaled rows make it."""
    for n in (2, 3, 4, 5, 8, 9, 14, 27, 64):
        A, B = general((70, n, n), dtype), gaussian((70, n, 2), dtype)
        A[::2, ::2] *= 2.0**-40
        A[5::9, :, -1] = A[5::9, :, 0]
        expected, info = backend.run(gl.solve_ex, A, B)
        with naming(n):
            assert np.count_nonzero(info) == len(A[5::9])
            alone = by_each_kernel(gl.solve_ex, A, B[..., :1].copy())["lanes"]
            np.testing.assert_array_equal(alone.info, info)
            np.testing.assert_array_equal(alone.result, expected[..., :1])


def test_substitutions(backend, dtype):
    shapes = [((149,), 4), ((149,), 5), ((3, 23), 10), ((35,), 19), ((17,), 64), ((3,), 67), ((2,), 97)]
    turns = zip(itertools.cycle(shapes), itertools.cycle(LAYOUTS), itertools.cycle((1, 2, 1, 8, 3, 1, 4, 11, 1)))
    served = set()
    for upper, unit, adjoint, left in itertools.product(EITHER, repeat=4):
        (batch, n), layout, nrhs = next(turns)
        A, B = general((*batch, n, n), dtype), layout(gaussian((*batch, n, nrhs), dtype, 1))
        T = triangular(A.shape, dtype, upper=upper, unitriangular=unit)
        B, options = B if left else B.mT, {"left": left, "adjoint": adjoint}
        served |= assert_all_right(
            backend, gl.solve_triangular, layout(T), B, upper=upper, unitriangular=unit, **options
        )
        served |= assert_all_right(backend, gl.lu_solve, *map(layout, residuals.lapack_factors(A)), B, **options)
        assert_all_right(backend, gl.solve_ex, layout(A), B, left=left)
    assert served >= FUSED


def test_a_matrix_that_serves_several_batch_axes(backend, dtype):
    LU, pivots = residuals.lapack_factors(general((19, 1, 9, 9), dtype))
    B = layouts.padded(gaussian((19, 3, 9, 2), dtype))
    assert "lane stream" in assert_all_right(backend, gl.lu_solve, LU, pivots, B)


@pytest.mark.parametrize(("count", "n", "nrhs"), [(149, 3, 1), (149, 7, 1), (35, 18, 2), (19, 64, 1), (5, 70, 8)])
def test_failed_members_are_reported_and_filled_with_nan(backend, dtype, count, n, nrhs):
    A, B = triangular((count, n, n), dtype, upper=True), gaussian((count, n, nrhs), dtype)
    A, pivots = np.triu(A), np.tile(np.arange(1, n + 1, dtype=np.int32), (count, 1))
    expected = gl.solve(A, B, strategy="fused")
    info = np.zeros(count, np.int32)
    for member, zeros in [(1, [0]), (count // 2, [n // 2, n - 1]), (count - 1, [n - 1])]:
        A[member, zeros, zeros], info[member] = 0, zeros[0] + 1
    B[-1] = 0  # 0 / 0 must be noticed as well as an infinity

    def assert_only_failed_are_nan(results, failed):
        for kernel, result in results.items():
            with naming(kernel):
                X = parts(result)[0]
                assert np.isnan(X[failed].real).all()
                assert np.isfinite(X[~failed]).all()
                assert kernel not in FUSED or np.array_equal(X[~failed], expected[~failed])

    results = by_each_kernel(gl.solve_ex, A, B)
    assert_only_failed_are_nan(results, info != 0)
    for function, args, options in [(gl.solve_triangular, (A, B), {"upper": True}), (gl.lu_solve, (A, pivots, B), {})]:
        assert_only_failed_are_nan(by_each_kernel(function, *args, **options, check_errors=False), info != 0)
        for kernel, error in by_each_kernel(function, *args, **options).items():
            np.testing.assert_array_equal(error.info, info, str(kernel))
    for function in (gl.lu_factor_ex, gl.inv_ex):
        results |= {(function, kernel): result for kernel, result in by_each_kernel(function, A).items()}
    for kernel, result in results.items():
        np.testing.assert_array_equal(result.info, info, str(kernel))

    pivots[0, -1], pivots[3, 0] = n - 1, n + 1
    failed = (info != 0) | np.isin(np.arange(count), (0, 3))
    assert_only_failed_are_nan(by_each_kernel(gl.lu_solve, A, pivots, B, check_errors=False), failed)


@pytest.mark.parametrize("n", [384, 421])
def test_threads_inside_one_substitution(backend, dtype, n, use_threads, monkeypatch):
    LU, pivots = residuals.lapack_factors(general((n, n), dtype))
    turns = itertools.product(LAYOUTS[:2], EITHER, (1, 2))
    for layout, adjoint, nrhs in turns:
        args = layout(LU), pivots, gaussian((n, nrhs), dtype)
        use_threads(1)
        expected = gl.lu_solve(*args, adjoint=adjoint, strategy="fused")
        with monkeypatch.context() as patch, naming(layout, adjoint, nrhs):
            patch.setattr(schedule, "schedule", lambda task, *_, **__: schedule.Schedule(3, True, 1, task.nrhs))
            results = by_each_kernel(gl.lu_solve, *args, adjoint=adjoint)
            assert "stream" in results or nrhs > 1
            assert_fused_agree(results, expected)
    linalg.check_lu_solve(Sample(*args, adjoint=adjoint), expected, backend)
