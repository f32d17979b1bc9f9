"""What a call needs from the library that lends its operands."""

import contextlib
import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpulinalg._core.devices import backend
from gpulinalg._core.errors import DeviceError, DTypeError
from gpulinalg._core.forks import importing
from gpulinalg._core.operation import Array
from gpulinalg._core.optional import require_recent
from gpulinalg._core.spec import Spec


class Library(ABC):
    """In each method, `who` names the function and the argument.

    A GPU result must end up in the library's own memory. It would hand borrowed memory back to CuPy's pool while
    its own work that reads it is still queued.
    """

    noun: str
    place: Any = None  # the library's own name for the device, where that says more than a Spec does

    @abstractmethod
    def spec(self, who: str, value: Any) -> Spec:
        """Describe the value without touching its data, or refuse one that has no dense NumPy or CuPy form."""

    @abstractmethod
    def borrow(self, who: str, value: Any) -> Array:
        """A plain array to read."""

    @abstractmethod
    def wrap(self, array: Array) -> Any:
        """A finished result, as this library's type."""

    def borrow_target(self, who: str, value: Any) -> Array:
        """A plain array to write into."""
        raise TypeError(f"{who} is {self.noun}, which cannot be written to. Leave out= out, and use the result.")

    def blanks(self, results: Sequence[Spec]) -> tuple[tuple[Any, ...], tuple[Array, ...]]:
        """New arrays of this library for the results, and a plain view of each. With none, the results are wrapped."""
        return (), ()

    @contextlib.contextmanager
    def ordering(self, device: str, arguments: Sequence[Any]) -> Iterator[None]:
        """Surrounds work on a GPU, and waits for it: the library cannot be told that our stream uses its arrays."""
        cuda = sys.modules["cupy"].cuda
        with cuda.Device(backend(device, "launch").device_index(device)):
            self._refuse_capture()
            try:
                yield
            finally:
                cuda.get_current_stream().synchronize()

    def _borrow_from_gpu(self, who: str, value: Any, index: int) -> Array:
        """DLPack makes our current stream wait for the lender's."""
        cupy = cupy_for(who)
        with cupy.cuda.Device(index):
            self._refuse_capture()
            return cupy.from_dlpack(value)

    def _refuse_capture(self) -> None:
        backend("cuda", "launch").refuse_capture(f"wait for the GPU on behalf of {self.noun}", "Pass CuPy arrays")


def is_cupy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def plain_spec(array: Array) -> Spec:
    return Spec(array.shape, array.dtype, array.device, array.strides)


def served_dtype(who: str, dtype: Any) -> np.dtype[Any]:
    twin = _numpy_twin(dtype)
    if twin is None:
        raise DTypeError(f"{who} has dtype {dtype}, which NumPy lacks. Convert it first, as to float32 or complex64.")
    return twin


@functools.cache
def _numpy_twin(dtype: Any) -> np.dtype[Any] | None:
    return {np.dtype(code).name: np.dtype(code) for code in "?bBhHiIlLefdFD"}.get(str(dtype).removeprefix("torch."))


def cupy_for(who: str) -> Any:
    try:
        with importing():
            import cupy
    except ImportError as error:
        raise DeviceError(f"{who} is on a GPU, which needs CuPy. Install gpulinalg[cuda12] or [cuda13].") from error
    require_recent(who, "cupy")
    return cupy
