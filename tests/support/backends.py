"""The places where a call can run, and how arrays get there and back."""

from dataclasses import dataclass

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._cpu import isa
from tests.support.layouts import span, storage

FLOATS = tuple(map(np.dtype, ["float32", "float64", "complex64", "complex128"]))

# A GPU kernel is compiled for each size and dtype, so there each dtype meets few sizes.
_GPU_SIZES = {"float32": (3, 8, 32), "float64": (3, 12, 35), "complex64": (5, 17), "complex128": (3, 7, 33)}


@dataclass(frozen=True)
class Backend:
    device: str  # "cpu" or "cuda"
    strategy: str | None = None  # None for the functions that take none
    isa: str | None = None  # None leaves the instruction set as it is

    def __str__(self):
        return "-".join(filter(None, (self.device, self.strategy, self.isa)))

    @property
    def on_gpu(self):
        return self.device != "cpu"

    @property
    def marks(self):
        return [pytest.mark.gpu] if self.on_gpu else []

    @property
    def options(self):
        return {"strategy": self.strategy} if self.strategy else {}

    @property
    def keeps_bits(self):
        """Whether a member's bits depend on its values alone."""
        return not self.on_gpu and self.strategy == "fused"

    @property
    def pivots_like_lapack(self):
        """cuBLAS and cuSOLVER have their own rules for complex numbers and ties."""
        return not self.on_gpu or self.strategy == "fused"

    def sizes(self, dtype, on_cpu):
        """The matrix sizes to try."""
        return _GPU_SIZES[np.dtype(dtype).name] if self.on_gpu else on_cpu

    def serves(self, function, *args, **options):
        """False only where the strategy refuses a call that it is not promised to serve."""
        iterates = OPERATIONS[function.__name__].family == "spectral"  # the CPU's own kernels then have a limit too
        if self.strategy not in (("batched", "fused") if self.on_gpu else ("fused",) if iterates else ()):
            return True
        *_, m, n = 0, *np.shape(args[0])
        is_any_size = self.strategy == "batched" and function not in (gl.svd, gl.svdvals)
        if m == n if is_any_size else max(m, n) <= 32:
            return True
        try:
            gl.explain(function, *map(self.put, args), **options, **self.options)
        except gl.StrategyError:
            return False
        return True

    def view(self, buffer, shape, dtype, offset, strides=None):
        """An array over a device's buffer of bytes."""
        if not self.on_gpu:
            return np.ndarray(shape, dtype, buffer, offset, strides)
        import cupy

        return cupy.ndarray(shape, dtype, buffer.data + offset, strides)

    def put(self, value):
        """A copy on this device, with the same strides. Only plain NumPy arrays of numbers are copied."""
        if type(value) is not np.ndarray or value.dtype.char not in "?bBhHiIlLqQefdFD":
            return value
        if self.on_gpu:
            import cupy

            buffer = cupy.asarray(storage(value))
        else:
            buffer = storage(value).copy()
        return self.view(buffer, value.shape, value.dtype, -span(value)[0], value.strides if value.size else None)

    def arranged(self, layout, array):
        """A copy on this device, in one of the `layouts`."""
        return self.put(layout(array)) if self.on_gpu else layout(array)

    def get(self, value):
        """An array, or a tuple of them, on the host and with the same strides. It takes no kernel."""
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.get, value))
        if not hasattr(value, "__cuda_array_interface__"):
            return value
        if not value.size:
            return np.empty(value.shape, value.dtype)
        low, high = span(value)
        buffer = self.view(value, (high - low,), np.uint8, low).get()
        return np.ndarray(value.shape, value.dtype, buffer, -low, value.strides)

    def run(self, function, *args, **options):
        """Call a function here, with NumPy arrays in and out."""
        return self.get(function(*map(self.put, args), **options, **self.options))


INSTRUCTION_SETS = isa.available()[: isa.available().index(isa.active()) + 1]

BACKENDS = (
    *(Backend("cpu", strategy) for strategy in ("auto", "looped", "batched")),
    *(Backend("cpu", "fused", name) for name in INSTRUCTION_SETS),
    *(Backend("cuda", strategy) for strategy in ("auto", "looped", "batched", "fused")),
)
OWN_RULES = tuple(backend for backend in BACKENDS if backend.pivots_like_lapack)  # not left to cuBLAS or cuSOLVER
WITHOUT_STRATEGY = (*(Backend("cpu", None, name) for name in INSTRUCTION_SETS), Backend("cuda"))

each_dtype = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def on(device=None, strategy=None, among=BACKENDS):
    """A mark that narrows the `backend` fixture."""
    chosen = [one for one in among if device in (None, one.device) and strategy in (None, one.strategy)]
    cases = [pytest.param(one, id=str(one), marks=one.marks) for one in chosen]
    return pytest.mark.parametrize("backend", cases, indirect=True)
