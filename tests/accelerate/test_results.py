"""Results, errors and warnings are NumPy's."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
from numpy import linalg

import gpulinalg as gl
from gpulinalg._cpu import numpy_loops
from tests.accelerate.calls import CALLS, adjoint, assert_same, outcome, positive, random, rows
from tests.accelerate.forced import forced

LAYOUTS = {
    "dense": lambda A: A,
    "column-major": np.asfortranarray,
    "reversed and spaced": lambda A: np.repeat(A, 2, axis=-1)[::-1, ..., ::2],
    "broadcast": lambda A: np.broadcast_to(A[:1], A.shape),
    "two batch axes": lambda A: A[:36].reshape(2, 18, *A.shape[1:])[:, 1:],
    "big-endian": lambda A: A.astype(A.dtype.newbyteorder(">")),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def compare(call, A):
    expected = outcome(call, A)
    with forced(report=True) as handle:
        assert_same(outcome(call, A), expected)
    return {server for _, server in rows(handle)}


@each_call
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_each_loop_is_served_in_any_layout(call, dtype):
    for layout in LAYOUTS.values():
        assert compare(call, layout(positive((37, 4, 4), dtype))) == {"gpulinalg"}
    assert compare(call, positive((3, 19, 19), dtype)) == {"gpulinalg"}


@each_call
def test_a_large_batch_is_served_and_one_small_matrix_is_not(call):
    A = positive((3000, 3, 3))
    with gl.accelerate(report=True) as large:
        call(A)
    with gl.accelerate(report=True) as small:
        call(A[0])
    assert {server for _, server in rows(large)} == {"gpulinalg"}
    assert {server for _, server in rows(small)} == {"NumPy: too little work"}


@each_call
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 1e-310, 1e308])
def test_odd_members_fare_as_in_numpy(call, dtype, value):
    A = positive((40, 3, 3), dtype)
    A[[1, 2, 39]] = np.diag([value, value, value])
    A[7, 1, 1] = value or 1
    with np.errstate(all="ignore" if call is not linalg.det else "warn"):
        expected = outcome(call, A)
        with forced():
            got = outcome(call, A)
    assert got[1:] == expected[1:]
    for members in [slice(3, 7)] + [[1, 2, 7, 39]] * (not np.isfinite(value)):
        assert_same(*(one._replace(results=tuple(part[members] for part in one.results)) for one in (got, expected)))


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, lambda A: linalg.solve(A, A[..., :1])])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("n", [2, 3, 4, 6, 12, 50])
def test_numpy_raises_on_the_same_rounded_singular_matrices(function, dtype, n):
    for rank in {1, n - 1}:
        v = random((100 if n < 50 else 5, n, rank), dtype)
        batches = np.repeat(positive((1, 64 if n < 50 else 2, n, n), dtype), len(v), axis=0)
        batches[:, 1] = v @ adjoint(v)
        expected = [outcome(function, A).error for A in batches]
        with forced():
            assert [outcome(function, A).error for A in batches] == expected


@pytest.mark.parametrize("function", [linalg.det, lambda A: linalg.slogdet(A).logabsdet])
@pytest.mark.parametrize("n", [2, 3, 4, 9, 50])
def test_determinants_within_rounding_of_zero_are_numpys_own(function, n):
    v = random((64, n, n - 1))
    parallel = random((64, n, n))
    parallel[:, -1] = 0.3 * parallel[:, -2]
    for A in v @ adjoint(v), v.round() @ adjoint(v.round()), parallel:
        expected = function(A)
        with forced():
            np.testing.assert_array_equal(function(A), expected)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("n", [6, 20])
def test_cholesky_raises_where_several_moderate_pivots_compound(upper, n):
    L = np.tril(random((300, n, n))) * (1 - 0.99 * (n < 10) * np.eye(n))
    factor, matrices = partial(linalg.cholesky, upper=upper), L @ adjoint(L)
    expected = [outcome(factor, A).error for A in matrices]
    with forced():
        assert [outcome(factor, A).error for A in matrices] == expected
    assert any(expected)


@pytest.mark.parametrize(("rows", "hermitian"), [(65, False), (200, False), (40, True)])
def test_rounding_raises_no_rank(rows, hermitian):
    """Sums of equal terms round worst."""
    A = np.ones((rows, 1)) * random((300, 1, 1) if hermitian else (300, 1, 7)) * np.ones(rows if hermitian else 7)
    is_tame = abs(linalg.pinv(A, hermitian=hermitian)).max(axis=(1, 2)) < 1e3
    with gl.accelerate():
        assert abs(linalg.pinv(A, hermitian=hermitian)[is_tame]).max(initial=0) < 1e3


@pytest.mark.parametrize("batch", [30, 30_000])
def test_exact_structure_is_kept(batch):
    B = random((batch, 3, 2), complex)
    with forced():
        gram, norms, zeros = B @ B.swapaxes(1, 2), np.vecdot(B, B), -np.ones((batch, 3, 1)) @ np.zeros((batch, 1, 3))
    np.testing.assert_array_equal(gram, gram.swapaxes(1, 2))
    assert not norms.imag.any()
    assert not np.signbit(zeros).any()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_short_rounds_of_products_need_no_planner(dtype):
    rng = np.random.default_rng(0)
    for _ in range(100):
        (m, k, n), rounds = rng.integers([1, 2, 1], 6), rng.integers(8, 40)
        A, B = random((3, 1, m, k), dtype), random((rounds, k, n), dtype)
        A, B = (rng.permutation(list(LAYOUTS.values())[:3])[0](X) for X in (A, B))
        for operands in (A, B), (adjoint(B), adjoint(A)):
            expected = outcome(np.matmul, *operands)
            with gl.accelerate(), mock.patch.object(numpy_loops, "fill", side_effect=AssertionError):
                assert_same(outcome(np.matmul, *operands), expected)
    A = random((20, 3, 3), dtype)
    with gl.accelerate(report=True) as handle:
        A[:3, None] @ A
    assert rows(handle) == [("matmul", "gpulinalg")]


def test_single_precision_is_solved_in_double():
    hilbert = np.tile(1 / (np.arange(1, 6) + np.arange(5)[:, None]), (500, 1, 1)).astype("float32")
    expected = linalg.inv(hilbert)
    with gl.accelerate():
        np.testing.assert_allclose(linalg.inv(hilbert), expected, rtol=3e-7)


@pytest.mark.parametrize("dtype", "bBhHiIlLqQ")
def test_integers_wrap_as_in_numpy(dtype):
    A = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(900, 5, 5), dtype=dtype).view(dtype)
    expected = A @ A[::-1]
    with gl.accelerate(report=True) as handle:
        np.testing.assert_array_equal(A @ A[::-1], expected, strict=True)
    assert rows(handle) == [("matmul", "gpulinalg")]


@pytest.mark.parametrize(("batch", "member"), [(20, 3), (100_000, 0), (100_000, 50_000), (100_000, -1)])
@pytest.mark.parametrize(("kind", "value"), [("over", 1e200), ("under", 1e-200), ("invalid", np.inf)])
@pytest.mark.parametrize("mode", ["warn", "raise", "ignore"])
def test_errstate_holds_for_every_thread(use_threads, batch, member, kind, value, mode):
    use_threads(3)
    A = np.tile(np.eye(2), (batch, 1, 1))
    A[member, 0, 0] = value
    with np.errstate(all="ignore", **{kind: mode}):
        expected = outcome(np.matmul, A, A)
        with gl.accelerate():
            assert_same(outcome(np.matmul, A, A), expected)
    assert bool(expected.error or expected.warnings) == (mode != "ignore")


def test_an_overflow_in_a_thread_of_blas_is_seen(use_threads):
    use_threads(2)
    A, B = np.ones((300, 8, 300)), np.ones((300, 300))
    A[-1, -1, 0] = B[0, -1] = 1e200
    with forced(), np.errstate(over="raise"), pytest.raises(FloatingPointError, match="overflow"):
        A @ B


def test_a_failure_in_an_early_round_of_the_loop_is_kept():
    A = positive((2, 600, 3, 3))[:, 1:]
    A[0, 5] = 0
    with gl.accelerate(), pytest.raises(linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(A)


def test_unused_lanes_and_quiet_nan_cause_no_warning():
    A = positive((1001, 3, 3))
    A[3] = np.nan
    with gl.accelerate(report=True) as handle, np.errstate(all="raise"):
        assert np.isnan(A @ A).sum() == 9
    assert rows(handle) == [("matmul", "gpulinalg")]


def test_results_may_overlap_operands():
    A = random((500, 3, 3))
    expected = A @ A[::-1]
    with gl.accelerate():
        A @= A[::-1]
    np.testing.assert_allclose(A, expected, atol=1e-12)


def test_subclasses_and_masks_are_kept():
    class Tagged(np.ndarray):
        pass

    A = positive((500, 3, 3))
    with gl.accelerate():
        assert type(linalg.inv(A.view(Tagged))) is type(A.view(Tagged) @ A) is Tagged
        assert isinstance(np.ma.masked_less(A, 0) @ A, np.ma.MaskedArray)
