"""The arrays of any other library that follows the array API standard."""

from typing import Any

import numpy as np

from gpulinalg._core.errors import DTypeError
from gpulinalg._core.foreign.library import Library, plain_spec
from gpulinalg._core.operation import Array
from gpulinalg._core.spec import Spec

_CPU, _CUDA = 1, 2  # DLPack's device types


class ArrayApi(Library):
    def __init__(self, value: Any) -> None:
        self.namespace = value.__array_namespace__()
        self.noun = f"an array of {type(value).__module__.partition('.')[0]}"
        self.place = getattr(value, "device", None)

    def spec(self, who: str, value: Any) -> Spec:
        return plain_spec(self.borrow(who, value))  # the standard has no strides, and its dtypes have no names

    def borrow(self, who: str, value: Any) -> Array:
        kind, index = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (None, 0)
        try:
            if kind == _CUDA:
                return self._borrow_from_gpu(who, value, index)
            return np.from_dlpack(value) if kind == _CPU else np.asarray(value)
        except (BufferError, RuntimeError) as error:
            raise DTypeError(f"{who} is {self.noun} with dtype {value.dtype}, which cannot be read: {error}") from error

    def wrap(self, array: Array) -> Any:
        if isinstance(array, np.ndarray):
            return self.namespace.asarray(array, **({} if self.place is None else {"device": self.place}))
        owned = self.namespace.asarray(self.namespace.from_dlpack(array), copy=True)
        array.device.synchronize()  # the standard has no way to wait for the copy alone
        return owned
