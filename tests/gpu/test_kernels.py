"""The fused kernels at each size where the kernel changes, on batches that leave a warp and a block partly empty."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from gpulinalg._gpu import probe
from tests.gpu.calls import FUSED, checked_result, main_calls, other_calls
from tests.support import residuals
from tests.support.backends import FLOATS, each_dtype
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, general, scaled, triangular
from tests.table import cholesky
from tests.table.row import Sample

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

# Each size in registers has kernels of its own, and so has each team: 8, 16 and 32 lanes, and a block. They take long
# to compile, so only float32 meets them all without --slow.
_EDGES = {
    "float32": (1, 8, 9, 16, 17, 32, 33, 65),
    "float64": (9, 33),
    "complex64": (5, 17),
    "complex128": (3, 7, 33),
}
_SPECIALISED = (("float32", 4), ("complex128", 3), ("complex64", 13), ("float64", 35))


def _cases(quick, sizes):
    everything = itertools.product(map(str, FLOATS), sizes)
    return [*quick, *(pytest.param(*case, marks=pytest.mark.slow) for case in everything if case not in quick)]


def _batch(n):
    return 261 if n <= 3 else 37 if n <= 8 else 11 if n <= 32 else 2


@pytest.mark.parametrize(
    ("dtype", "n"), _cases([(dtype, n) for dtype in _EDGES for n in _EDGES[dtype]], (*range(1, 42), 63, 64, 65, 97))
)
def test_every_call_is_right_and_has_the_same_bits_in_either_order_of_threads(dtype, n, monkeypatch):
    for function, sample in main_calls(n, dtype, _batch(n)) + other_calls(n, dtype, _batch(n)):
        monkeypatch.delenv("CUDASIM_ORDER", raising=False)
        forward = checked_result(FUSED, function, sample)
        monkeypatch.setenv("CUDASIM_ORDER", "reverse")  # a real card simply runs it again
        assert same_bits(forward, FUSED.run(function, *sample.args, **sample.options)), f"{function.__name__}({sample})"


@pytest.mark.sanitized
@pytest.mark.usefixtures("specialising")
@pytest.mark.parametrize(("dtype", "n"), _SPECIALISED)
def test_kernels_that_are_compiled_for_one_call(dtype, n):
    for function, sample in main_calls(n, dtype, _batch(n)):
        checked_result(FUSED, function, sample)


@pytest.mark.slow
@pytest.mark.usefixtures("specialising")
@each_dtype
@pytest.mark.parametrize("n", [1, 6, 8, 9, 24, 65])
def test_kernels_that_are_compiled_for_one_call_with_every_option(dtype, n):
    for function, sample in main_calls(n, dtype, _batch(n)) + other_calls(n, dtype, _batch(n)):
        checked_result(FUSED, function, sample)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("dtype", "n", "nrhs"), [("float32", 13, 2), ("float32", 36, 4), ("float64", 30, 1), ("float64", 67, 3)]
)
def test_a_large_batch_gets_the_bits_of_a_small_one_in_either_order_of_threads(dtype, n, nrhs, request, monkeypatch):
    """Its kernels carry right-hand sides along, skip the screen or hold all rows, but not beside a rare member."""
    A, B = general((21 if n < 32 else 6, n, n), dtype), gaussian((21 if n < 32 else 6, n, nrhs), dtype, 1)
    A[0, :, -1] = A[0, :, 0] * 2
    A[1, :, -1] = np.nextafter(A[1, :, 0], np.inf)
    A[2] = scaled(A[2], np.arange(n)[:, None] % 3 * -20)
    A[3, :, 2], A[4, -1, 1] = 0, np.nan
    calls = [(gl.solve_ex, A, B), (gl.lu_factor_ex, np.delete(A, 4, axis=0))]
    calls += [(gl.cholesky_ex, cholesky.matrices(A.shape, dtype))] * (n < 32)
    expected = [FUSED.run(*call) for call in calls]
    assert_array_equal(expected[0].info[:4], [n, 0, 0, 3])
    request.getfixturevalue("specialising")
    for order in ("forward", "reverse"):
        monkeypatch.setenv("CUDASIM_ORDER", order)
        for call, parts in zip(calls, expected, strict=True):
            for found, part in zip(FUSED.run(*call), parts, strict=True):
                assert_array_equal(found, part)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("dtype", "m", "n"), [("float64", 130, 22), ("float32", 10, 70), ("float32", 38, 50), ("complex128", 19, 19)]
)
def test_a_large_batch_is_factored_to_the_same_bits_in_panels_of_any_shape(dtype, m, n, request):
    A = general((3, m, n), dtype)
    checked_result(FUSED, gl.lu_factor_ex, Sample(A))
    A[1, :, 5] = 0
    expected = FUSED.run(gl.lu_factor_ex, A)
    assert_array_equal(expected.info, [0, 6, 0])
    request.getfixturevalue("specialising")
    assert same_bits(FUSED.run(gl.lu_factor_ex, A), expected)


def test_the_narrow_panels_of_the_tallest_matrices_reach_every_block_of_the_update():
    checked_result(FUSED, gl.lu_factor_ex, Sample(general((249, 73), "float64")))


def _shifted(array):
    """A copy on the GPU that starts one element past a vector's boundary."""
    copy = cupy.empty(array.size + 1, array.dtype)[1:].reshape(array.shape)
    copy.set(array)
    return copy


@pytest.mark.usefixtures("specialising")
def test_rows_of_whole_vectors_are_copied_from_any_address():
    U, B = triangular((9, 12, 12), "float32", upper=True), gaussian((9, 12, 8), "float32")
    solutions = []
    for put in (cupy.asarray, _shifted):
        X = put(B)
        solutions.append(gl.solve_triangular(put(U), X, upper=True, strategy="fused", out=X).get())
    assert_allclose(np.triu(U) @ solutions[0], B, atol=1e-4)
    assert same_bits(*solutions)


@pytest.mark.usefixtures("specialising")
def test_a_warp_that_stores_its_teams_results_together_spoils_only_the_failed_ones():
    A, failed = cholesky.matrices((7, 9, 9), "float32"), [1, 2]
    expected = checked_result(FUSED, gl.cholesky_ex, Sample(A)).L.copy()
    A[failed, 4, 4], expected[failed] = -1, np.nan
    L, info = FUSED.run(gl.cholesky_ex, A)
    assert_array_equal(info, [0, 5, 5, 0, 0, 0, 0])
    assert_array_equal(L, expected)


@pytest.mark.usefixtures("specialising")
def test_each_team_of_a_warp_unpacks_its_own_factors():
    checked_result(FUSED, gl.lu_unpack, Sample(*residuals.lapack_factors(general((9, 7, 7), "float32"))))


@each_dtype
def test_the_largest_size_that_shared_memory_holds_takes_one_launch_and_the_next_is_blocked(dtype):
    def is_blocked(n):
        return "cuBLAS" in gl.explain(gl.inv, cupy.empty((n, n), dtype), strategy="fused").kernel

    n = next(size for size in range(256, 32, -8) if not is_blocked(size))
    checked_result(FUSED, gl.inv, Sample(general((n, n), dtype)))
    assert is_blocked(n + 8)


@pytest.mark.parametrize("n", [8, 9, 32, 33, 70])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_pivot_search_sees_the_last_bit_and_takes_the_first_of_equals(dtype, n):
    """Each member has its largest entry in two rows, which lie in different warps of a block."""
    first = np.arange(n - 1)
    A = general((n - 1, n, n), dtype)
    A[..., 0] = 1
    A[first, first, 0], A[:, -1, 0] = np.nextafter(A.dtype.type(-1), -2), np.nextafter(A.dtype.type(1), 2)
    assert_array_equal(FUSED.run(gl.lu_factor_ex, A).pivots[:, 0], first + 1)


@pytest.mark.parametrize("n", [8, 17, 33])
@pytest.mark.parametrize(("dtype", "exponent"), [("float32", -135), ("complex64", -135), ("float32", 120)])
def test_single_precision_keeps_its_whole_range(dtype, exponent, n):
    """CuPy's own kernels would read the small pivots as zero."""
    order = np.random.default_rng(0).permutation(n)
    A = (2 * np.eye(n) + np.eye(n, k=-1))[order] * (1 + 1j if dtype == "complex64" else 1)
    x = np.arange(n) % 3 + 1
    scaled_A, scaled_b = ((part * 2.0**exponent).astype(dtype) for part in (A, A @ x))
    assert_array_equal(FUSED.run(gl.solve, scaled_A, scaled_b), x)


@pytest.mark.parametrize(("dtype", "n"), [("complex64", 8), ("complex64", 17), ("complex128", 33)])
def test_a_complex_quotient_is_right_at_both_ends_of_the_range(dtype, n):
    pivots = np.array([0.75 + 0.75j, 1 + 1j, 4 + 4j, 15 + 15j, 16 + 16j, 1j])[:, None]
    large, small = 15 * 2.0 ** (np.finfo(dtype).maxexp - 4), float(np.finfo(dtype).smallest_subnormal)
    x = np.array([large / 2, large, large / 4, large / 15, large / 16, small])[:, None] * np.ones(n)
    A, b = (pivots[..., None] * np.eye(n)).astype(dtype), (pivots * x).astype(dtype)
    assert_array_equal(FUSED.run(gl.solve, A, b, vector=True), x)


@pytest.mark.parametrize("n", [8, 9, 17, 33])
def test_a_failed_member_leaves_its_neighbours_bits_alone(n):
    A, B = general((7, n, n), "float32"), gaussian((7, n, 2), "float32")
    expected = FUSED.run(gl.solve, A, B)
    A[1, :, n // 2], A[2, n - 1, 0], A[5, 0, 0] = 0, np.nan, np.inf
    X, info = FUSED.run(gl.solve_ex, A, B)
    assert_array_equal(info, [0, n // 2 + 1, 0, 0, 0, 0, 0])
    assert np.isnan(X[1:3]).all()
    assert same_bits(X[[0, 3, 4, 6]], expected[[0, 3, 4, 6]])


@pytest.mark.parametrize("n", [3, 12, 33])
def test_teams_that_share_a_matrix_report_every_copy_of_its_info_and_solve_in_place(n):
    A, B = general((2, 1, n, n), "float64"), gaussian((2, 150, n, 1), "float64")
    A[1, 0, :, 1] = 0
    rhs, info = cupy.asarray(B), cupy.empty((2, 150), np.int32)
    gl.solve_ex(cupy.broadcast_to(cupy.asarray(A), (2, 150, n, n)), rhs, strategy="fused", out=(rhs, info))
    assert_array_equal(info.get(), np.repeat([[0], [2]], 150, axis=1))
    assert same_bits(rhs.get()[0], FUSED.run(gl.solve, A[0], B[0]))
    assert np.isnan(rhs.get()[1]).all()


def test_a_small_card_inverts_by_lu_what_padding_would_not_let_fit(monkeypatch):
    monkeypatch.setattr(probe, "card", lambda _: probe.Card(shared_bytes=99 << 10, processors=80))
    explained = gl.explain(gl.inv, gl.meta.Spec((4000, 146, 146), "float32", "cuda"), strategy="fused")
    assert explained.kernel == "a matrix per team of threads"


@pytest.mark.usefixtures("specialising")
def test_a_team_divides_by_the_least_subnormal_pivot_exactly():
    A = np.eye(12, 10)
    A[:2, 0] = 5e-324
    assert gl.lu_factor(cupy.asarray(A), strategy="fused").LU[1, 0] == 1
