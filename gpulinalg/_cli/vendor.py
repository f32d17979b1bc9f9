"""cuBLAS's batched routines and cuSOLVER as peers, called directly with every buffer and pointer array ready.

They overwrite their operands, so a call includes one copy of each into a column-major buffer.
"""

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._core.operation import Array
from gpulinalg._cli.cases import SOLVES, Case

_PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}


def function(batched: bool, case: Case) -> Callable[..., Any] | None:
    plain = case.layout == "contiguous" and case.options.keys() <= {"upper", "unitriangular"}
    return _Direct(batched, case) if plain and case.operation in (*SOLVES, "lu_factor", "inv") else None


class _Buffer:
    def __init__(self, case: Case, columns: int) -> None:
        batch = (case.batch,) if case.batch > 1 else ()
        self.array = cupy.empty((*batch, columns, case.n), case.dtype).swapaxes(-1, -2)
        addresses = self.array.data.ptr + np.arange(case.batch) * (self.array.nbytes // case.batch)
        self.addresses, self.pointers = addresses.tolist(), cupy.asarray(addresses)

    def fill(self, source: Array) -> None:
        cupy.copyto(self.array.swapaxes(-1, -2), source.swapaxes(-1, -2))  # in C order, where CuPy copies fastest


class _Direct:
    def __init__(self, batched: bool, case: Case) -> None:
        self.batched, self.case = batched, case
        self.columns = case.n if case.operation == "inv" else case.nrhs
        self.a, self.x = _Buffer(case, case.n), _Buffer(case, self.columns)
        self.pivots, self.info = cupy.empty(self.a.array.shape[:-1], np.int32), cupy.empty(case.batch, np.int32)
        self.one, self.host_info = np.ones(1, case.dtype), np.zeros(1, np.int32)
        self.blas, self.solver = cupy.cuda.device.get_cublas_handle(), cupy.cuda.device.get_cusolver_handle()
        self.operands: list[Array] = []

    def __call__(self, *arrays: Array) -> Any:
        name = self.case.operation
        if not self.operands:  # the warm-up changes to the libraries' layout, so that timed copies are plain ones
            arrays = (*arrays, cupy.eye(self.case.n, dtype=self.case.dtype)) if name == "inv" else arrays
            self.operands = [
                cupy.ascontiguousarray(x.swapaxes(-1, -2)).swapaxes(-1, -2) for x in (arrays[0], arrays[-1])
            ]
            self.a.fill(arrays[0])
            if name == "lu_solve":
                self.pivots[...] = arrays[1]
        if name in ("solve", "lu_factor", "inv"):
            self.a.fill(self.operands[0])
            self._getrf()
        if name == "lu_factor":
            return self.a.array, self.pivots
        if name == "inv" and self.batched:
            a, x, n = self.a.pointers.data.ptr, self.x.pointers.data.ptr, self.case.n
            getri = self._routine(cublas, "getriBatched")
            getri(self.blas, n, a, n, self.pivots.data.ptr, x, n, self.info.data.ptr, self.case.batch)
        else:
            self.x.fill(self.operands[1])
            (self._trsm if name == "solve_triangular" else self._getrs)()
        return self.x.array

    def _routine(self, module: Any, name: str) -> Any:
        return getattr(module, _PREFIXES[self.case.dtype] + name)

    @functools.cached_property
    def _workspace(self) -> Array:
        n, size = self.case.n, self._routine(cusolver, "getrf_bufferSize")
        return cupy.empty(size(self.solver, n, n, self.a.addresses[0], n), self.case.dtype)

    def _getrf(self) -> None:
        n, pivots, info = self.case.n, self.pivots.data.ptr, self.info.data.ptr
        if self.batched:
            getrf = self._routine(cublas, "getrfBatched")
            getrf(self.blas, n, self.a.pointers.data.ptr, n, pivots, info, self.case.batch)
            return
        getrf, workspace = self._routine(cusolver, "getrf"), self._workspace.data.ptr
        for index, a in enumerate(self.a.addresses):
            getrf(self.solver, n, n, a, n, workspace, pivots + 4 * n * index, info)

    def _getrs(self) -> None:
        n, pivots, sizes = self.case.n, self.pivots.data.ptr, (cublas.CUBLAS_OP_N, self.case.n, self.columns)
        if self.batched:
            a, x, info = self.a.pointers.data.ptr, self.x.pointers.data.ptr, self.host_info.ctypes.data
            self._routine(cublas, "getrsBatched")(self.blas, *sizes, a, n, pivots, x, n, info, self.case.batch)
            return
        getrs = self._routine(cusolver, "getrs")
        for index, (a, x) in enumerate(zip(self.a.addresses, self.x.addresses, strict=True)):
            getrs(self.solver, *sizes, a, n, pivots + 4 * n * index, x, n, self.info.data.ptr)

    def _trsm(self) -> None:
        n, options = self.case.n, self.case.options
        triangle = cublas.CUBLAS_FILL_MODE_UPPER if options.get("upper") else cublas.CUBLAS_FILL_MODE_LOWER
        diagonal = cublas.CUBLAS_DIAG_UNIT if options.get("unitriangular") else cublas.CUBLAS_DIAG_NON_UNIT
        common = self.blas, cublas.CUBLAS_SIDE_LEFT, triangle, cublas.CUBLAS_OP_N, diagonal, n, self.columns
        if self.batched:
            a, x = self.a.pointers.data.ptr, self.x.pointers.data.ptr
            self._routine(cublas, "trsmBatched")(*common, self.one.ctypes.data, a, n, x, n, self.case.batch)
            return
        trsm, one = self._routine(cublas, "trsm"), self.one.ctypes.data
        for a, x in zip(self.a.addresses, self.x.addresses, strict=True):
            trsm(*common, one, a, n, x, n)
