"""Exactly singular matrices are reported, and regular ones are not, however rounding leaves their pivots."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import each_dtype, on
from tests.support.cases import naming
from tests.support.matrices import gaussian, general, scaled
from tests.support.singular import ALL_KINDS, KINDS


def singular_ones(dtype, n, count):
    return np.concatenate([make(count, n, dtype) for make in ALL_KINDS.values()])


@each_dtype
def test_the_textbook_cases_raise(backend, dtype):
    cases = [[[1, 2], [3, 6]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]], np.full((3, 3), 0.3 + 0.7j * (dtype.kind == "c"))]
    for case in cases:
        A = np.array(case if dtype.kind == "c" else np.real(case), dtype)
        for members in (A, np.tile(A, (70, 1, 1))):
            with naming(members.shape):
                with pytest.raises(np.linalg.LinAlgError):
                    backend.run(gl.inv, members)
                assert_array_equal(backend.run(gl.det, members), 0)
                assert_array_equal(backend.run(gl.rcond, members), 0)
                sign, logabsdet = backend.run(gl.slogdet, members)
                assert (sign == 0).all()
                assert (logabsdet == -np.inf).all()


@each_dtype
def test_999_in_1000_are_reported_and_their_factors_are_right(backend, dtype):
    for n in backend.sizes(dtype, (2, 3, 4, 5, 8, 13, 32)):
        if n > 32:
            continue
        A = singular_ones(dtype, n, 8 if backend.on_gpu else 4000 // n)
        with naming(n):
            LU, pivots, info = backend.run(gl.lu_factor_ex, A)
            assert np.count_nonzero(info == 0) <= len(A) // 1000
            zeros = np.diagonal(LU, axis1=-2, axis2=-1) == 0
            assert_array_equal(info, (zeros.argmax(axis=-1) + 1) * zeros.any(axis=-1))
            residuals.assert_factors(A, LU, pivots)
            X, solve_info = backend.run(gl.solve_ex, A, gaussian((n,), dtype))
            assert_array_equal(solve_info, info)
            assert np.isnan(X[info != 0]).all()
            assert_array_equal(backend.run(gl.det, A)[info != 0], 0)
            assert_array_equal(backend.run(gl.rcond, A)[info != 0], 0)


@each_dtype
def test_a_rounding_error_times_a_large_element_is_no_pivot(backend, dtype):
    """One row is a multiple of another, and keeps a rounding error in L or in U that alone makes a later pivot."""
    rng, reach = np.random.default_rng(0), np.finfo(dtype).nmant - 3
    for n in backend.sizes(dtype, (4, 7, 13, 32)):
        if n > 32:
            continue
        count = 32 if backend.on_gpu else 8000 // n
        A = rng.integers(-9, 10, (count, n, n)) * (rng.random((count, n, n)) < 0.4) + np.eye(n)
        A[:, n // 2] = 3 * A[:, 0]
        for shape in [(count, 1, n), (count, n, 1)]:
            info = backend.run(gl.lu_factor_ex, scaled(A.astype(dtype), rng.integers(-reach, reach, shape))).info
            assert np.count_nonzero(info == 0) <= count // 1000, f"{n=}, {shape=}"


@each_dtype
def test_larger_ones_are_found_as_often_as_by_numpy(backend, dtype):
    for n in (33,) if backend.on_gpu else (33, 70, 150):
        for name, make in KINDS.items():
            A = make(1 if backend.on_gpu else 6, n, dtype)
            with naming(n, name):
                LU, pivots, info = backend.run(gl.lu_factor_ex, A)
                assert np.count_nonzero(info) >= max(np.count_nonzero(np.linalg.slogdet(A).sign == 0), len(A) - 1)
                residuals.assert_factors(A, LU, pivots)


@each_dtype
def test_the_zero_is_at_the_first_dependent_column(backend, dtype):
    for n in backend.sizes(dtype, (3, 8, 17, 70, 140)):
        dependent = np.unique(np.linspace(1, n - 1, 9).astype(int))
        A = general((len(dependent), n, n), dtype)
        A[np.arange(len(A)), :, dependent] = -2 * A[:, :, 0]
        assert_array_equal(backend.run(gl.lu_factor_ex, A).info, dependent + 1, f"{n=}")


@each_dtype
def test_results_may_overwrite_the_matrices(backend, dtype):
    for n in backend.sizes(dtype, (2, 4, 7, 17, 40)):
        A = general((75, n, n), dtype)
        A[::3, :, -1] = A[::3, :, 0]
        for function in (gl.lu_factor_ex, gl.inv_ex):
            with naming(function, n):
                expected = backend.run(function, A)
                assert_array_equal(expected.info != 0, np.arange(75) % 3 == 0)
                work, *rest = (backend.put(part) for part in (A, *map(np.zeros_like, expected[1:])))
                function(work, out=(work, *rest), **backend.options)
                assert_array_equal(backend.get(work), expected[0])


@each_dtype
def test_no_regular_matrix_is_condemned(backend, dtype):
    """Each has a pivot that is suspect, but that does not round to zero."""
    eps = np.finfo(dtype).eps
    for n in backend.sizes(dtype, (2, 3, 8, 17, 40)):
        A = np.tile(np.eye(n, dtype=dtype), (5, 1, 1))
        A[:, :2, :2] = [[1, 1], [1, 1 + eps]]
        A[1] = scaled(A[1], np.finfo(dtype).minexp + 1)
        A[2, :2, :2] = [[1, 1], [1, 1 + eps * (1j if dtype.kind == "c" else -1)]]
        A[3, :2, :2] = [[1, 0], [1, eps**2]]
        A[4, :2, :2] = [[1, 1], [eps**4, 2 * eps**4]]
        assert_array_equal(backend.run(gl.inv_ex, A).info, 0, f"{n=}")
        assert (backend.run(gl.slogdet, A).sign != 0).all()


def test_hilberts_matrix_of_15_rows_is_solved(backend):
    A, b = scipy.linalg.hilbert(15), np.ones(15)
    residuals.assert_solves(A, b, backend.run(gl.solve, A, b))


@on("cpu")
@each_dtype
def test_one_changed_bit_makes_a_matrix_regular(backend, dtype):
    """Only a pivot that rounds to zero may then fail, and the same factorisation without pivoting shows those."""
    for n in (3, 9, 40, 140):
        A = general((40, n, n), dtype)
        A[:, :, -1] = A[:, :, 0]
        A.real[:, 1, -1] = np.nextafter(A.real[:, 1, -1], np.inf)
        wider = np.concatenate([A, A[..., :1]], axis=-1)  # which is not square, and so is not screened
        assert np.count_nonzero(backend.run(gl.lu_factor_ex, A).info) < 20
        if backend.keeps_bits and n <= 40:
            assert_array_equal(backend.run(gl.lu_factor_ex, A).LU, backend.run(gl.lu_factor_ex, wider).LU[..., :-1])


@on("cpu", "fused")
@each_dtype
def test_a_singular_member_has_the_same_bits_alone(backend, dtype):
    for n in (2, 4, 7, 19):
        A = singular_ones(dtype, n, 5)
        LU = backend.run(gl.lu_factor_ex, A).LU
        assert_array_equal([backend.run(gl.lu_factor_ex, member).LU for member in A], LU)


@each_dtype
def test_det_survives_a_multiplier_that_underflows(backend, dtype):
    far = np.finfo(dtype).maxexp * 3 // 4
    for n in backend.sizes(dtype, (2, 3, 7, 17, 40)):
        A = np.tile(np.eye(n, dtype=dtype), (36, 1, 1))
        A[:4, :2, :2] = [[1, 1], [1, 2]], [[1, 1], [1, 0]], [[3, 1], [6, 2]], [[0, 1], [1, 1]]
        A[:, :2] = scaled(A[:, :2], np.array([[far], [-far]]))
        for order, sign in [(np.arange(n), 1), (np.r_[1, 0, 2:n], -1)]:
            expected = sign * np.r_[1, -1, 0, -1, [1] * 32]
            with naming(n, sign):
                assert_allclose(backend.run(gl.det, A[:, order]), expected, rtol=4 * np.finfo(dtype).eps)
                signs, logs = backend.run(gl.slogdet, A[:, order])
                assert_allclose(signs, expected, rtol=4 * np.finfo(dtype).eps)
                assert_allclose(np.exp(logs), abs(expected), rtol=4 * np.finfo(dtype).eps)


@each_dtype
def test_det_survives_an_underflow_that_leaves_no_pivot_suspect(backend, dtype):
    info = np.finfo(dtype)
    big, top = 2.0 ** (info.maxexp * 5 // 8), 2.0 ** (info.maxexp - 1)
    cases = [
        ([[big, big, 0], [1 / big, 0, 1 / big], [0, 1, 2]], -3),
        ([[top, top, 0], [float(info.tiny) / 64, 3 * float(info.tiny) / 64, 0], [0, 0, 16]], 1),
        ([[1.75 * top] * 3, [0, 1, 2], [0, 3, 6]], 0),
    ]
    A, expected = (np.array(part, dtype) for part in zip(*cases, strict=True))
    assert_allclose(backend.run(gl.det, np.tile(A, (24, 1, 1))), np.tile(expected, 24), rtol=4 * info.eps)
    assert_allclose([backend.run(gl.det, member) for member in A], expected, rtol=4 * info.eps)


@each_dtype
def test_det_of_rows_from_one_end_of_the_range_to_the_other(backend, dtype):
    far = np.finfo(dtype).maxexp * 3 // 4
    for n in backend.sizes(dtype, (3, 8, 33)):
        A = (np.eye(n) + gaussian((5, n, n), dtype) / (4 * n)).astype(dtype)
        exponents = np.resize([far, -far], (n, 1)) * (np.arange(n)[:, None] < n - n % 2)
        expected = np.linalg.det(residuals.wide(A))
        tolerance = residuals.THRESHOLD * n * residuals.roundoff(dtype)
        assert_allclose(backend.run(gl.det, scaled(A, exponents)), expected, rtol=tolerance)


@each_dtype
def test_an_infinite_pivot_has_the_reciprocal_zero(backend, dtype):
    infinities = [np.inf, -np.inf] + [complex(0, np.inf), complex(np.inf, -np.inf)] * (dtype.kind == "c")
    for n in backend.sizes(dtype, (2, 3, 9, 40)):
        A, b = np.tile(np.eye(n, dtype=dtype), (36, 1, 1)), np.ones(n, dtype)
        A[:, 1, 0] = 1
        A[:, 0, 0] = np.resize(infinities, 36)
        expected = np.broadcast_to(np.arange(n) > 0, (36, n))
        for members in (slice(None), len(infinities) - 1):
            with naming(n, members):
                assert_array_equal(backend.run(gl.solve, A[members], b), expected[members])
                assert_array_equal(backend.run(gl.solve_triangular, A[members], b, upper=False), expected[members])
                assert_array_equal(backend.run(gl.inv, A[members]), expected[members][..., None] * np.eye(n))
                assert_array_equal(backend.run(gl.slogdet, A[members]).logabsdet, np.inf)
