"""JAX arrays, lent through DLPack."""

import sys
from typing import Any

import numpy as np

from gpulinalg._core.errors import DeviceError
from gpulinalg._core.foreign.library import Library, served_dtype
from gpulinalg._core.operation import Array
from gpulinalg._core.optional import is_older, require_recent
from gpulinalg._core.spec import Spec


class Jax(Library):
    noun = "a JAX array"

    def spec(self, who: str, value: Any) -> Spec:
        dtype = _require_served(who, value)
        if isinstance(value, sys.modules["jax"].core.Tracer):
            return Spec(value.shape, dtype)
        device = _device(who, value)
        return Spec(value.shape, dtype, "cpu" if device.platform == "cpu" else f"cuda:{device.local_hardware_id}")

    def borrow(self, who: str, value: Any) -> Array:
        _require_served(who, value)
        if isinstance(value, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{who} is a JAX tracer, which has no data. Call gpulinalg outside jit, grad and vmap, "
                "or through jax.pure_callback, or use jax.numpy.linalg."
            )
        device = _device(who, value)
        if device.platform == "cpu":
            return np.from_dlpack(value.block_until_ready())
        return self._borrow_from_gpu(who, value, device.local_hardware_id)

    def wrap(self, array: Array) -> Any:
        """This narrows a 64-bit result, unless JAX's 64-bit mode is on."""
        jax = sys.modules["jax"]
        narrowed = jax.dtypes.canonicalize_dtype(array.dtype)
        if array.dtype.kind in "iu" and narrowed != array.dtype and (array.astype(narrowed) != array).any():
            raise OverflowError(f"the result does not fit {narrowed}, to which JAX narrows it. Set jax_enable_x64.")
        if not array.flags.c_contiguous and is_older("jax", "0.5.3"):  # whose jit fails on any other layout
            array = array.copy(order="C")
        if isinstance(array, np.ndarray):
            return jax.numpy.from_dlpack(array)
        with jax.ensure_compile_time_eval():  # under jit, constant operands would have the copy put off
            return jax.numpy.array(jax.numpy.from_dlpack(array), copy=True).block_until_ready()


def _require_served(who: str, value: Any) -> np.dtype[Any]:
    require_recent(who, "jax")
    return served_dtype(who, value.dtype)


def _device(who: str, value: Any) -> Any:
    device, *others = value.devices()
    if others or device.platform not in ("cpu", "gpu"):
        raise DeviceError(f"{who} is on {value.devices()}, but must be on one CPU or CUDA device")
    return device
