"""The SVD on LAPACK's kinds of test matrix, and on inputs that have broken other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpulinalg as gl
from tests.support.backends import OWN_RULES, each_dtype, on
from tests.support.matrices import gaussian, scaled, units
from tests.support.orthogonal import hard_members
from tests.support.residuals import assert_small, roundoff
from tests.support.singular_values import assert_svd, assert_values, with_values

CPU_SHAPES = [(1, 1), (2, 2), (3, 3), (7, 7), (16, 16), (32, 32), (5, 4), (9, 32), (60, 3), (256, 16), (7, 200)]
GPU_SHAPES = {"f": [(3, 3), (32, 32), (60, 3)], "d": [(12, 12), (3, 2)], "F": [(5, 9)], "D": [(2, 3), (40, 7)]}


def shapes(backend, dtype):
    return GPU_SHAPES[dtype.char] if backend.on_gpu else CPU_SHAPES


def lapack_kinds(shape, dtype):
    (m, n), k, eps = shape, min(shape), np.finfo(dtype).eps
    spectra = {
        "even": np.linspace(1, eps, k),
        "geometric": np.geomspace(1, eps, k),
        "one large": np.r_[1, np.full(k - 1, eps)],
        "one small": np.r_[np.ones(k - 1), eps],
        "clustered": 1 + eps * np.arange(k),
        "repeated": 1.0 + np.arange(k) % 2,
        "low rank": 1.0 * (np.arange(k) < k // 2),
    }
    random = gaussian(shape, dtype)
    kinds = {name: with_values(shape, dtype, values) for name, values in spectra.items()} | {
        "identity": np.eye(m, n),
        "zero diagonal": np.eye(m, n, 1),
        "subnormal": scaled(random, np.finfo(dtype).minexp - 8),
        "near overflow": scaled(random / (2 * np.linalg.norm(random, 2)), np.finfo(dtype).maxexp),
    }
    return np.array([*kinds.values(), *hard_members(m, n, dtype).values()], dtype)


def awkward(count, shape, dtype):
    """Sparse or bidiagonal members, of small integers or of entries from all over the range."""
    random, info = np.random.default_rng([count, *shape]), np.finfo(dtype)
    spans = random.choice([1, 3, info.nmant, 2 * info.nmant, info.maxexp // 2, info.maxexp + 20], (count, 1, 1))
    A = scaled(units((count, *shape), dtype), -random.integers(0, spans, (count, *shape)))
    A *= random.random(A.shape) < random.choice([0.2, 0.7, 1], (count, 1, 1))
    A[::2] *= np.eye(*shape, dtype=bool) | np.eye(*shape, 1, dtype=bool)
    return A


def assert_decomposes(backend, A):
    if backend.serves(gl.svdvals, A):
        assert_svd(A, backend.run(gl.svd, A, full_matrices=False), False)
        assert_values(A, backend.run(gl.svdvals, A))


@each_dtype
def test_lapacks_kinds_of_matrix(backend, dtype):
    for shape in shapes(backend, dtype):
        A = lapack_kinds(shape, dtype)
        assert_decomposes(backend, A)
        if shape[0] != shape[1] and max(shape) <= 32:
            assert_svd(A, backend.run(gl.svd, A), True)


@each_dtype
@on(strategy="fused")
def test_finite_input_converges(backend, dtype):
    for shape in shapes(backend, dtype):
        assert_decomposes(
            backend, awkward((3_000 if backend.on_gpu else 40_000) // (shape[0] * shape[1]) + 4, shape, dtype)
        )


@on(strategy="fused")
@pytest.mark.parametrize(
    ("diagonal", "beside"),
    [
        ([0, 7, 31, 23], [30, 27, 29]),
        ([0, 24, 57], [23, 28]),
        ([70, 45, 64, 73, 7, 7, 3, 1, 38, 58, 31, 4], [8, 13, 19, 23, 26, 26, 7, 0, 1, 29, 18]),
        ([24, 22, 18, 17, 12, 17, 26, 7, 3, 3, 22, 2], [8, 15, 28, 0, 18, 0, 25, 21, 24, 6, 13]),
    ],
)
def test_sweeps_in_which_squares_underflow(backend, diagonal, beside):
    assert_decomposes(backend, np.float32(np.diag(0.5 ** np.array(diagonal)) + np.diag(0.5 ** np.array(beside), 1)))


@each_dtype
@on("cpu", "auto")
def test_beyond_the_lanes(backend, dtype):
    for shape in [(170, 165), (40, 300)]:
        A = gaussian(shape, dtype)
        assert_svd(A, gl.svd(A), True)
        assert_values(A, gl.svdvals(A))
        with pytest.raises(gl.StrategyError, match=f"160 singular values, and 65536 elements.*{shape[0]} x {shape[1]}"):
            gl.svd(A, strategy="fused")


@each_dtype
@pytest.mark.parametrize("poison", [np.nan, -np.inf])
def test_a_member_that_is_not_finite_is_all_nan(backend, dtype, poison, capfd):
    for shape in shapes(backend, dtype)[:8]:
        A = gaussian((5, *shape), dtype)
        if not backend.serves(gl.svdvals, A):
            continue
        A[1, 0, 0], A[3, -1, 0] = poison, complex(1, poison) if dtype.kind == "c" else poison
        results = [*backend.run(gl.svd, A, full_matrices=False), backend.run(gl.svdvals, A)]
        assert all(np.isnan(result[1::2]).all() for result in results)
        assert_svd(A[::2], [result[::2] for result in results[:3]], False)
    assert capfd.readouterr() == ("", "")


@each_dtype
@on("cpu", "fused")
def test_a_members_bits_depend_on_no_other(backend, dtype):
    for shape in [(3, 3), (12, 12), (9, 4)]:
        A = np.concatenate([lapack_kinds(shape, dtype), awkward(60, shape, dtype)])
        together = backend.run(gl.svd, A)
        for index, member in enumerate(A):
            alone = backend.run(gl.svd, member)
            assert [part.tobytes() for part in alone] == [part[index].tobytes() for part in together]


@on(among=OWN_RULES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_values_of_a_diagonal_matrix_are_exact(backend, dtype):
    values = np.array([1.5 * float(np.finfo(dtype).tiny) ** 0.75, -3, 0], dtype)
    assert backend.run(gl.svdvals, np.diag(values)).tolist() == [3, values[0], 0]


@on(strategy="fused")
def test_against_mpmath(backend):
    mpmath = pytest.importorskip("mpmath")
    hilbert = 1 / (np.arange(1, 13) + np.arange(12)[:, None])
    kahan = (np.eye(12) - 0.6 * np.tri(12, k=-1).T) * 0.8 ** np.arange(12)[:, None]
    graded = (np.eye(12) + np.eye(12, k=1)) * 1e-3 ** np.arange(12)[:, None]
    A = np.array([hilbert, kahan, graded])
    with mpmath.workdps(80):
        wanted = np.array([list(mpmath.svd_r(mpmath.matrix(a.tolist()), compute_uv=False)) for a in A], float)
    S = backend.run(gl.svdvals, A)
    assert_small(abs(S - wanted), wanted[:, :1] * roundoff(float))
    assert_small(abs(S - wanted)[2], wanted[2] * roundoff(float))  # a bidiagonal matrix determines its small values too


def test_scaled_rotations_and_reflections(backend):
    A = np.array([[[3.0, -4], [4, 3]], [[0, 5], [5, 0]], -5 * np.eye(2)])
    U, S, Vh = backend.run(gl.svd, A)
    assert abs(S - 5).max() < 1e-14
    assert abs(U * S[:, None] @ Vh - A).max() < 1e-14


def test_a_negative_determinant_gives_no_negative_value(backend):
    assert_allclose(backend.run(gl.svd, np.array([[0.0, 2, 0], [0, 0, 9], [-4, 0, 0]])).S, [9, 4, 2], rtol=1e-15)


def test_one_infinity_does_not_hang(backend):
    A = np.array([np.diag([np.inf, 0, 0]) + 2, np.diag([np.nan, 2, 3]), np.diag([1.0, 2, 3])])
    for S in (backend.run(gl.svd, A).S, backend.run(gl.svdvals, A)):
        assert_allclose(S, [[np.nan] * 3, [np.nan] * 3, [3, 2, 1]], rtol=1e-15)


@on(strategy="auto")
def test_many_members_beyond_32_rows(backend):
    A = np.tile(np.eye(33, 2) * [2, 3], (70 if backend.on_gpu else 70_000, 1, 1))
    for matrices in (A, A.mT):
        assert (backend.run(gl.svd, matrices, full_matrices=False).S == [3, 2]).all()


def test_repeated_and_zero_values_have_a_gradient():
    torch, glt = pytest.importorskip("torch"), pytest.importorskip("gpulinalg.torch")
    A = torch.tensor([[2.0, 0, 0], [0, 2, 0], [0, 0, 0], [0, 0, 0]], requires_grad=True)
    for values in (glt.svdvals(A), glt.svd(A).S):
        assert torch.equal(torch.autograd.grad((values**2).sum(), A)[0], 2 * A)
