"""The kernels that hold a member in registers for its reflectors get no more registers than their warps leave."""

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core import route

pytestmark = pytest.mark.gpu
cupy, cudasim = pytest.importorskip("cupy"), pytest.importorskip("cudasim")


@pytest.mark.parametrize(
    ("function", "n", "dtype", "warps"),
    [
        (gl.qr, 32, "float64", 16),
        (gl.eigh, 32, "float32", 16),
        (gl.svd, 32, "float32", 24),
        (gl.svd, 4, "complex128", 16),
    ],
)
def test_they_keep_their_warps_without_a_spill(function, n, dtype, warps, monkeypatch):
    monkeypatch.setattr("gpulinalg._gpu.tiling.SPECIALISED_ELEMENTS", 0)
    A = cupy.asarray(np.zeros((64, n, n), dtype))
    route.forget_plans()
    with cudasim.profile() as profile:
        function(A)
    route.forget_plans()
    (launch,) = profile.launches
    assert (launch.spill_bytes, launch.local_sectors) == (0, 0)
    assert launch.warps_per_sm >= warps
