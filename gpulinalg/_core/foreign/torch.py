"""PyTorch tensors. On a GPU, a call runs on PyTorch's current stream and writes into memory from its allocator."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.devices import backend
from gpulinalg._core.errors import DeviceError, DTypeError
from gpulinalg._core.foreign.library import Library, cupy_for, is_cupy, served_dtype
from gpulinalg._core.operation import Array
from gpulinalg._core.optional import require_recent
from gpulinalg._core.spec import Spec


class _StreamHandle(NamedTuple):
    """The CUDA stream protocol, which PyTorch's own streams lack before 2.10."""

    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


class _Capsule(NamedTuple):
    """The DLPack protocol, without the checks of a tensor's own method, which take longer than a small call."""

    capsule: Any

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule


class Torch(Library):
    noun = "a PyTorch tensor"

    def spec(self, who: str, value: Any) -> Spec:
        dtype = _require_served(who, value)
        device = str(value.device) if value.is_cuda else "cpu"  # which stands in for the meta device
        return Spec(value.shape, dtype, device, [stride * dtype.itemsize for stride in value.stride()])

    def borrow(self, who: str, value: Any) -> Array:
        _require_data(who, value)
        if value.is_conj() or value.is_neg():  # NumPy and CuPy have no such flags
            stored = value[tuple(slice(None) if stride else slice(1) for stride in value.stride())]
            value = stored.resolve_conj().resolve_neg().expand(value.shape)
        return _cupy_view(who, value) if value.is_cuda else host_view(value)

    def borrow_target(self, who: str, value: Any) -> Array:
        _require_data(who, value)
        if value.is_conj() or value.is_neg():
            raise ValueError(f"{who} is a lazily conjugated or negated view, so it cannot hold the result")
        # Autograd must notice that values which it saved have changed.
        sys.modules["torch"].autograd.graph.increment_version(value)
        return self.borrow(who, value) if value.is_cuda else value.numpy()  # NumPy 2.0's from_dlpack is read-only

    def wrap(self, array: Array) -> Any:
        return sys.modules["torch"].from_numpy(array)

    def blanks(self, results: Sequence[Spec]) -> tuple[tuple[Any, ...], tuple[Array, ...]]:
        empty = sys.modules["torch"].empty_strided
        tensors = tuple(empty(**tensor_layout(spec), device=spec.device) for spec in results)
        return tensors, tuple(_cupy_view("the result", tensor) for tensor in tensors)

    @contextlib.contextmanager
    def ordering(self, device: str, arguments: Sequence[Any]) -> Iterator[None]:
        """PyTorch's allocator orders the reuse of memory by its current stream, so the work belongs there."""
        cuda, launch = sys.modules["cupy"].cuda, backend(device, "launch")
        with cuda.Device(launch.device_index(device)):
            cupys = cuda.get_current_stream()
            torchs = cuda.Stream.from_external(
                _StreamHandle(sys.modules["torch"].cuda.current_stream(device).cuda_stream)
            )
            if torchs.ptr == cupys.ptr:
                yield
                return
            launch.refuse_capture("run on PyTorch's current stream, another than CuPy's", "Use torch.cuda.graph")
            beside_cupy = any(map(is_cupy, arguments))
            if beside_cupy:
                torchs.wait_event(cupys.record())
            with torchs:
                yield
            if beside_cupy:
                cupys.wait_event(torchs.record())


def tensor_layout(spec: Spec) -> dict[str, Any]:
    """The arguments of ``empty_strided``."""
    strides = [stride // spec.dtype.itemsize for stride in spec.strides]
    return {"size": spec.shape, "stride": strides, "dtype": getattr(sys.modules["torch"], spec.dtype.name)}


def host_view(tensor: Any) -> np.ndarray:
    """Not ``numpy()``, after which the tensor's storage could never be resized."""
    return np.from_dlpack(_Capsule(sys.modules["torch"].to_dlpack(tensor)))


def _cupy_view(who: str, tensor: Any) -> Array:
    """Not through DLPack, which would tie CuPy's current stream to PyTorch's, and so spoil a capture."""
    cupy, dtype, storage = cupy_for(who), served_dtype(who, tensor.dtype), tensor.untyped_storage()
    memory = cupy.cuda.UnownedMemory(storage.data_ptr(), storage.nbytes(), tensor, tensor.device.index)
    start = cupy.cuda.MemoryPointer(memory, tensor.storage_offset() * dtype.itemsize if tensor.numel() else 0)
    return cupy.ndarray(tuple(tensor.shape), dtype, start, tuple(step * dtype.itemsize for step in tensor.stride()))


def _require_served(who: str, value: Any) -> np.dtype[Any]:
    require_recent(who, "torch")
    if value.layout is not sys.modules["torch"].strided or value.is_nested:
        raise DTypeError(f"{who} is a sparse or nested tensor, and only dense arrays are served")
    if not (value.is_cpu or value.is_cuda or value.is_meta):
        raise DeviceError(f"{who} is on {value.device}, and only the CPU and CUDA devices are served")
    return served_dtype(who, value.dtype)


def _require_data(who: str, value: Any) -> None:
    torch = sys.modules["torch"]
    _require_served(who, value)
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")  # make_fx and torch.export trace with it
    if torch.jit.is_tracing() or (proxies and proxies.get_proxy_mode()):
        raise TypeError(
            f"{who} is being traced, and the trace would keep the result as a constant. Use gpulinalg.torch."
        )
    # Forward mode is off inside gpulinalg.torch, where a tangent cannot be asked for.
    tangent = torch.autograd.forward_ad.unpack_dual(value).tangent if torch._C._is_fwd_grad_enabled() else None
    if value.requires_grad or tangent is not None:
        raise TypeError(f"{who} requires gradients, which would be lost. Use gpulinalg.torch, or detach it.")
    if torch._C._functorch.is_functorch_wrapped_tensor(value):
        raise TypeError(f"{who} is inside a torch.func transform, such as vmap. Use gpulinalg.torch.")
    if value.untyped_storage().device.type == "meta":  # a fake tensor claims another device
        raise TypeError(f"{who} is a tensor without data. Use gpulinalg.torch, or gpulinalg.meta.")
    if value.numel() and not value.data_ptr():  # NumPy would take uninitialised memory in its place
        raise TypeError(f"{who} is a {type(value).__name__}, which has no memory of its own. Pass a plain tensor.")
