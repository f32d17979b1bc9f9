"""An array without its data."""

import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulinalg._core.errors import DeviceError
from gpulinalg._core.optional import require_recent
from gpulinalg._core.sizes import Shape, Size, as_size, is_exactly


def device_label(device: Any) -> Any:
    """Spell out a CuPy device, which neither prints as its name nor can be hashed. Leave anything else as it is."""
    is_cupy = isinstance(device, getattr(sys.modules.get("cupy.cuda"), "Device", ()))
    return f"cuda:{device.id}" if is_cupy else device


def device_name(device: object) -> str:
    """Return ``"cpu"`` or ``"cuda:N"``. A bare ``"cuda"`` is device 0."""
    parts = re.fullmatch(r"(cpu|cuda)(?::(\d+))?", str(device_label(device)))
    if not parts:
        raise DeviceError(f'device must be "cpu", "cuda", "cuda:N", or a device of CuPy or PyTorch; got {device!r}')
    return "cpu" if parts[1] == "cpu" else f"cuda:{int(parts[2] or 0)}"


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
    dtype : dtype
        Anything that ``numpy.dtype`` accepts.
    device : str or device
        ``"cpu"``, ``"cuda"``, ``"cuda:N"``, or a device of CuPy or PyTorch. It is stored as a string, and ``"cuda"``
        as ``"cuda:0"``.
    strides : sequence of sizes, optional
        In bytes. The default is C order.
    """

    shape: Shape
    dtype: np.dtype[Any]
    device: str
    strides: Shape

    def __init__(
        self, shape: Iterable[Size], dtype: DTypeLike, device: Any = "cpu", strides: Iterable[Size] | None = None
    ) -> None:
        sizes, element = tuple(map(as_size, shape)), np.dtype(dtype)
        if any(type(size).__module__.startswith("sympy.") for size in sizes if type(size) is not int):
            require_recent("Spec: a symbolic size", "sympy")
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
