"""cuBLAS and cuSOLVER, through CuPy's undocumented wrappers, with work split to stay inside their limits.

The wrappers use the current stream, and a handle belongs to the calling thread and the current device.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._gpu.launch import Axes

INT_MAX = 2**31 - 1
MAX_COLUMNS = 8 * 65535  # trsmBatched fails beyond them before CUDA 12.1
_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_OPERATIONS = {"N": cublas.CUBLAS_OP_N, "T": cublas.CUBLAS_OP_T, "C": cublas.CUBLAS_OP_C}
_LOWER, _GRAM = cublas.CUBLAS_FILL_MODE_LOWER, (cublas.CUBLAS_OP_C, cublas.CUBLAS_OP_N)
_POINTER_BYTES, _INT_BYTES = 8, 4


class Matrices(NamedTuple):
    """Column-major matrices on the device."""

    address: int
    pointers: int  # the address of an array of their addresses, for `Batched`
    leading: int  # elements from one column to the next
    axes: Axes  # the loop over the matrices
    batch: int
    spacing: int  # elements from one matrix to the next, for `Strided`


class _Routines:
    """An `operation` is LAPACK's "N", "T" or "C"."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self._scalars = dtype, np.array([0, 1, -1], dtype)
        self.zero, self.one, self.minus_one = (self._scalars[at:].ctypes.data for at in range(3))  # their addresses

    def routine(self, library: Any, name: str) -> Any:
        return getattr(library, _PREFIXES[self.dtype.char] + name)


def column_chunks(leading: int, columns: int) -> Iterator[tuple[int, int]]:
    """The first column and the count of each run of right-hand sides that one call can solve for."""
    return _chunks(columns, min(MAX_COLUMNS, INT_MAX // leading))


class Looped(_Routines):
    """One call for each matrix. `swaps` is the address of dense pivots, or 0 for no pivoting."""

    def getrf(self, a: Matrices, m: int, n: int, swaps: int) -> None:
        handle, getrf = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, "getrf")
        elements = self.routine(cusolver, "getrf_bufferSize")(handle, m, n, a.address, a.leading)
        workspace, info = cupy.cuda.alloc(elements * self.dtype.itemsize), cupy.cuda.alloc(_INT_BYTES)
        for index, matrix in enumerate(_addresses(a)):
            own_swaps = swaps and swaps + index * min(m, n) * _INT_BYTES
            getrf(handle, m, n, matrix, a.leading, workspace.ptr, own_swaps, info.ptr)

    def getrs(self, operation: str, a: Matrices, swaps: int, b: Matrices, n: int, columns: int) -> None:
        handle, getrs = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, "getrs")
        op, info = _OPERATIONS[operation], cupy.cuda.alloc(_INT_BYTES)
        for index, (matrix, rhs) in enumerate(zip(_addresses(a), _addresses(b), strict=True)):
            own_swaps = swaps + index * n * _INT_BYTES
            getrs(handle, op, n, columns, matrix, a.leading, own_swaps, rhs, b.leading, info.ptr)

    def trsm(self, operation: str, upper: bool, unit: bool, a: Matrices, b: Matrices, n: int, columns: int) -> None:
        handle, trsm = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "trsm")
        modes = _trsm_modes(operation, upper, unit)
        for matrix, rhs in zip(_addresses(a), _addresses(b), strict=True):
            trsm(handle, *modes, n, columns, self.one, matrix, a.leading, rhs, b.leading)

    def potrf(self, a: Matrices, n: int, infos: int) -> None:
        """Of the lower triangle, as is `potrs`. The other may be destroyed."""
        handle, potrf = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, "potrf")
        elements = self.routine(cusolver, "potrf_bufferSize")(handle, _LOWER, n, a.address, a.leading)
        workspace = cupy.cuda.alloc(elements * self.dtype.itemsize)
        for index, matrix in enumerate(_addresses(a)):
            potrf(handle, _LOWER, n, matrix, a.leading, workspace.ptr, elements, infos + index * _INT_BYTES)

    def potrs(self, a: Matrices, b: Matrices, n: int, columns: int) -> None:
        handle, potrs = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, "potrs")
        info = cupy.cuda.alloc(_INT_BYTES)
        for matrix, rhs in zip(_addresses(a), _addresses(b), strict=True):
            potrs(handle, _LOWER, n, columns, matrix, a.leading, rhs, b.leading, info.ptr)

    def gram(self, a: Matrices, product: Matrices, n: int) -> None:
        """The conjugate transpose of a square matrix, times the matrix."""
        handle, gemm = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "gemm")
        one, zero = self.one, self.zero
        for matrix, target in zip(_addresses(a), _addresses(product), strict=True):
            gemm(handle, *_GRAM, n, n, n, one, matrix, a.leading, matrix, a.leading, zero, target, product.leading)


class Batched(_Routines):
    """The same steps as `Looped`, with one call for all matrices."""

    def getrf(self, a: Matrices, m: int, n: int, swaps: int) -> None:
        handle, getrf = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "getrfBatched")
        for batch, (matrices,), own_swaps in self._batches(n, swaps, a):
            info = cupy.cuda.alloc(batch * _INT_BYTES)
            getrf(handle, n, matrices, a.leading, own_swaps, info.ptr, batch)

    def getrs(self, operation: str, a: Matrices, swaps: int, b: Matrices, n: int, columns: int) -> None:
        handle, getrs = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "getrsBatched")
        op, host_info = _OPERATIONS[operation], np.zeros(1, np.int32)
        info = host_info.ctypes.data
        for batch, (matrices, rhs), own_swaps in self._batches(n, swaps, a, b):
            getrs(handle, op, n, columns, matrices, a.leading, own_swaps, rhs, b.leading, info, batch)

    def trsm(self, operation: str, upper: bool, unit: bool, a: Matrices, b: Matrices, n: int, columns: int) -> None:
        self._trsm(_trsm_modes(operation, upper, unit), a, b, n, columns)

    def trsm_transposes(self, upper: bool, unit: bool, a: Matrices, b: Matrices, n: int) -> None:
        """Solve A X = B for a square B, where `b` holds its transpose."""
        self._trsm(_trsm_modes("T", upper, unit, cublas.CUBLAS_SIDE_RIGHT), a, b, n, n)

    def _trsm(self, modes: tuple[int, ...], a: Matrices, b: Matrices, n: int, columns: int) -> None:
        handle, trsm = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "trsmBatched")
        for batch, (matrices, rhs), _ in self._batches(n, 0, a, b):
            trsm(handle, *modes, n, columns, self.one, matrices, a.leading, rhs, b.leading, batch)

    def potrf(self, a: Matrices, n: int, infos: int) -> None:
        handle, potrf = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, "potrfBatched")
        for batch, (matrices,), own_infos in self._batches(1, infos, a):
            potrf(handle, _LOWER, n, matrices, a.leading, own_infos, batch)

    def potrs(self, a: Matrices, b: Matrices, n: int, columns: int) -> None:
        """Not potrsBatched, which takes one right-hand side and writes to the factors' other triangle."""
        for operation in "NC":
            self.trsm(operation, False, False, a, b, n, columns)

    def gram(self, a: Matrices, product: Matrices, n: int) -> None:
        handle, gemm = cupy.cuda.device.get_cublas_handle(), self.routine(cublas, "gemmBatched")
        one, zero = self.one, self.zero
        for batch, (matrices, targets), _ in self._batches(n, 0, a, product):
            operand = matrices, a.leading
            gemm(handle, *_GRAM, n, n, n, one, *operand, *operand, zero, targets, product.leading, batch)

    def _batches(self, n: int, integers: int, *operands: Matrices) -> Iterator[tuple[int, list[int], int]]:
        """The size, pointer arrays and `integers`, n to a member, of each run of members that an int can index."""
        for first, batch in _chunks(operands[0].batch, INT_MAX // n):
            pointers = [operand.pointers + first * _POINTER_BYTES for operand in operands]
            yield batch, pointers, integers and integers + first * n * _INT_BYTES


class Strided(_Routines):
    """The products between the blocked kernels."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        super().__init__(dtype)
        self._gemm = self.routine(cublas, "gemmStridedBatched")

    def subtract_product(self, operations: str, c: Matrices, a: Matrices, b: Matrices, m: int, n: int, k: int) -> None:
        """C is m x n, and `operations` has a letter for A and one for B."""
        handle, op_a, op_b = (
            cupy.cuda.device.get_cublas_handle(),
            _OPERATIONS[operations[0]],
            _OPERATIONS[operations[1]],
        )
        self._gemm(
            *(handle, op_a, op_b, m, n, k, self.minus_one),
            *(a.address, a.leading, a.spacing, b.address, b.leading, b.spacing),
            *(self.one, c.address, c.leading, c.spacing, c.batch),
        )


def _chunks(total: int, most: int) -> Iterator[tuple[int, int]]:
    return ((first, min(most, total - first)) for first in range(0, total, most))


def _addresses(matrices: Matrices) -> Iterator[int]:
    steps = ([index * stride for index in range(extent)] for extent, (stride,) in matrices.axes)
    return (sum(offsets, matrices.address) for offsets in itertools.product(*steps))


def _trsm_modes(operation: str, upper: bool, unit: bool, side: int = cublas.CUBLAS_SIDE_LEFT) -> tuple[int, ...]:
    triangle = cublas.CUBLAS_FILL_MODE_UPPER if upper else _LOWER
    diagonal = cublas.CUBLAS_DIAG_UNIT if unit else cublas.CUBLAS_DIAG_NON_UNIT
    return side, triangle, _OPERATIONS[operation], diagonal
