"""What a `planner.Job` calls on to multiply NumPy arrays."""

import functools
from typing import Any

import numpy as np

from gpulinalg._core.operation import Runner
from gpulinalg._cpu import blas, blas_threads, isa, pool
from gpulinalg._ops.products.rules import Axes

UNSEEN = 16  # among the floating-point exceptions: BLAS's own threads may have raised any


class Kernels:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self._extension = dtype, isa.load("gpulinalg._ops.products.multiply")
        self.multiply: Runner = self._extension.multiply
        self.serial_blas = functools.cache(lambda: self.blas(0, 1))
        self.simd = isa.load("gpulinalg._ops.products.kernels", dtype).KERNEL if dtype.kind in "fc" else None

    def blas(self, limit: int, callers: int) -> Runner:
        blas.link(self._extension)
        pool.note_exceptions(UNSEEN * (limit > 1))
        return blas_threads.Limited(self.multiply, limit, callers)

    @np.errstate(all="ignore")
    def add_up(self, operand: np.ndarray, axes: Axes) -> np.ndarray:
        # NumPy adds along an outer axis term by term, and a float32 total would stop growing.
        dtype = np.promote_types(self.dtype, np.float64) if self.dtype.kind in "fc" else self.dtype
        return np.add.reduce(operand, axes, dtype, keepdims=True)
