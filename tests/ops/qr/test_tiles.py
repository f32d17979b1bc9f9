"""The register tiles, which "fused" takes for one matrix of 12 rows and columns or more."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import gpulinalg as gl
from tests.support.backends import BACKENDS, each_dtype, on
from tests.support.cases import naming
from tests.support.layouts import same_bits
from tests.support.matrices import general, scaled
from tests.support.orthogonal import assert_qr, hard_members, wild_members

pytestmark = on(among=[one for one in BACKENDS if one.strategy == "fused" and not one.on_gpu])


def in_tiles(function, *args, **options):
    assert gl.explain(function, *args, strategy="fused", **options).kernel == "register tiles"
    return function(*args, strategy="fused", **options)


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(12, 12), (13, 50), (75, 33), (49, 49), (64, 64), (600, 17)])
def test_lapacks_matrices(backend, dtype, m, n):
    members = hard_members(m, n, dtype) | dict(enumerate(wild_members((5, m, n), dtype)))
    for name, A in members.items():
        with naming(name):
            Q, R = in_tiles(gl.qr, A)
            assert_qr(A, Q, R)
            assert same_bits(in_tiles(gl.qr, np.asfortranarray(A), mode="r"), R)
            if m < 100:
                assert_qr(A, *in_tiles(gl.qr, A, mode="complete"))


@each_dtype
def test_signs_are_lapacks(backend, dtype):
    A = general((30, 20), dtype)
    barely_full = np.triu(A.real) + np.tril(A, -1) * np.finfo(dtype).tiny ** 0.75
    for member in A, np.triu(A), np.triu(A.real).astype(dtype), barely_full:
        for got, wanted in zip(in_tiles(gl.qr, member), scipy.linalg.qr(member, mode="economic"), strict=True):
            assert_allclose(got, wanted, atol=1000 * np.finfo(dtype).eps)


@each_dtype
def test_each_column_keeps_its_own_precision(backend, dtype):
    A = general((50, 40), dtype)
    exponents = np.resize([-1, 1, 0], 40) * (np.finfo(dtype).maxexp * 5 // 8)
    Q, R = in_tiles(gl.qr, scaled(A, exponents))
    assert_qr(A, Q, scaled(R, -exponents))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_member_that_is_not_finite_gives_all_nan(backend, value):
    A, B = general((30, 20), np.dtype(float)), np.ones((30, 2))
    spoilt_A, spoilt_B = A.copy(), B.copy()
    spoilt_A[-1, 3] = spoilt_B[-1, 1] = value
    assert all(np.isnan(part).all() for part in in_tiles(gl.qr, spoilt_A))
    for solution, residuals, rank in in_tiles(gl.lstsq, spoilt_A, B), in_tiles(gl.lstsq, A, spoilt_B):
        assert (np.isnan(solution).all(), np.isnan(residuals).all(), rank) == (True, True, 0)


@each_dtype
@pytest.mark.parametrize(("m", "n", "nrhs"), [(12, 12, 1), (90, 53, 30), (300, 20, 3)])
@pytest.mark.parametrize("lost", [0, 1, 7])
def test_least_squares_of_any_rank(backend, dtype, m, n, nrhs, lost):
    A, B = general((m, n), dtype) + 5 * np.eye(m, n, dtype=dtype), general((m, nrhs), dtype)[::-1]
    A[:, n - lost :] = A[:, :1]
    solution, residuals, rank = in_tiles(gl.lstsq, scaled(A, 20), B)
    wanted = np.linalg.lstsq(A.astype(complex), B, rcond=1e-5)[0]
    tolerance = 300 * np.finfo(dtype).eps
    assert rank == n - lost
    assert_allclose(scaled(solution, 20), wanted, atol=tolerance * abs(wanted).max())
    assert_allclose(residuals, (abs(A @ wanted - B) ** 2).sum(axis=0), atol=tolerance * m)


def test_a_team_gives_the_bits_of_one_thread(backend, use_threads):
    A, b = general((420, 330), np.dtype(np.float32)), np.ones(420, np.float32)
    results = []
    for threads in 1, 3:
        use_threads(threads)
        results.append((*in_tiles(gl.qr, A), *in_tiles(gl.lstsq, A, b)))
    assert_qr(A, *results[0][:2])
    assert all(map(same_bits, *results))
