"""An array without its data."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulinalg._errors import DeviceError
from gpulinalg._sizes import Shape, Size, as_size, is_exactly


def device_name(device: object) -> str:
    """Return ``"cpu"`` or ``"cuda:N"``. A bare ``"cuda"`` is device 0."""
    name = str(device)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise DeviceError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}')
    return "cuda:0" if name == "cuda" else name


def _dense_strides(shape: Shape, itemsize: int) -> Shape:
    if any(is_exactly(size, 0) for size in shape):
        return (0,) * len(shape)  # as NumPy and CuPy allocate them
    strides = []
    stride = itemsize
    for size in reversed(shape):
        strides.append(stride)
        stride = stride * size
    return tuple(reversed(strides))


@dataclass(frozen=True, init=False)
class Spec:
    """The shape, dtype, device and strides of an array, without its data.

    Parameters
    ----------
    shape : sequence of sizes
        Each is an int, a SymPy expression or a ``torch.SymInt``.
    dtype : data-type
        Anything that ``numpy.dtype`` accepts.
    device : str
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"cuda"`` is stored as ``"cuda:0"``.
    strides : sequence of sizes, optional
        In bytes. The default is C order.
    """

    shape: Shape
    dtype: np.dtype[Any]
    device: str
    strides: Shape

    def __init__(
        self, shape: Iterable[Size], dtype: DTypeLike, device: str = "cpu", strides: Iterable[Size] | None = None
    ) -> None:
        sizes, element = tuple(map(as_size, shape)), np.dtype(dtype)
        self.__dict__.update(
            shape=sizes,
            dtype=element,
            device=device if device == "cpu" else device_name(device),
            strides=_dense_strides(sizes, element.itemsize) if strides is None else tuple(strides),
        )

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> Size:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> Size:
        """The bytes that the elements take."""
        return self.size * self.dtype.itemsize


def column_major(shape: Shape, dtype: np.dtype[Any], device: str) -> Spec:
    """A batch in C order whose matrices are column-major."""
    *batch, m, n = shape
    *batch_strides, column, row = _dense_strides((*batch, n, m), dtype.itemsize)
    return Spec(shape, dtype, device, (*batch_strides, row, column))
