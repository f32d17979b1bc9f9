"""PyTorch tensors and JAX arrays, lent through DLPack. Neither library is imported: a value shows that it is loaded.

On a GPU, each ``from_dlpack`` makes the borrower's current stream wait for the lender's, so both ways are ordered.
"""

import functools
import sys
from typing import Any, Protocol

import numpy as np

from gpulinalg._errors import DeviceError, DTypeError
from gpulinalg._operation import Array
from gpulinalg._spec import Spec


class Library(Protocol):
    """In each method, `who` names the function and the argument."""

    noun: str

    def spec(self, who: str, value: Any) -> Spec:
        """Describe the value without touching its data, or refuse one that has no dense NumPy or CuPy form."""

    def borrow(self, who: str, value: Any) -> Array:
        """A plain array to read."""

    def borrow_target(self, who: str, value: Any) -> Array:
        """A plain array to write into."""

    def wrap(self, array: Array) -> Any:
        """A result, as this library's type."""

    def release(self, array: Array) -> None:
        """Order this library's later work after the call that wrote `array`."""


def library_of(value: object) -> Library | None:
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _TORCH
    if isinstance(value, getattr(sys.modules.get("jax"), "Array", ())):
        return _JAX
    return None


class _Torch:
    noun = "a PyTorch tensor"

    def spec(self, who: str, value: Any) -> Spec:
        dtype = self._require_served(who, value)
        device = str(value.device) if value.is_cuda else "cpu"  # which stands in for the meta device
        return Spec(value.shape, dtype, device, [stride * dtype.itemsize for stride in value.stride()])

    def borrow(self, who: str, value: Any) -> Array:
        compiler = sys.modules["torch"].compiler
        if compiler.is_dynamo_compiling():  # which would try to lend a tensor that has no data
            return compiler.disable(self.borrow)(who, value)
        self._require_data(who, value)
        if value.is_conj() or value.is_neg():  # DLPack has no such flags
            stored = value[tuple(slice(None) if stride else slice(1) for stride in value.stride())]
            value = stored.resolve_conj().resolve_neg().expand(value.shape)
        if not value.is_cuda:
            return np.from_dlpack(value)
        with sys.modules["torch"].cuda.device(value.device):  # PyTorch lends only from the current device
            return cupy_for(who).from_dlpack(value)

    def borrow_target(self, who: str, value: Any) -> Array:
        self._require_data(who, value)
        if value.is_conj() or value.is_neg():
            raise ValueError(f"{who} is a lazily conjugated or negated view, so it cannot hold the result")
        # Autograd must notice that values which it saved have changed.
        sys.modules["torch"].autograd.graph.increment_version(value)
        return self.borrow(who, value) if value.is_cuda else value.numpy()  # NumPy 2.0's from_dlpack is read-only

    def wrap(self, array: Array) -> Any:
        torch = sys.modules["torch"]
        if isinstance(array, np.ndarray):
            return torch.from_numpy(array)
        with array.device:  # CuPy orders the stream of its current device
            return torch.from_dlpack(array)

    def release(self, array: Array) -> None:
        if not isinstance(array, np.ndarray):
            cuda, stream = sys.modules["cupy"].cuda, sys.modules["torch"].cuda.current_stream(array.device.id)
            with array.device:
                cuda.Stream.from_external(stream).wait_event(cuda.get_current_stream().record())

    def _require_served(self, who: str, value: Any) -> np.dtype[Any]:
        if value.layout is not sys.modules["torch"].strided or value.is_nested:
            raise DTypeError(f"{who} is a sparse or nested tensor, and only dense arrays are served")
        if not (value.is_cpu or value.is_cuda or value.is_meta):
            raise DeviceError(f"{who} is on {value.device}, and only the CPU and CUDA devices are served")
        return _served_dtype(who, value.dtype)

    def _require_data(self, who: str, value: Any) -> None:
        torch = sys.modules["torch"]
        self._require_served(who, value)
        # Forward mode is off inside gpulinalg.torch, where a tangent cannot be asked for.
        tangent = torch.autograd.forward_ad.unpack_dual(value).tangent if torch._C._is_fwd_grad_enabled() else None
        if value.requires_grad or tangent is not None:
            raise TypeError(f"{who} requires gradients, which would be lost. Use gpulinalg.torch, or detach it.")
        if torch.func.debug_unwrap(value) is not value:
            raise TypeError(f"{who} is inside a torch.func transform, such as vmap. Use gpulinalg.torch.")
        if value.untyped_storage().device.type == "meta":  # a fake tensor claims another device
            raise TypeError(f"{who} is a tensor without data. Use gpulinalg.torch, or gpulinalg.meta.")
        if value.numel() and not value.data_ptr():  # NumPy would take uninitialised memory in its place
            raise TypeError(f"{who} is a {type(value).__name__}, which has no memory of its own. Pass a plain tensor.")


class _Jax:
    noun = "a JAX array"

    def spec(self, who: str, value: Any) -> Spec:
        dtype = _served_dtype(who, value.dtype)
        if isinstance(value, sys.modules["jax"].core.Tracer):
            return Spec(value.shape, dtype)
        device = self._device(who, value)
        return Spec(value.shape, dtype, "cpu" if device.platform == "cpu" else f"cuda:{device.local_hardware_id}")

    def borrow(self, who: str, value: Any) -> Array:
        if isinstance(value, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{who} is a JAX tracer, which has no data. Call gpulinalg outside jit, grad and vmap, "
                "or through jax.pure_callback, or use jax.numpy.linalg."
            )
        _served_dtype(who, value.dtype)
        if self._device(who, value).platform == "cpu":
            return np.from_dlpack(value.block_until_ready())
        return cupy_for(who).from_dlpack(value)

    def borrow_target(self, who: str, value: Any) -> Array:
        raise TypeError(f"{who} is a JAX array, which cannot be changed. Leave out= out, and use the returned array.")

    def wrap(self, array: Array) -> Any:
        """This narrows a 64-bit result, unless JAX's 64-bit mode is on."""
        from_dlpack = sys.modules["jax"].numpy.from_dlpack
        narrowed = sys.modules["jax"].dtypes.canonicalize_dtype(array.dtype)
        if array.dtype.kind in "iu" and narrowed != array.dtype and (array.astype(narrowed) != array).any():
            raise OverflowError(f"the result does not fit {narrowed}, to which JAX narrows it. Set jax_enable_x64.")
        if isinstance(array, np.ndarray):
            return from_dlpack(array)
        self.release(array)
        with array.device:
            return from_dlpack(array)

    def release(self, array: Array) -> None:
        """JAX reuses an operand's memory as soon as it is dropped, and cannot be told that our stream reads it."""
        if not isinstance(array, np.ndarray):
            with array.device:
                sys.modules["cupy"].cuda.get_current_stream().synchronize()

    def _device(self, who: str, value: Any) -> Any:
        device, *others = value.devices()
        if others or device.platform not in ("cpu", "gpu"):
            raise DeviceError(f"{who} is on {value.devices()}, but must be on one CPU or CUDA device")
        return device


_TORCH, _JAX = _Torch(), _Jax()


def _served_dtype(who: str, dtype: Any) -> np.dtype[Any]:
    twin = _numpy_twin(dtype)
    if twin is None:
        raise DTypeError(f"{who} has dtype {dtype}, which NumPy lacks. Convert it first, as to float32 or complex64.")
    return twin


@functools.cache
def _numpy_twin(dtype: Any) -> np.dtype[Any] | None:
    return {np.dtype(code).name: np.dtype(code) for code in "?bBhHiIlLefdFD"}.get(str(dtype).removeprefix("torch."))


def cupy_for(who: str) -> Any:
    try:
        import cupy
    except ImportError as error:
        raise DeviceError(f"{who} is on a GPU, which needs CuPy. Install gpulinalg[cuda12] or [cuda13].") from error
    return cupy
