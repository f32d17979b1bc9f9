"""Decides whether arrays share memory, from their addresses alone, so that no GPU is waited for."""

from types import SimpleNamespace

import numpy as np

from gpulinalg._core.operation import Array

_MAX_WORK = 1000  # candidate solutions to try; the exact problem is NP-complete


def overlap(a: Array, b: Array) -> bool:
    """Whether two arrays have a byte in common, or are too intricate to prove that they do not."""
    on_host = isinstance(a, np.ndarray)
    if on_host != isinstance(b, np.ndarray) or not (on_host or np.may_share_memory(a, b)):  # CuPy compares bounds
        return False
    try:
        return np.shares_memory(_on_host(a), _on_host(b), _MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def same_view(a: Array, b: Array) -> bool:
    if a is b:
        return True
    return a.shape == b.shape and a.dtype == b.dtype and _steps(a) == _steps(b) and _address(a) == _address(b)


def overlaps_itself(array: Array) -> bool:
    """Whether two elements share memory, as in a broadcast view or a sliding window."""
    if not array.size or _axes_nest(array):
        return False
    view = _on_host(array)
    for _ in range(view.ndim):
        # Two elements that collide first differ on some axis, and the one can be shifted to that axis's start.
        if overlap(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False


def _axes_nest(array: Array) -> bool:
    """Whether each axis steps over all the tighter ones, as in any slice or transpose of a dense array."""
    span = array.itemsize
    for step, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape, strict=True)):
        if size > 1 and step < span:
            return False
        span += step * (size - 1)
    return True


def _steps(array: Array) -> list[int]:
    return [stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1]


def _address(array: Array) -> int:
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def _on_host(array: Array) -> np.ndarray:
    """A NumPy array with the same addresses. It must never be read."""
    if isinstance(array, np.ndarray):
        return array
    if not array.size:
        return np.empty(0)
    layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str, "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__={**layout, "data": (array.data.ptr, True)}))
