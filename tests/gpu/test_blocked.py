"""The kernels for matrices beyond shared memory, made to serve small ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from gpulinalg._core import kernels, route
from gpulinalg._gpu import probe
from tests.gpu.calls import FUSED, LOOPED, checked_result, main_calls, other_calls
from tests.support import residuals
from tests.support.layouts import c_order, fortran, same_bits
from tests.support.matrices import gaussian, general, scaled, unimodular, units
from tests.support.singular import KINDS
from tests.table.row import Sample

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture(autouse=True)
def _only_blocked(monkeypatch):
    """And with blocks of 64 columns."""
    records = kernels._records

    def without_one_launch(task):
        kept = [kernel for kernel in records(task) if kernel.strategy != "fused" or kernel.id == "fused_blocked"]
        return kept if "fused_blocked" in [kernel.id for kernel in kept] else records(task)

    monkeypatch.setattr(kernels, "_records", without_one_launch)
    monkeypatch.setattr("gpulinalg._ops.lu.gpu_blocked._BLOCK_COLUMNS", 64)
    route.forget_plans()
    yield
    route.forget_plans()


@pytest.mark.parametrize(("dtype", "n"), [("float64", 1), ("complex128", 35), ("float32", 99)])
def test_every_call(dtype, n):
    for function, sample in main_calls(n, dtype, 2) + other_calls(n, dtype, 2):
        checked_result(FUSED, function, sample)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("float32", (2, 131, 131)), ("float32", (1, 70, 200)), ("float64", (1, 530, 70)), ("complex128", (1, 4096, 5))],
    ids=str,
)
def test_pivots_are_lapacks_in_either_order_of_threads(dtype, shape, monkeypatch):
    """The more rows, the narrower the panels."""
    A = general(shape, dtype)
    results = FUSED.run(gl.lu_factor, A)
    residuals.assert_factors(A, *results)
    residuals.assert_lapack_pivots(A, results.pivots)
    monkeypatch.setenv("CUDASIM_ORDER", "reverse")
    assert same_bits(results, FUSED.run(gl.lu_factor, A))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_first_of_equals_is_the_pivot(dtype):
    A = unimodular(2, 131, dtype)
    for part, expected in zip(FUSED.run(gl.lu_factor, A), residuals.lapack_factors(A), strict=True):
        assert_array_equal(part, expected)


def test_the_pivot_search_sees_the_last_bit():
    A, rows = np.ones((4, 70, 1)), np.array([0, 1, 40, 69])
    A[np.arange(4), rows] = np.nextafter(-1, -2)
    assert_array_equal(FUSED.run(gl.lu_factor, A).pivots[:, 0], rows + 1)


def test_a_small_card_takes_narrower_panels_and_fewer_rows(monkeypatch):
    monkeypatch.setattr(probe, "card", lambda _: probe.Card(shared_bytes=16 << 10, processors=1))
    checked_result(FUSED, gl.lu_factor, Sample(general((2, 131, 70), "float32")))
    checked_result(FUSED, gl.solve, Sample(general((2, 70, 70), "float32"), gaussian((2, 70, 2), "float32")))
    with pytest.raises(gl.StrategyError, match=r"at most \d+ rows.*1000 x 2"):
        FUSED.run(gl.lu_factor, np.ones((1000, 2), "float32"))


def test_too_many_rows_are_refused():
    with pytest.raises(gl.StrategyError, match=r"at most 4096 rows.*4097 x 2"):
        FUSED.run(gl.lu_factor, np.ones((4097, 2)))


@pytest.mark.sanitized
@pytest.mark.parametrize("nrhs", [1, 9])
def test_hard_members_leave_their_neighbours_alone(nrhs):
    n = 67
    whole, X = unimodular(5, n, "float64"), units((5, n, nrhs), "float64")
    whole[2, :, -1] = whole[2, :, 0]
    A = scaled(whole, np.array([0, -1032, 0, 0, 1010])[:, None, None])
    B = A @ X
    A[3, -1, 0], X[2:4] = np.nan, np.nan
    result, info = FUSED.run(gl.solve_ex, A, B)
    assert_array_equal(result, X)
    assert_array_equal(info, [0, 0, n, 0, 0])


@pytest.mark.parametrize("lay_out", [c_order, fortran])
def test_given_factors_in_any_batch(lay_out):
    LU, pivots = residuals.lapack_factors(general((2, 3, 40, 40), "float64"))
    B = gaussian((2, 3, 40, 6), "float64")
    for members in [np.s_[:, :2], np.s_[0, ::-1], np.s_[:, :1]]:
        checked_result(FUSED, gl.lu_solve, Sample(lay_out(LU)[members], pivots[members], B[members]))
    checked_result(FUSED, gl.lu_solve, Sample(lay_out(LU[0, 0]), pivots[0] * 0 + np.arange(1, 41), B[0]))


def test_a_graph_cannot_capture_it():
    A = cupy.asarray(2 * np.eye(3))
    out = gl.inv_ex(A, strategy="fused")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(gl.StrategyError, match=r"cuBLAS.*fit in shared memory"):
            gl.inv_ex(A, strategy="fused", out=out)
        stream.end_capture()


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["equal rows", "equal columns", "integers, rank n - 1", "equal rows, scaled rows"])
@pytest.mark.parametrize("backend", [FUSED, LOOPED], ids=str)
def test_refinement_clears_no_singular_matrix(backend, kind):
    assert backend.run(gl.lu_factor_ex, KINDS[kind](2, 131, "float32")).info.all()


@pytest.mark.parametrize("lay_out", [c_order, fortran])
def test_refinement_spares_a_regular_matrix_the_exact_test(lay_out):
    """The last pivot is a few rounding errors."""
    cudasim = pytest.importorskip("cudasim")

    def careful_instructions(difference):
        A = general((131, 131), "float32")
        A[:, -1] = A[:, 0] + difference * gaussian((131,), "float32")
        with cudasim.profile() as profile:
            info = FUSED.run(gl.lu_factor_ex, lay_out(A)).info
        return bool(info), sum(launch.instructions for launch in profile.launches if "redo" in launch.name)

    (_, healthy), (failed, refined), (found, exact) = map(careful_instructions, [1, 1e-7, 0])
    assert (failed, found) == (False, True)
    assert 10 * healthy < refined < exact / 10
