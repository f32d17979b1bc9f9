"""The GPU's QR and least squares: the kernels of large batches, and the work's splits around cuSOLVER."""

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core import route
from tests.support.backends import Backend
from tests.support.matrices import gaussian
from tests.support.orthogonal import assert_qr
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
        ((9, 12, 12), "complex64", gl.qr),
        ((70, 4, 2), "float32", gl.lstsq),
        ((5, 65, 7), "float64", gl.pinv),
    ],
)
def test_the_kernels_of_large_batches(shape, dtype, function, patch):
    patch("_gpu.tiling.SPECIALISED_ELEMENTS", 0)
    check("fused", shape, dtype, [function])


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
