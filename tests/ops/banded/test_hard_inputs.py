"""Inputs that have broken other libraries."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.ops.banded.calls import everywhere


@everywhere
def test_a_zero_or_tiny_diagonal_is_pivoted_away(backend):
    d = np.array([[0.0] * 4, [1e-20] * 4])
    X = backend.run(gl.solve_tridiagonal, np.ones(3), d, np.ones(3), np.array([2.0, 4, 6, 3]))
    assert_allclose(X, [[1, 2, 3, 4]] * 2, rtol=1e-15)


@everywhere
def test_complex_batches_broadcast_against_real_operands(backend):
    d, B = np.array([[[2j, 1]], [[0, 1j]]]), np.ones((3, 1, 1)) * [[1], [2]]
    X = backend.run(gl.solve_tridiagonal, np.array([1.0]), d, np.array([1.0]), B)
    expected = np.array([[0.2 + 0.4j, 1.8 - 0.4j], [2 - 1j, 1]])[:, None, :, None]
    assert_allclose(X, np.broadcast_to(expected, (2, 3, 2, 1)), rtol=1e-15, strict=True)


@everywhere
def test_one_equation_reads_the_main_diagonal_and_leaves_b_alone(backend):
    b = backend.put(np.array([2.0]))
    for l_and_u, ab in [((0, 0), [[4.0]]), ((1, 2), [[9.0], [9], [4], [9]])]:
        x = gl.solve_banded(l_and_u, backend.put(np.array(ab)), b, **backend.options)
        assert_array_equal(backend.get((x, b)), [[0.5], [2]])
