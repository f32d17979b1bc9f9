"""Small calls that other libraries have got wrong."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl


def test_nan_is_not_a_positive_pivot(backend):
    A = np.array([[[4.0, 2], [2, 5]], [[4, 2], [2, np.nan]]])
    assert_array_equal(backend.run(gl.cholesky_ex, A).info, [0, 2])
    with pytest.raises(gl.NotPositiveDefiniteError):
        backend.run(gl.cholesky, A)


def test_an_upper_batch_reads_the_upper_triangle(backend):
    U = backend.run(gl.cholesky, np.tile([[4, 2j], [np.nan, 10]], (2, 1, 1)), upper=True)
    assert_array_equal(U, [[[2, 1j], [0, 3]]] * 2)


def test_many_complex_members_with_several_right_hand_sides(backend):
    batch = (16, 17) if backend.on_gpu and backend.strategy == "looped" else (256, 257)
    X = backend.run(gl.cholesky_solve, np.tile([[2, 0], [1j, 1]], (*batch, 1, 1)), np.array([[4, -2j, 0], [2j, 2, 0]]))
    assert_array_equal(X, np.tile(np.eye(2, 3, dtype=complex), (*batch, 1, 1)), strict=True)


def test_an_empty_b_does_not_hide_a_failure(backend):
    assert backend.run(gl.solve_ex, -np.eye(2), np.ones((2, 0)), assume_a="pos").info == 1
    with pytest.raises(gl.SingularMatrixError):
        backend.run(gl.cholesky_solve, np.zeros((2, 2)), np.ones((2, 0)))


@pytest.mark.parametrize(("spelling", "x"), [("general", 0), ("gen", 0), ("pos", 1), ("positive definite", 1)])
def test_scipys_spellings_choose_the_factorisation(backend, spelling, x):
    """Cholesky does not read the 4."""
    A, b = np.array([[4.0, 4], [0, 1]]), np.array([4.0, 1])
    assert_array_equal(backend.run(gl.solve, A, b, assume_a=spelling), [x, 1])
    assert_array_equal(backend.run(gl.inv, A, assume_a=spelling) @ b, [x, 1])
