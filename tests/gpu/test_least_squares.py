"""The GPU's QR and least squares: the kernels of large batches, and the work's splits around cuSOLVER."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import gpulinalg as gl
from gpulinalg._core import route
from tests.support.backends import Backend
from tests.support.matrices import gaussian, with_condition
from tests.support.orthogonal import assert_qr, hard_members
from tests.support.pseudoinverses import assert_least_squares, assert_pseudoinverse
from tests.table.least_squares import matrices

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture
def patch(monkeypatch):
    route.forget_plans()
    yield lambda name, value: monkeypatch.setattr(f"gpulinalg.{name}", value)
    route.forget_plans()


def check(strategy, shape, dtype, functions=(gl.qr, gl.lstsq, gl.pinv)):
    A, B, run = matrices(shape, dtype), gaussian((*shape[:-1], 2), dtype), Backend("cuda", strategy).run
    if gl.qr in functions:
        assert_qr(A, *run(gl.qr, A))
    if gl.lstsq in functions:
        assert_least_squares(A, B, *run(gl.lstsq, A, B))
    if gl.pinv in functions:
        assert_pseudoinverse(A, run(gl.pinv, A))


@pytest.mark.sanitized
@pytest.mark.parametrize("strategy", ["fused", "looped"])
def test_tall_and_wide(strategy):
    for shape in [(11, 5, 3), (3, 9, 20)]:
        check(strategy, shape, np.float32)


@pytest.mark.parametrize("shape", [(2, 256, 16), (2, 16, 256)])
def test_the_largest_thin_matrices(shape):
    check("fused", shape, np.complex128)


def test_members_beyond_shared_memory():
    assert "workspace" in gl.explain(gl.qr, gl.meta.Spec((99, 9000, 7), np.float32, "cuda")).kernel
    check("fused", (2, 9000, 7), np.float32)


@pytest.mark.parametrize(
    ("shape", "dtype", "function"),
    [
        ((70, 3, 3), "float32", gl.qr),
        ((70, 4, 2), "float32", gl.lstsq),
        pytest.param((21, 18, 11), "complex64", gl.lstsq, marks=pytest.mark.sanitized),
        ((5, 65, 7), "float64", gl.pinv),
        ((5, 10, 19), "complex128", gl.pinv),
    ],
)
def test_the_kernels_of_large_batches(shape, dtype, function, patch):
    patch("_gpu.tiling.SPECIALISED_ELEMENTS", 0)
    check("fused", shape, dtype, [function])


@pytest.mark.parametrize(
    ("m", "n", "dtype", "mode"),
    [(13, 13, "complex64", "reduced"), (19, 10, "float32", "complete"), (9, 21, "float64", "reduced")],
)
def test_reflectors_in_registers_are_lapacks_at_any_scale(m, n, dtype, mode, patch):
    """Below the first row, the last two members are too small to be squared."""
    patch("_gpu.tiling.SPECIALISED_ELEMENTS", 0)
    plain, tiny = with_condition((4, m, n), dtype, 2), np.finfo(dtype).tiny ** 0.75
    plain[1] = np.triu(plain[1].real) + 2 * np.eye(m, n)
    plain[2] = plain[1] + np.tril(plain[2], -1) * tiny
    plain[3, 1:] *= tiny
    A = np.concatenate([plain, list(hard_members(m, n, np.dtype(dtype)).values())])
    Q, R = Backend("cuda", "fused").run(gl.qr, A, mode)
    assert_qr(A, Q, R)
    for member, found in zip(plain, R, strict=False):
        assert_allclose(np.diag(found), np.diag(scipy.linalg.qr(member)[1]), rtol=1e-3)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("_gpu.resident._WORKSPACE_BYTES", 1500),
        ("_ops.qr.cusolver._MOST_ELEMENTS", 14),
        ("_ops.qr.cusolver._MOST_ROWS", 6),
    ],
)
def test_work_is_split_to_stay_inside_the_limits(limit, value, patch):
    patch(limit, value)
    for shape in [(7, 7, 5), (7, 5, 7)]:
        check("looped", shape, np.float32)


def test_own_kernels_take_one_launch_and_can_be_captured():
    A, B = cupy.asarray(matrices((6, 5, 3), np.float32)), cupy.ones((6, 5, 2), np.float32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = gl.lstsq(A, B)
        stream.begin_capture()
        gl.lstsq(A, B, out=out)
        graph = stream.end_capture()
        B[:, 0] = 3
        graph.launch(stream)
        assert_least_squares(A.get(), B.get(), *(part.get() for part in out))
