"""cuBLAS and cuSOLVER as peers, called directly with every buffer and pointer array ready.

They overwrite their operands, so a call includes one copy of each into a column-major buffer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._cli.cases import Case
from gpulinalg._core.operation import Array

_PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}


class Buffer:
    def __init__(self, case: Case, columns: int) -> None:
        batch = (case.batch,) if case.batch > 1 else ()
        self.array = cupy.empty((*batch, columns, case.n), case.dtype).swapaxes(-1, -2)
        addresses = self.array.data.ptr + np.arange(case.batch) * (self.array.nbytes // case.batch)
        self.addresses, self._pointers = addresses.tolist(), cupy.asarray(addresses)
        self.pointers = self._pointers.data.ptr
        self._source: Array = None

    def hold(self, source: Array) -> None:
        """Change to the libraries' layout now, so that the timed copies are plain ones."""
        self._source = cupy.ascontiguousarray(source.swapaxes(-1, -2))
        self.refill()

    def refill(self) -> None:
        cupy.copyto(self.array.swapaxes(-1, -2), self._source)  # in C order, where CuPy copies fastest


class Direct:
    """Runs a family's steps on `a`, and on `x`, which starts as the right-hand sides or else as the identity."""

    constants = cublas

    def __init__(self, steps: Callable[["Direct"], Any], case: Case) -> None:
        self._steps, self.case, self._is_warm = steps, case, False
        self.nrhs = case.nrhs if case.workload.solves else case.n
        self.a, self.x = Buffer(case, case.n), Buffer(case, self.nrhs)
        self.pivots, self._info = cupy.empty(self.a.array.shape[:-1], np.int32), cupy.empty(case.batch, np.int32)
        self._one, self._host_info = np.ones(1, case.dtype), np.zeros(1, np.int32)
        self.info, self.one, self.host_info = self._info.data.ptr, self._one.ctypes.data, self._host_info.ctypes.data
        self.upper = case.option("upper")
        self.triangle = cublas.CUBLAS_FILL_MODE_UPPER if self.upper else cublas.CUBLAS_FILL_MODE_LOWER
        self._handles = cupy.cuda.device.get_cublas_handle(), cupy.cuda.device.get_cusolver_handle()
        self._workspaces: dict[str, Array] = {}

    def __call__(self, matrix: Array, *others: Array) -> Any:
        if not self._is_warm:
            self.a.hold(matrix)
            self.x.hold(others[-1] if self.case.workload.solves else cupy.eye(self.case.n, dtype=self.case.dtype))
            for pivots in (array for array in others if array.dtype.kind == "i"):
                self.pivots[...] = pivots
            self._is_warm = True
        return self._steps(self)

    def cublas(self, name: str) -> Callable[..., Any]:
        return partial(getattr(cublas, _PREFIXES[self.case.dtype] + name), self._handles[0])

    def cusolver(self, name: str) -> Callable[..., Any]:
        return partial(getattr(cusolver, _PREFIXES[self.case.dtype] + name), self._handles[1])

    def workspace(self, name: str, *arguments: int) -> Array:
        if name not in self._workspaces:
            self._workspaces[name] = cupy.empty(self.cusolver(f"{name}_bufferSize")(*arguments), self.case.dtype)
        return self._workspaces[name]
