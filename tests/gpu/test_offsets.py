"""Elements that lie further apart than a 32-bit offset can count, signed or not."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.gpu.calls import BATCHED, FUSED, LOOPED, main_calls
from tests.support.backends import Backend
from tests.support.cases import as_out, naming, parts
from tests.support.layouts import c_order

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

_FAR, _ROOM = 2**31, 2**17  # bytes: from an axis's first element to its last, and of a dense array


@pytest.fixture(scope="module")
def memory():
    """Takes 2 GB, which go back to the device afterwards."""
    return cupy.cuda.MemoryPointer(cupy.cuda.Memory(_FAR + 2**24), 0)


def far_apart(memory, slot, array, axis, direction):
    """A copy with one axis spread over the memory. A step of whole megabytes leaves room for eight such arrays."""
    strides, start = list(c_order(array).strides), slot * _ROOM
    if array.ndim >= -axis and (steps := array.shape[axis] - 1):
        step = (_FAR // steps // 2**20 + 1) * 2**20
        strides[axis], start = direction * step, start + (direction < 0) * steps * step
    placed = cupy.ndarray(array.shape, array.dtype, memory + start, strides)
    placed[...] = cupy.asarray(array)
    return placed


def assert_same_when_far_apart(memory, backend, function, *args, **options):
    expected = parts(backend.run(function, *args, **options))
    for axis, direction in [(-1, 1), (-2, 1), (-3, 1), (-1, -1), (-2, -1), (-3, -1)]:
        with naming(function, axis, direction):
            arrays = (*args, *map(np.zeros_like, expected))
            placed = [far_apart(memory, slot, array, axis, direction) for slot, array in enumerate(arrays)]
            operands, targets = placed[: len(args)], placed[len(args) :]
            function(*operands, **options, **backend.options, out=as_out(targets))
            for target, part in zip(targets, expected, strict=True):
                np.testing.assert_allclose(target.get(), part, rtol=1e-9)


@pytest.mark.parametrize(("backend", "n"), [(LOOPED, 3), (BATCHED, 3), (FUSED, 3), (FUSED, 12)], ids=str)
def test_factors_and_solutions(memory, backend, n):
    for function, sample in main_calls(n, "float64", 2):
        if max(sample.args[-1].shape) <= n:
            assert_same_when_far_apart(memory, backend, function, *sample.args, **sample.options)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_contractions(memory, dtype):
    a = np.arange(24, dtype=dtype).reshape(2, 3, 4)
    assert_same_when_far_apart(memory, Backend("cuda"), gl.inner, a, a[0])
