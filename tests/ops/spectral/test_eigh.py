"""`eigh` and `eigvalsh` on hard matrices, and on those that have broken other libraries."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.support.backends import each_dtype, on
from tests.support.cases import naming
from tests.support.eigenpairs import assert_eigenpairs, assert_eigenvalues, hard_hermitian
from tests.support.hermitian import hermitian
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, scaled
from tests.support.residuals import assert_small, roundoff

SIZES = (1, 2, 3, 4, 5, 8, 13, 32, 45)


@each_dtype
def test_lapacks_kinds_of_matrix(backend, dtype):
    for n in backend.sizes(dtype, SIZES):
        kinds = hard_hermitian(n, dtype)
        A = np.stack(list(kinds.values()))
        for name, member, values, *pairs in zip(
            kinds, A, backend.run(gl.eigvalsh, A), *backend.run(gl.eigh, A), strict=True
        ):
            with naming(n, name):
                assert_eigenpairs(member, *pairs)
                assert_eigenvalues(member, values)


def wild(random, count, n, dtype):
    """Small whole numbers and zeros, which make ties and splits, times powers of two from a range of any width."""
    info, shape = np.finfo(dtype), (count, n, n)
    parts = random.integers(-2, 3, (2, *shape)) * (random.random(shape) < random.random((count, 1, 1)))
    widths = random.choice([0, 3, info.nmant, 3 * info.nmant, info.maxexp], (count, 1, 1))
    exponents = -(random.random(shape) * widths).astype(int)
    exponents[::2] = (exponents[::2, :1] + exponents[::2, :1].mT) // 2  # graded, in no order
    A = (parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)
    return hermitian(scaled(A, exponents + info.nmant + 2))


@on(strategy="fused")
@each_dtype
def test_finite_input_converges(backend, dtype):
    random = np.random.default_rng(14)
    for n in backend.sizes(dtype, SIZES):
        A = wild(random, (400 if backend.on_gpu else 10_000) // n, n, dtype)
        with naming(n):
            assert_eigenpairs(A, *backend.run(gl.eigh, A))
            assert_eigenvalues(A, backend.run(gl.eigvalsh, A))


@each_dtype
def test_a_member_that_is_not_finite_gives_nan_and_harms_no_other(backend, dtype, capfd):
    for n in backend.sizes(dtype, (1, 2, 3, 6, 17)):
        A = hermitian(gaussian((9, n, n), dtype))
        A[1, 0, 0], A[3, -1, 0], A[5, -1, -1], A[7] = np.nan, np.inf, -np.inf, np.nan
        for UPLO, given in ("L", A), ("U", A.conj().mT):
            (values, V), alone = backend.run(gl.eigh, given, UPLO), backend.run(gl.eigvalsh, given, UPLO)
            assert all(np.isnan(result[1::2]).all() for result in (values, V, alone))
            assert_eigenpairs(A[::2], values[::2], V[::2])
            assert_eigenvalues(A[::2], alone[::2])
    assert capfd.readouterr() == ("", "")


@on("cpu", "fused")
@each_dtype
@pytest.mark.parametrize("n", [2, 3, 4, 7, 20])
def test_a_members_bits_do_not_depend_on_how_long_its_neighbours_take(backend, dtype, n):
    A = np.concatenate([wild(np.random.default_rng(n), 100, n, dtype), list(hard_hermitian(n, dtype).values())])
    together = backend.run(gl.eigh, A)
    for index, member in enumerate(A):
        assert same_bits(tuple(backend.run(gl.eigh, member)), tuple(result[index] for result in together))


@each_dtype
def test_the_ends_of_the_range(backend, dtype):
    """The eigenvalues are exact, and the largest of the huge matrix does not fit."""
    info, A = np.finfo(dtype), np.array([[5, 2, 0], [2, 2, 0], [0, 0, -3]], dtype)
    exponents = np.array([info.minexp - info.nmant, info.maxexp - 3])
    values, V = backend.run(gl.eigh, scaled(np.stack([A, A]), exponents[:, None, None]))
    assert_eigenpairs(np.stack([A, A]), scaled(values, -exponents[:, None]), V)
    values = backend.run(gl.eigvalsh, np.array([[1, 1, 0], [1, 1, 0], [0, 0, -0.5]], dtype) * info.max)
    assert values[2] == np.inf
    assert_small(abs(values[:2] / info.max - [-0.5, 0]), roundoff(dtype))


@on(strategy="fused")
@pytest.mark.parametrize("n", [3, 12])
def test_small_eigenvalues_of_a_graded_matrix_are_as_good_as_lapacks(backend, n):
    mpmath = pytest.importorskip("mpmath")
    grades = np.geomspace(1, 1e-20, n)
    A = (hermitian(gaussian((n, n), np.float64)) / n + np.eye(n)) * np.outer(grades, grades)
    with mpmath.workdps(80):
        exact = np.array(mpmath.eigsy(mpmath.matrix(A), eigvals_only=True).tolist(), float).ravel()
    error, lapacks = (abs(values / exact - 1).max() for values in (backend.run(gl.eigvalsh, A), np.linalg.eigh(A)[0]))
    assert_small(error, max(lapacks, roundoff(A.dtype)))


@on("cpu")
@each_dtype
def test_large_eigenvalues_are_right_beside_elements_whose_squares_are_subnormal(backend, dtype):
    """LAPACK's own route for the values alone is off by up to a fifth."""
    info = np.finfo(dtype)
    A = np.tile(np.eye(4, k=-1, dtype=dtype), (40, 1, 1))
    A[:, 3, 2] = np.geomspace(info.tiny**0.5, float(info.smallest_subnormal) ** 0.5, 40)
    A = np.concatenate([hermitian(A), hermitian(A)[:, ::-1, ::-1]])
    assert_eigenvalues(A, backend.run(gl.eigvalsh, A))


def test_a_nearly_double_eigenvalue_keeps_all_its_digits(backend):
    A = np.eye(3) + np.outer([1, 2, 2], [1, 2, 2]) + np.diag([2.0**-30, 0, 0])
    np.testing.assert_allclose(backend.run(gl.eigvalsh, A), [1, 1.0000000008278423, 10.00000000010348], 0, 1e-14)


def test_nan_counts_only_in_the_triangle_that_is_read(backend):
    A = np.array([[[np.nan, 0], [0, 3]], [[2, np.nan], [1, 2]]])
    np.testing.assert_allclose(backend.run(gl.eigvalsh, A), [[np.nan, np.nan], [1, 3]], 1e-15)
    assert np.isnan(backend.run(gl.eigvalsh, A, "u")).all()


@pytest.mark.parametrize("batch", [17_000, *(pytest.param(n, marks=pytest.mark.slow) for n in (40_000, 2_200_000))])
def test_more_members_than_cusolver_takes_at_once(backend, batch):
    if backend.on_gpu and backend.strategy == "looped":
        pytest.skip("a call for each member would take minutes")
    scales = np.arange(1, batch + 1, dtype=np.float32)[:, None]
    values, _ = backend.run(gl.eigh, np.complex64([[2, -1j], [1j, 2]]) * scales[..., None])
    np.testing.assert_allclose(values, scales * [1, 3], 2e-6)


def test_a_workspace_past_32_bits_is_refused_at_once():
    A = np.broadcast_to(np.float32(0), (40_000, 40_000))
    with pytest.raises(gl.ShapeError, match=r"eigh: .*32 bits.*32700 rows"):
        gl.eigh(A)
    assert gl.meta.eigvalsh(A).shape == (40_000,)
