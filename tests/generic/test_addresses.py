"""Arrays beside pages that cannot be touched, and elements further apart than 32 bits can count."""

import ctypes
import functools
import mmap

import numpy as np
import pytest

import gpulinalg as gl
from tests.support import layouts
from tests.support.backends import each_dtype, on
from tests.support.cases import as_out, each_case, naming, parts, served
from tests.support.layouts import holding, same_bits
from tests.support.matrices import gaussian, general
from tests.support.processes import linux_only

ROOM = 8 * 2**20
MAP_NORESERVE = 0x4000


@functools.cache
def fenced_room(slot):
    """Bytes with an inaccessible page at each end."""
    memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (memory, memory[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def at_the_end(array, slot):
    return np.ndarray(array.shape, array.dtype, fenced_room(slot), ROOM - array.nbytes)


def columns_at_the_end(array, slot):
    return at_the_end(array.mT, slot).mT if array.ndim > 1 else at_the_end(array, slot)


def at_the_start(array, slot):
    return np.ndarray(array.shape, array.dtype, fenced_room(slot))


def alternate_at_the_end(array, slot):
    """Every other element. The kernels load the gaps too, but there is none after the last."""
    strides = [2 * stride for stride in at_the_end(array, slot).strides]
    span = max(2 * array.nbytes - array.itemsize, 0)
    return np.ndarray(array.shape, array.dtype, fenced_room(slot), ROOM - span, strides)


def assert_same_when_placed(row, sample, backend, places):
    clean = row.function(*sample.args, **sample.options, **backend.options)
    for place in places:
        with naming(sample, place):
            args = [holding(arg, place(arg, at)) if at in sample.arrays else arg for at, arg in enumerate(sample.args)]
            targets = [place(part, slot) for slot, part in enumerate(parts(clean), len(args))]
            result = row.function(*args, **sample.options, **backend.options, out=as_out(targets))
            if not same_bits(result, clean):
                row.check(sample, result, backend)


@each_case(lambda backend: backend.isa or (backend.device, backend.strategy) == ("cpu", "batched"))
def test_nothing_beyond_an_array_is_touched(row, dtype, backend):
    """A failure here is a segmentation fault."""
    for sample in served(row, dtype, backend, thorough=True):
        results = parts(getattr(gl.meta, row.name)(*sample.args, **sample.options))
        if all(array.nbytes < 100_000 for array in (*results, *(sample.args[at] for at in sample.arrays))):
            assert_same_when_placed(row, sample, backend, (at_the_end, columns_at_the_end, at_the_start))


@on("cpu", "fused")
@each_dtype
@pytest.mark.parametrize("n", [2, 3, 4, 8, 9, 16])
def test_no_gap_is_read_after_the_last_of_every_other_element(backend, dtype, n):
    A, b = general((32, n, n), dtype), gaussian((n, 3), dtype)
    spaced = holding(A, alternate_at_the_end(A, 0))
    assert same_bits(gl.inv(spaced, strategy="fused"), gl.inv(A, strategy="fused"))
    assert gl.explain(gl.tensordot, spaced, b, 1).strategy == "fused"
    assert same_bits(gl.tensordot(spaced, b, 1), gl.tensordot(layouts.spaced(A), b, 1))


def far_apart_along(axis):
    def place(array, slot):
        """Only the pages that are touched take memory."""
        if array.ndim < -axis or array.shape[axis] < 2 or not array.size:
            return layouts.c_order(array)
        strides = list(layouts.c_order(array).strides)
        strides[axis] = (2**32 // (array.shape[axis] - 1) + array.size) * array.itemsize
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
        memory = mmap.mmap(-1, strides[axis] * array.shape[axis], flags)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        return np.ndarray(array.shape, array.dtype, memory, 0, strides)

    place.__name__ = f"far apart along axis {axis}"
    return place


@linux_only
@each_case(lambda backend: not backend.on_gpu and backend.strategy != "auto", dtypes=slice(1))
def test_offsets_past_32_bits(row, dtype, backend):
    for sample in served(row, dtype, backend, thorough=False):
        assert_same_when_placed(row, sample, backend, map(far_apart_along, (-1, -2, -3)))


@pytest.mark.slow
@on("cpu")
def test_an_array_of_more_than_2_to_the_31_elements(backend):
    """Takes 9 GB."""
    period, n = 1021, 16
    scales = 2.0 ** (np.arange(period, dtype=np.float32) % 5) * np.where(np.arange(period) % 2, 1, -1)
    pattern = (np.array([np.roll(np.eye(n), shift, 0) for shift in range(period)]) * scales[:, None, None]).astype("f4")
    A = np.tile(pattern, (2**31 // pattern.size + 2, 1, 1))
    assert A.size > 2**31

    dets = gl.det(A, **backend.options).reshape(-1, period)
    assert (dets == np.linalg.slogdet(pattern).sign * scales**n).all()
    gl.inv(A, out=A, **backend.options)
    inverses = np.linalg.inv(pattern)
    assert all(np.array_equal(part, inverses) for part in A.reshape(-1, *pattern.shape))
