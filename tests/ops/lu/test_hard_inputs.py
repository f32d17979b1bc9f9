"""Small calls that other libraries have got wrong."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import OWN_RULES, on


def test_factors_without_pivoting_come_with_pivots_that_solve(backend):
    LU, pivots = backend.run(gl.lu_factor, np.array([[1.0, 2], [3, 4]]), pivot=False)
    assert (LU.tolist(), pivots.tolist()) == ([[1, 2], [3, -2]], [1, 2])
    assert_array_equal(backend.run(gl.lu_solve, LU, pivots, np.array([3.0, 7])), [1, 1])


def test_lu_of_singular_members_is_finite(backend):
    P, L, U = backend.run(gl.lu, np.ones((2, 3, 3)))
    assert_array_equal(P @ L @ U, np.ones((2, 3, 3)))


def test_only_pivots_that_look_zero_based_get_that_advice(backend):
    with pytest.raises(ValueError, match="add 1"):
        backend.run(gl.lu_solve, np.eye(2), np.array([0, 1]), np.ones(2))
    with pytest.raises(ValueError, match=r"pivots\[0\] is 9") as raised:
        backend.run(gl.lu_solve, np.eye(2), np.array([9, 2]), np.ones(2))
    assert "add 1" not in str(raised.value)


def test_more_members_than_a_grid_axis_holds(backend):
    scales = np.arange(1.0, 70001)[:, None]
    assert_array_equal(backend.run(gl.solve, scales[..., None] * np.eye(2), np.ones(2)), 1 / scales * np.ones(2))


def test_a_square_b_is_a_matrix_unless_it_is_called_vectors(backend):
    A, B = np.array([1.0, 2, 4])[:, None, None] * np.eye(3), np.arange(9.0).reshape(3, 3)
    assert_array_equal(backend.run(gl.solve, A, B), [B, B / 2, B / 4], strict=True)
    assert_array_equal(backend.run(gl.solve, A, B, vector=True), B / [[1], [2], [4]], strict=True)


def test_empty_matrices(backend):
    assert backend.run(gl.solve, np.ones((0, 0)), np.ones((0, 2))).shape == (0, 2)
    assert backend.run(gl.inv, np.ones((0, 4, 4))).shape == (0, 4, 4)
    for function in (gl.det, gl.rcond):
        assert_array_equal(backend.run(function, np.ones((2, 0, 0))), np.ones(2), strict=True)
    assert_array_equal(backend.run(gl.slogdet, np.ones((0, 0))), [1, 0])


def test_more_right_hand_sides_than_batched_trsm_takes(backend):
    X = backend.run(gl.solve_triangular, np.array([np.eye(2), 2 * np.eye(2)]), np.ones((2, 2, 524289)), upper=True)
    assert (X[0] == 1).all()
    assert (X[1] == 0.5).all()


def test_zero_diagonal_is_found_where_the_division_would_be_of_zero(backend):
    A = np.array([np.eye(2), np.diag([1.0, 0])])
    X = backend.run(gl.solve_triangular, A, np.array([1.0, 0]), upper=True, check_errors=False)
    assert_array_equal(X, [[1, 0], [np.nan, np.nan]])


@on(strategy="auto")
def test_inverting_a_large_matrix_of_nan_returns(backend):
    inverse, info = backend.run(gl.inv_ex, np.full((1537, 1537), np.nan, np.float32))
    assert info == 0
    assert not np.isfinite(inverse).all()


def test_repeated_calls_never_see_stale_memory(backend):
    A = backend.put(np.tile([[0.0, 1], [-1, 0]], (2, 1, 1)))
    inverses = [backend.get(gl.inv(A, **backend.options)) for _ in range(20 if backend.on_gpu else 20000)]
    assert (np.array(inverses) == [[0, -1], [1, 0]]).all()


def test_rcond_finds_the_singular_matrix_that_rounding_hides(backend):
    assert 0 <= backend.run(gl.rcond, np.arange(1.0, 10).reshape(3, 3) / 10) < 1e-15


def test_det_takes_no_logarithm(backend):
    assert backend.run(gl.det, 3 * np.eye(2)) == 9


@on("cpu")
def test_det_does_not_overflow_on_the_way(backend):
    assert backend.run(gl.det, np.diag([2.0**600, 2.0**600, 2.0**-600, 2.0**-600])) == 1
    assert backend.run(gl.det, np.diag([1e200, 1e200, 1e-200, 1e-200])) == pytest.approx(1, rel=1e-15, abs=0)


@on(among=OWN_RULES)
def test_subnormal_systems(backend):
    tiny = 2.0**-1040
    assert_array_equal(backend.run(gl.solve, tiny * np.array([[2.0, 1], [1, 1]]), tiny * np.array([3.0, 2])), [1, 1])
    LU, _ = backend.run(gl.lu_factor, tiny * np.array([[4.0, 1], [2, 3]]))
    assert_array_equal(LU, [[4 * tiny, tiny], [0.5, 2.5 * tiny]])


@on("cpu")
def test_complex_pivot_whose_size_overflows(backend):
    LU, pivots = backend.run(gl.lu_factor, np.array([[1 + 1j, 0.1], [0.5, 0.3]]) * 1e308)
    assert pivots.tolist() == [1, 2]
    assert abs(LU[1, 0] - (0.25 - 0.25j)) < residuals.THRESHOLD * residuals.roundoff(complex)


@on("cpu")
def test_big_endian_matrix(backend):
    assert_array_equal(backend.run(gl.inv, np.array([[2, 1], [1, 1]], ">f8")), [[1.0, -1], [-1, 2]], strict=True)


def test_factoring_and_solving_in_place(backend):
    original, rhs = np.array([[[1.0, 2], [4, 4]], [[2, 1], [1, 1]]]), np.array([[3.0, 8], [3, 2]])
    A, B, pivots = map(backend.put, (original, rhs, np.zeros((2, 2), np.int32)))
    assert gl.lu_factor(A, out=(A, pivots), **backend.options).LU is A
    assert gl.lu_solve(A, pivots, B, vector=True, out=B, **backend.options) is B
    assert_array_equal(backend.get(A), [[[4, 4], [0.25, 1]], [[2, 1], [0.5, 0.5]]])
    assert_array_equal(backend.get(B), 1)


def test_one_array_as_every_operand_and_out(backend):
    A = backend.put(np.array([[[1.0, 2], [4, 4]], [[2, 1], [1, 1]]]))
    assert_array_equal(backend.get(gl.solve(A, A, out=A, **backend.options)), [np.eye(2), np.eye(2)])


@on("cpu")
def test_overlap_and_writability_are_checked_again_for_a_call_that_looks_the_same(backend):
    A = np.tile([[2.0, 1], [1, 1]], (41, 1, 1))
    out = np.empty_like(A[1:])
    gl.inv(A[:-1], out=out, **backend.options)
    assert_array_equal(gl.inv(A[:-1], out=A[1:], **backend.options), out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        gl.inv(A[:-1], out=out, **backend.options)


def test_parts_of_out_may_not_share_memory():
    L = np.empty((2, 2))
    with pytest.raises(ValueError, match=r"lu: out\[2\].*shares memory"):
        gl.lu(np.eye(2), out=(np.empty((2, 2)), L, L))


def test_a_padded_and_permuted_out_is_not_taken_to_overlap_itself():
    out = np.lib.stride_tricks.as_strided(np.empty(10**5, "D"), (17, 50, 3, 3), (16, 320, 16048, 48160))
    identities = np.broadcast_to(np.eye(3, dtype="D"), out.shape)
    np.testing.assert_array_equal(gl.inv(identities, out=out), identities)
