"""The members that take the careful path, among healthy ones, and calls that are refused for their pivots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.gpu.calls import BATCHED, FUSED, LOOPED, device_array_at, each_strategy
from tests.support import residuals
from tests.support.cases import as_out, naming, parts
from tests.support.layouts import c_order, fortran, same_bits
from tests.support.matrices import gaussian, general, scaled, unimodular, units

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

each_library = pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)
_EACH_KERNEL = [("float32", 3), ("complex128", 7), ("float64", 12), ("complex64", 17), ("float64", 35)]


def with_equal_columns(count, n, dtype, every):
    A = general((count, n, n), dtype)
    A[::every, :, -1] = A[::every, :, 0]
    return A


@pytest.mark.parametrize(("dtype", "n"), _EACH_KERNEL)
def test_singular_members_leave_their_neighbours_alone_in_either_order_of_threads(dtype, n, monkeypatch):
    A, singular = with_equal_columns(37, n, dtype, 3), np.arange(37) % 3 == 0
    for function in (gl.lu_factor_ex, gl.inv_ex):
        monkeypatch.delenv("CUDASIM_ORDER", raising=False)
        results = FUSED.run(function, A)
        assert_array_equal(results.info, n * singular)
        assert same_bits(results[0][~singular], FUSED.run(function, A[~singular])[0])
        monkeypatch.setenv("CUDASIM_ORDER", "reverse")
        assert same_bits(results, FUSED.run(function, A))


@pytest.mark.parametrize(("dtype", "n"), _EACH_KERNEL)
def test_a_regular_suspect_keeps_the_bits_of_the_fast_kernel(dtype, n):
    """One more column turns the screen off, and changes none of the others."""
    A = with_equal_columns(9, n, dtype, 1)
    A.real[:, 1, -1] = np.nextafter(A.real[:, 1, -1], np.inf)
    LU, pivots, info = FUSED.run(gl.lu_factor_ex, A)
    expected = FUSED.run(gl.lu_factor_ex, np.concatenate([A, A[..., :1]], axis=-1))
    assert not info.all()
    assert_array_equal(LU, expected.LU[..., :-1])
    assert_array_equal(pivots, expected.pivots)


@each_strategy
@pytest.mark.parametrize("n", [3, 12, 35])
def test_factors_stay_right_where_the_dependence_is_lopsided(backend, n):
    """The last column is a large multiple of the first two's difference, so a bare zero would be a large change."""
    A = np.round(general((9, n, n), "float64") * 2**20)
    A[:, :, 1] = A[:, :, 0] + np.round(gaussian((9, n), "float64") * 2**6)
    A[:, :, -1] = 2**12 * (A[:, :, 1] - A[:, :, 0])
    A[:, :, 2:-1] /= 2**20
    LU, pivots, info = backend.run(gl.lu_factor_ex, A)
    assert_array_equal(info, n)
    residuals.assert_factors(A, LU, pivots)


@each_library
def test_scratch_does_not_grow_with_the_batch_and_every_member_is_reached(backend, monkeypatch):
    monkeypatch.setattr("gpulinalg._gpu.staging._SCRATCH_BYTES", 0)  # so one block takes all
    A = with_equal_columns(601, 5, "float64", 300)
    A[[255, 256, 299]] = scaled(np.eye(5)[::-1], -1040)
    sign = backend.run(gl.slogdet, A).sign
    assert_array_equal(np.flatnonzero(sign == 0), [0, 300, 600])
    assert_array_equal(sign[[255, 256, 299]], 1)


@each_library
@pytest.mark.parametrize("lay_out", [c_order, fortran])
@pytest.mark.parametrize(("dtype", "n", "nrhs"), [("complex64", 5, 1), ("complex64", 19, 11), ("float64", 67, 9)])
def test_extreme_members_are_solved_again_with_every_option_and_in_place(backend, dtype, n, nrhs, lay_out):
    whole, X = unimodular(3, n, dtype), units((3, n, nrhs), dtype)
    exponents = np.array([0, np.finfo(dtype).minexp - 10, 0])[:, None, None]
    A = scaled(whole, exponents)
    in_place, pivots = backend.put(lay_out(A.mT).mT), cupy.empty((3, n), np.int32)
    gl.lu_factor(in_place, out=(in_place, pivots), **backend.options)
    LU, pivots = backend.get((in_place, pivots))
    assert_array_equal(residuals.multiply_out(LU, pivots), A)
    U = np.triu(LU)
    for function, operands, options, rhs, expected in [
        (gl.solve, (A,), {}, A @ X, X),
        (gl.solve, (A,), {"left": False}, X.mT @ A, X.mT),
        (gl.lu_solve, (LU, pivots), {"adjoint": True, "check_errors": False}, A.mT.conj() @ X, X),
        (gl.lu_solve, (LU, pivots), {"adjoint": True, "left": False}, X.mT @ A.mT.conj(), X.mT),
        (gl.solve_triangular, (U,), {"upper": True, "adjoint": True}, U.mT.conj() @ X, X),
    ]:
        with naming(function, options):
            assert_array_equal(backend.run(function, *operands, rhs, **options), expected)
            B = backend.put(lay_out(rhs.mT).mT)
            backend.run(function, *operands, B, **options, out=B)
            assert_array_equal(backend.get(B), expected)


@pytest.mark.parametrize("shape", [(300, 3), (3, 300)], ids=str)
def test_rectangles_beyond_the_fused_kernels_are_factored_again(shape):
    A = scaled(np.round(general(shape, "float64") * 2**20), -1050)
    LU, pivots = LOOPED.run(gl.lu_factor, A)
    lower = np.tri(*shape, k=-1, dtype=bool)
    product = residuals.multiply_out(np.where(lower, LU, scaled(np.where(lower, 0, LU), 1050)), pivots)
    assert_allclose(product, scaled(A, 1050), rtol=0, atol=2.0**-20)  # underflow leaves steps of 2**-24


@each_library
def test_a_zero_that_the_library_found_outlasts_the_second_factorisation(backend, monkeypatch):
    library = getattr(pytest.importorskip("gpulinalg._gpu.libraries"), backend.strategy.title())
    getrf = library.getrf

    def rounding_to_zero(self, a, m, n, swaps):
        getrf(self, a, m, n, swaps)
        cupy.cuda.runtime.memset(a.address + (a.leading + 1) * 8, 0, 8)

    monkeypatch.setattr(library, "getrf", rounding_to_zero)
    A = np.array([[1, 1, 0], [1, 1 + 2**-52, 0], [0, 0, 1e-310]])
    LU, pivots, info = backend.run(gl.lu_factor_ex, A)
    assert info == 2
    residuals.assert_factors(A, LU, pivots)


@pytest.fixture
def getrf_batched_as_on_a_card(monkeypatch):
    """It ranks complex pivots by their squares, and abandons a member at a zero. The simulator's does neither."""

    def getrf(self, a, m, n, swaps):
        assert a.leading == n
        matrices = device_array_at(a.address, a.batch * n * n, self.dtype)
        A, pivots = matrices.get().reshape(a.batch, n, n).mT, np.tile(np.arange(1, n + 1, dtype=np.int32), (a.batch, 1))
        for member, own in zip(A, pivots, strict=True):
            for k in range(n):
                with np.errstate(all="ignore"):
                    sizes = abs(member[k:, k]) ** (2 if self.dtype.kind == "c" else 1)
                    own[k] += sizes.argmax() if swaps else 0
                    if not sizes[own[k] - 1 - k]:
                        break
                    member[[k, own[k] - 1]] = member[[own[k] - 1, k]]
                    member[k + 1 :, k] /= member[k, k]
                    member[k + 1 :, k + 1 :] -= np.outer(member[k + 1 :, k], member[k, k + 1 :])
        matrices.set(A.mT.ravel())
        if swaps:
            device_array_at(swaps, pivots.size, np.int32).set(pivots.ravel())

    monkeypatch.setattr("gpulinalg._gpu.libraries.Batched.getrf", getrf)


@pytest.mark.usefixtures("getrf_batched_as_on_a_card")
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_factors_behind_a_zero_pivot_are_right(dtype):
    A = general((3, 5, 5), dtype) * (np.arange(5) != np.array([0, 2, 5])[:, None, None])
    LU, pivots, info = BATCHED.run(gl.lu_factor_ex, A)
    assert_array_equal(info, [1, 3, 0])
    residuals.assert_factors(A, LU, pivots)


@pytest.mark.sanitized
@pytest.mark.usefixtures("getrf_batched_as_on_a_card")
@pytest.mark.parametrize("exponent", [80, -80])
def test_complex_pivots_whose_squares_are_out_of_range(exponent):
    A = general((3, 5, 5), "complex64")
    A[0, 0, 0] = A[1, 2, :3] = A[1, :2, 2] = A[1, 2:, :2] = 0  # a zero that is no zero pivot, first and third
    expected, (LU, pivots) = BATCHED.run(gl.lu_factor, A), BATCHED.run(gl.lu_factor, scaled(A, exponent))
    assert_array_equal(pivots, expected.pivots)
    assert_array_equal(np.tril(LU, -1) + scaled(np.triu(LU), -exponent), expected.LU)
    for column in (0, 2):
        exponents = exponent * (np.arange(5) == column)
        LU, pivots = BATCHED.run(gl.lu_factor, scaled(A, exponents))
        residuals.assert_factors(A, np.tril(LU, -1) + scaled(np.triu(LU), -exponents), pivots)


@each_strategy
@pytest.mark.parametrize(("count", "n"), [(700, 3), (70, 12), (9, 35)])
def test_one_bad_pivot_in_any_block_leaves_all_of_out_untouched(backend, count, n, monkeypatch):
    LU, good = residuals.lapack_factors(general((count, n, n), "float64"))
    B = gaussian((count, n, 1), "float64")
    calls = [(gl.lu_solve, (B,), {}), (gl.lu_slogdet, (), {})]
    calls += [(gl.lu_unpack, (), {"p_indices": indices}) for indices in (False, True)]
    for member, order in [(count - 1, "forward"), (0, "reverse")]:
        monkeypatch.setenv("CUDASIM_ORDER", order)
        pivots = good.copy()
        pivots[member, -1] = n + 1
        for function, rest, options in calls:
            with naming(function, options, member):
                before = tuple(np.full_like(part, 7) for part in parts(function(LU, good, *rest, **options)))
                out = tuple(map(backend.put, before))
                with pytest.raises(ValueError, match=rf"pivots\[{member}, {n - 1}\] is {n + 1}"):
                    backend.run(function, LU, pivots, *(out if rest else ()), **options, out=as_out(out))
                assert same_bits(backend.get(out), before)
