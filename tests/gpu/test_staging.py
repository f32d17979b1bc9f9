"""The libraries' limits, and arrays that lie awkwardly in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from tests.gpu.calls import (
    AUTO,
    BATCHED,
    LOOPED,
    checked_result,
    device_array_at,
    each_strategy,
    main_calls,
    other_calls,
)
from tests.support import residuals
from tests.support.backends import Backend
from tests.support.cases import as_out, naming, parts
from tests.support.hermitian import positive_definite
from tests.support.layouts import MISALIGNED, fortran, same_bits
from tests.support.matrices import gaussian, general, scaled
from tests.table.row import Sample

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

each_library = pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)


def misaligned(lay_out, array):
    placed = lay_out(array)
    buffer = cupy.asarray(np.append(np.uint8(0), np.frombuffer(placed.base, np.uint8)))
    offset = placed.ctypes.data - placed.base.ctypes.data + 1
    return AUTO.view(buffer, array.shape, array.dtype, offset, placed.strides)


def assert_same_when_misaligned(backend, lay_out, function, *args, **options):
    with naming(function):
        expected = parts(backend.run(function, *args, **options))
        targets = [misaligned(lay_out, np.zeros_like(part)) for part in expected]
        placed = [misaligned(lay_out, arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        function(*placed, **options, out=as_out(targets), **backend.options)
        assert same_bits(backend.get(tuple(targets)), expected)


@each_library
@pytest.mark.parametrize(("dtype", "n"), [("float64", 1), ("complex128", 9), ("float32", 67)])
def test_every_call_with_getrs_and_with_own_row_swaps(backend, dtype, n):
    for function, sample in main_calls(n, dtype, 3) + other_calls(n, dtype, 3):
        if backend.serves(function, *sample.args, **sample.options):
            checked_result(backend, function, sample)


@each_library
def test_work_is_split_at_the_libraries_limits(backend, monkeypatch):
    """With these limits, a call takes 2 columns, and the pivots of 3 members."""
    monkeypatch.setattr("gpulinalg._gpu.libraries.MAX_COLUMNS", 2)
    monkeypatch.setattr("gpulinalg._gpu.libraries.INT_MAX", 27)
    for function, sample in main_calls(9, "float64", 7):
        checked_result(backend, function, sample)


@each_library
def test_a_library_sees_no_nan_and_its_pivots_are_not_trusted(backend, monkeypatch):
    """cuSOLVER has hung on NaN, and nothing promises valid pivots beside an infinity."""
    library = getattr(pytest.importorskip("gpulinalg._gpu.libraries"), backend.strategy.title())
    seen, getrf = [], library.getrf

    def erratic_getrf(self, a, m, n, swaps):
        seen.append(device_array_at(a.address, 2 * m * n, "float64").get())
        getrf(self, a, m, n, swaps)
        device_array_at(swaps, n, "int32").set(np.int32([-7, 1, n + 1]))

    monkeypatch.setattr(library, "getrf", erratic_getrf)
    A = np.array([np.eye(3), 2 * np.eye(3)])
    A[0, 2, 0] = np.nan
    assert_array_equal(backend.run(gl.lu_factor_ex, A).pivots, [[1, 2, 3], [1, 2, 3]])
    assert_array_equal(backend.run(gl.inv_ex, A).inverse, [np.full((3, 3), np.nan), np.eye(3) / 2])
    assert np.isfinite(seen).all(axis=1).tolist() == [True, True]


@each_library
def test_a_library_neither_factors_an_infinity_nor_solves_with_its_factors(backend, monkeypatch):
    library = getattr(pytest.importorskip("gpulinalg._gpu.libraries"), backend.strategy.title())
    seen, getrf, getrs = [], library.getrf, library.getrs

    def watched(matrices):
        seen.append(device_array_at(matrices.address, 9, "float64").get())
        return matrices

    monkeypatch.setattr(library, "getrf", lambda self, a, *rest: getrf(self, watched(a), *rest))
    monkeypatch.setattr(library, "getrs", lambda self, op, a, *rest: getrs(self, op, watched(a), *rest))
    A = np.array([[1, 2, 0], [-np.inf, 0, 0], [0, 0, 4]])
    assert_array_equal(backend.run(gl.solve, A, np.ones(3)), [0, 0.5, 0.25])
    assert backend.run(gl.rcond, A) == 0
    assert np.isfinite(seen).all(axis=1).tolist() == [True] * 4


def padded(array):
    """Row-major, with a border that must stay as it is."""
    whole = cupy.full(np.add(array.shape, (0, 1, 3)), 7, array.dtype)
    return whole, whole[:, 1:, 2:-1]


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_a_batched_inverse_is_right_in_a_result_of_any_layout(dtype):
    """A healthy member, one for the careful path, a singular one and a NaN."""
    A, exponent = general((4, 19, 19), dtype), np.finfo(dtype).maxexp - 4
    A[1], A[2, :, 5], A[3, 0, 0] = scaled(A[0] / np.abs(A[0]).max(), exponent), 0, np.nan
    (whole, inner), placed = padded(A), cupy.asarray(A)
    expected = gl.inv_ex(placed, **BATCHED.options)[0].get()
    for out in (cupy.empty_like(placed), inner, inner[:, ::-1], inner.mT, placed):
        _, info = gl.inv_ex(placed, out=(out, cupy.empty(4, "int32")), **BATCHED.options)
        X = out.get()
        assert info.tolist() == [0, 0, 6, 0]
        assert_array_equal(X, expected)
        residuals.assert_solves(A[0], np.eye(19, dtype=dtype), X[0])
        assert_allclose(A[1] @ X[1], np.eye(19), atol=1e4 * np.finfo(dtype).eps)
        assert np.isnan(X[2:]).all()
    inner[...] = 7
    assert (whole.get() == 7).all()
    X = gl.inv(cupy.broadcast_to(cupy.asarray(A[0]), (3, 19, 19)), **BATCHED.options).get()
    residuals.assert_solves(A[[0, 0, 0]], np.broadcast_to(np.eye(19, dtype=dtype), X.shape), X)


@each_library
@pytest.mark.parametrize(("dtype", "n"), [("float64", 9), ("complex128", 70), ("float64", 260)])
def test_a_cholesky_factor_that_is_made_in_the_result_equals_a_copied_one(backend, dtype, n):
    A = positive_definite((3 if n < 100 else 1, n, n), dtype)
    A[1:2, -1, -1] = -1
    A[2:] = scaled(A[2:], np.finfo(dtype).minexp)  # for the careful path, which writes to the other triangle
    (whole, inner), placed, infos = padded(A), cupy.asarray(A), cupy.empty(len(A), "int32")
    copied, _ = gl.cholesky_ex(placed, upper=True, out=(cupy.empty_like(placed).mT, infos), **backend.options)
    for out in (inner, placed):
        gl.cholesky_ex(placed, upper=True, out=(out, infos), **backend.options)
        assert_array_equal(out.get(), copied.get())
    inner[...] = 7
    assert (whole.get() == 7).all()


@pytest.mark.parametrize(
    ("function", "options", "passes"), [(gl.inv_ex, {}, 3.8), (gl.cholesky_ex, {"upper": True}, 2.3)]
)
def test_a_library_that_works_in_the_result_spares_a_copy(function, options, passes):
    cudasim = pytest.importorskip("cudasim")
    A = cupy.asarray(positive_definite((2, 64, 64), "float64"))
    with cudasim.profile() as profile:
        function(A, **options, **BATCHED.options)
    assert sum(launch.distinct_sectors for launch in profile.launches) * 32 < passes * A.nbytes


def test_a_repeated_call_prepares_no_launch_again(monkeypatch):
    sample = Sample(general((3, 9, 9), "float64"), gaussian((3, 9, 12), "float64"))
    checked_result(BATCHED, gl.solve_ex, sample)
    monkeypatch.delattr("gpulinalg._gpu.schedule.record")
    checked_result(BATCHED, gl.solve_ex, sample)


@each_strategy
def test_more_batch_axes_than_the_usual_kernels_hold(backend):
    A = fortran(general((2, 2, 2, 2, 2, 2, 3, 3), "float64"))
    checked_result(backend, gl.solve_ex, Sample(A, gaussian((3, 2), "float64")))


@each_strategy
def test_one_matrix_with_many_pivots(backend):
    LU, _ = residuals.lapack_factors(general((3, 3), "float64"))
    pivots = np.int32([[1, 2, 3], [3, 3, 3], [2, 2, 3]])
    checked_result(backend, gl.lu_solve, Sample(LU, pivots, gaussian((3, 2), "float64")))


@each_library
def test_a_broadcast_matrix_is_held_once(backend):
    A = cupy.broadcast_to(cupy.asarray(2 * np.eye(12)), (500, 12, 12))
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        det = gl.det(A, **backend.options)
    assert pool.total_bytes() < A.nbytes // 10
    assert_array_equal(det.get(), np.full(500, 2.0**12))


@each_strategy
@pytest.mark.parametrize("lay_out", MISALIGNED)
def test_misaligned_operands_and_results(backend, lay_out):
    A, B = general((5, 3, 3), "complex128")[::-1], gaussian((5, 3, 2), "complex128")
    narrow = A.real.astype("float32")
    for function, args in [(gl.solve_ex, (A, B)), (gl.slogdet, (A,)), (gl.solve, (narrow, B.real.copy()))]:
        assert_same_when_misaligned(backend, lay_out, function, *args)


@pytest.mark.parametrize("lay_out", MISALIGNED)
def test_misaligned_arrays_in_contractions_and_ranges(lay_out):
    whole = np.arange(12).reshape(3, 4)
    z, backend = whole * (1 + 2j), Backend("cuda")
    for function, args in [(gl.inner, (z, z)), (gl.inner, (whole, whole)), (gl.inner, (z, 2.0))]:
        assert_same_when_misaligned(backend, lay_out, function, *args)
    assert_same_when_misaligned(backend, lay_out, gl.linspace, 1, np.array(5 + 4j), num=5)
    assert_same_when_misaligned(backend, lay_out, gl.logspace, np.array(0.0), 4, num=5, dtype=np.int64)


def test_conversion_keeps_subnormals():
    for narrow, wide in [("float16", "float32"), ("float32", "float64"), ("complex64", "complex128")]:
        B = np.full((3, 2), np.finfo(narrow).smallest_subnormal, narrow)
        assert_array_equal(gl.solve(cupy.asarray(np.eye(3, dtype=wide)), cupy.asarray(B)).get(), B.astype(wide))
