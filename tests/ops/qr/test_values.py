"""QR on LAPACK's test matrices, and on inputs that have broken other libraries."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.support.backends import BACKENDS, each_dtype, on
from tests.support.cases import naming
from tests.support.matrices import general, scaled
from tests.support.orthogonal import assert_orthonormal, assert_qr, hard_members, wild_members
from tests.table.qr import NO_BATCHED_ROUTINE

pytestmark = on(among=[one for one in BACKENDS if one not in NO_BATCHED_ROUTINE and one.strategy != "auto"])


@each_dtype
def test_lapacks_matrices(backend, dtype):
    for m, n in [(2, 2), (5, 3), (4, 9), (20, 13), *([] if backend.on_gpu else [(32, 32), (100, 40)])]:
        members = hard_members(m, n, dtype)
        for mode in ("reduced", "complete"):
            results = backend.run(gl.qr, np.stack(list(members.values())), mode)
            for (name, A), Q, R in zip(members.items(), *results, strict=True):
                with naming(name, m, n, mode):
                    assert_qr(A, Q, R)


@each_dtype
def test_signs_are_lapacks(backend, dtype):
    """Even where what lies below the diagonal is too small to be squared."""
    A = general((6, 4, 3), dtype)
    A[1], A[2] = np.triu(A[1]), np.triu(A[2].real)
    A[3] = np.triu(A[3].real) + np.tril(A[3], -1) * np.finfo(dtype).tiny ** 0.75
    A[4, 0, 0] = 0
    for member, Q, R in zip(A, *backend.run(gl.qr, A), strict=True):
        for got, wanted in zip((Q, R), scipy.linalg.qr(member, mode="economic"), strict=True):
            assert_allclose(got, wanted, atol=100 * np.finfo(dtype).eps)


def test_signs_of_the_smallest_matrices(backend):
    R = backend.run(gl.qr, np.array([np.diag([5.0, 7]), [[3, 0], [4, 5]]])).R
    assert_allclose(R, [np.diag([5, 7]), [[-5, -4], [0, 3]]], rtol=1e-14)


def test_columns_that_start_with_zeros(backend):
    A = np.array([[0.0, 0, 1], [0, 0, 2], [5, 0, 3]])
    Q, R = backend.run(gl.qr, A)
    assert_qr(A, Q, R)
    assert_allclose(abs(R[0]), [5, 0, 3], rtol=1e-14)
    assert_array_equal(R[:, 1], 0)


@each_dtype
def test_the_ends_of_the_range(backend, dtype):
    limits, A = np.finfo(dtype), np.array([[3, 2], [4, 2], [0, 1]], dtype)
    exponents = np.array([limits.maxexp - 3, limits.minexp - 10])[:, None, None]
    Q, R = backend.run(gl.qr, scaled(np.stack([A, A]), exponents))
    wanted_Q, wanted_R = scipy.linalg.qr(A, mode="economic")
    assert_allclose(Q, [wanted_Q] * 2, atol=20 * limits.eps)
    assert_allclose(scaled(R, -exponents), [wanted_R] * 2, atol=2**10 * limits.eps)


@each_dtype
def test_each_column_keeps_its_own_precision(backend, dtype):
    A, reach = general((4, 3), dtype), np.finfo(dtype).maxexp * 5 // 8
    exponents = np.array([-reach, reach, 0])
    Q, R = backend.run(gl.qr, scaled(A, exponents))
    assert_qr(A, Q, scaled(R, -exponents))


@each_dtype
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_a_member_that_is_not_finite_gives_all_nan_and_spares_the_others(backend, dtype, mode):
    A = general((11, 4, 3), dtype)
    healthy = backend.run(gl.qr, A, mode)
    A[1, -1, -1], A[4, 0, 0], A[10, 2, 1] = np.nan, np.inf, complex(0, -np.inf) if dtype.kind == "c" else -np.inf
    for got, wanted in zip(backend.run(gl.qr, A, mode), healthy, strict=True):
        wanted[[1, 4, 10]] = np.nan
        assert_array_equal(got, wanted)


def test_many_equal_rows_stay_orthogonal(backend):
    assert_orthonormal(backend.run(gl.qr, np.ones((256, 16), np.float32)).Q)


@each_dtype
def test_any_finite_input(backend, dtype):
    for shape in [(6, 4), (5, 5)]:
        A = wild_members((20 if backend.on_gpu else 1000, *shape), dtype)
        assert_qr(A, *backend.run(gl.qr, A))
