"""The arrays of a library that follows the array API standard."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.interop.systems import LINALG, assert_same, call, parts

xp = pytest.importorskip("array_api_strict")


@pytest.mark.parametrize("batch", [(), (0,), (5,)])
@pytest.mark.parametrize("name", LINALG)
def test_results_are_of_the_callers_kind(name, batch):
    operands, options = call(name, batch)
    arrays = list(map(xp.asarray, operands))
    results = getattr(gl, name)(*arrays, **options)
    assert {type(result) for result in parts(results)} == {type(arrays[0])}
    assert_same(results, getattr(gl, name)(*operands, **options))
    assert getattr(gl.meta, name)(*arrays, **options) == getattr(gl.meta, name)(*operands, **options)


def test_contractions_and_ranges_keep_the_device():
    device = xp.Device("device1")
    a = xp.asarray([1, 2], device=device)
    for result, values in [(gl.inner(a, [3, 4]), 11), (gl.linspace(a[0], 3, 3), [1.0, 2.0, 3.0])]:
        assert result.device == device
        assert xp.all(result == xp.asarray(values, device=device))


def test_refusals():
    A = xp.eye(2)
    with pytest.raises(TypeError, match="inv: out is an array of array_api_strict"):
        gl.inv(A, out=A)
    with pytest.raises(gl.DeviceError, match=r"solve: A is on .*CPU.* but B is on .*device1"):
        gl.solve(A, xp.ones(2, device=xp.Device("device1")))
    out = np.empty((2, 2))
    assert gl.inv(A, out=out) is out
