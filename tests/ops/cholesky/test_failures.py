"""Members that are not positive definite, or hold NaN: what is raised, and what becomes of them and the others."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import hermitian
from tests.support.backends import each_dtype
from tests.support.cases import naming
from tests.support.hermitian import damaged, positive_definite
from tests.support.layouts import blank, same_bits
from tests.support.matrices import gaussian

SIZES = (1, 2, 4, 7, 16, 33, 100)
POS = {"assume_a": "pos"}


@each_dtype
def test_failed_members_are_nan_and_the_others_keep_their_bits(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        (healthy, A, info), B = damaged(n, dtype), gaussian((19, n, 2), dtype)
        for function, others, options in [
            (gl.cholesky_ex, (), {}),
            (gl.cholesky_ex, (), {"upper": True}),
            (gl.solve_ex, (B,), POS),
            (gl.solve_ex, (B[..., :1],), POS),
            (gl.inv_ex, (), POS),
        ]:
            with naming(n, function, options):
                result, reported = backend.run(function, A, *others, **options)
                assert_array_equal(reported, info, strict=True)
                assert np.isnan(result[1::2]).all()
                assert same_bits(result[::2], backend.run(function, healthy, *others, **options)[0][::2])


def test_every_order_of_minor_is_reported(backend):
    for n in backend.sizes(float, (5, 19, 100)):
        # Member j has zero rows and columns from j on, and the last member has none.
        kept = np.tri(n + 1, n, k=-1)
        A = positive_definite((n, n), float) * kept[:, None] * kept[..., None]
        assert_array_equal(backend.run(gl.cholesky_ex, A).info, [*range(1, n + 1), 0])


def test_a_semidefinite_matrix_fails_at_its_zero_pivot(backend):
    assert backend.run(gl.cholesky_ex, np.ones((3, 3))).info == 2


def test_the_error_names_the_first_member_and_out_holds_the_unchecked_results(backend):
    A, b = positive_definite((2, 3, 3, 3), float), np.ones(3)
    A[1, 0, 2, 2] = A[1, 2, 0, 0] = -1
    for function, unchecked, args, options in [
        (gl.cholesky, gl.cholesky_ex, (A,), {}),
        (gl.solve, gl.solve_ex, (A, b), POS),
        (gl.inv, gl.inv_ex, (A,), POS),
    ]:
        expected, _ = backend.run(unchecked, *args, **options)
        out = backend.put(blank(expected.shape, expected.dtype))
        with pytest.raises(gl.NotPositiveDefiniteError, match=rf"A\[1, 0\].*3.*2 of 6.*{unchecked.__name__}") as raised:
            backend.run(function, *args, **options, out=out)
        assert_array_equal(backend.get(out), expected)
        error = pickle.loads(pickle.dumps(raised.value))
        assert (type(error), error.index) == (gl.NotPositiveDefiniteError, (1, 0))
        assert isinstance(error, np.linalg.LinAlgError)
        assert not isinstance(error, gl.SingularMatrixError)
        assert_array_equal(error.info, np.int32([[0, 0, 0], [3, 0, 1]]), strict=True)


def test_one_failed_matrix_fails_all_its_right_hand_sides(backend):
    X, info = backend.run(gl.solve_ex, np.diag([1.0, 1, -1]), np.zeros((5, 3, 300)), **POS)
    assert (info.shape, info) == ((), 3)
    assert np.isnan(X).all()


@each_dtype
@pytest.mark.parametrize("upper", [False, True])
def test_a_given_factor_fails_at_a_zero_on_its_diagonal_and_never_loses_a_nan(backend, dtype, upper):
    for n in backend.sizes(dtype, SIZES):
        healthy = hermitian.lapack_factor(positive_definite((19, n, n), dtype), upper)
        factor, info = healthy.copy(), np.zeros(19, np.int32)
        for member, at in [(1, 0), (7, n // 2), (17, n - 1)]:
            factor[member, at, at], info[member] = 0, at + 1
        factor[3, 0, 0] = (factor.mT if upper else factor)[5, -1, 0] = np.nan
        for function, others in [(gl.cholesky_solve, [np.zeros((19, n, 1), dtype)]), (gl.cholesky_inverse, [])]:
            with naming(n, function):
                result = backend.run(function, factor, *others, upper=upper, check_errors=False)
                assert np.isnan(result[info != 0]).all()
                assert np.isnan(result[[3, 5]]).any(axis=(1, 2)).all()
                assert same_bits(result[::2], backend.run(function, healthy, *others, upper=upper)[::2])
                with pytest.raises(gl.SingularMatrixError, match=r"L\[1\]") as raised:
                    backend.run(function, factor, *others, upper=upper)
                assert_array_equal(raised.value.info, info)
