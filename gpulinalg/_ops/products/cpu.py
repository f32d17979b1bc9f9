"""Runs a contraction's program on NumPy arrays."""

from collections.abc import Callable

import numpy as np

from gpulinalg._core.operation import Runner
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import blas, blas_threads, isa
from gpulinalg._cpu.arrays import allocator
from gpulinalg._ops.products.nest import Layout
from gpulinalg._ops.products.plan import Program, Schedule
from gpulinalg._ops.products.rules import Axes


def build(program: Program, schedule: Schedule, if_unaligned: Runner | None) -> Runner:
    blas.load()
    multiply = isa.load("gpulinalg._ops.products.contract").Products(program, schedule, if_unaligned)
    if program.library:
        multiply = blas_threads.Limited(multiply, schedule.blas_threads, schedule.threads)
    return _through_copies(program.layout, multiply) if any(program.layout.copies) else multiply


def _through_copies(layout: Layout, multiply: Runner) -> Runner:
    copy_a, copy_b = (copy and _copier(copy, axes) for copy, axes in zip(layout.copies, layout.summed, strict=False))
    allocate_result = allocator([spec]) if (spec := layout.copies[2]) else None

    @np.errstate(all="ignore")  # a sum or a cast that overflows is as silent as a product that does
    def kernel(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
        result = allocate_result()[0] if allocate_result else out
        multiply(copy_a(a) if copy_a else a, copy_b(b) if copy_b else b, result)
        if allocate_result:
            out[...] = result

    return kernel


def _copier(spec: Spec, summed: Axes) -> Callable[[np.ndarray], np.ndarray]:
    allocate = allocator([spec])
    stored = (*(slice(1 if size == 1 and axis not in summed else None) for axis, size in enumerate(spec.shape)), ...)

    # NumPy adds along an outer axis term by term, and a float32 total would stop growing.
    total_dtype = np.promote_types(spec.dtype, np.float64) if spec.dtype.kind in "fc" else spec.dtype

    def copy(operand: np.ndarray) -> np.ndarray:
        (working,) = allocate()
        if summed:
            working[...] = np.add.reduce(operand[stored], summed, total_dtype, keepdims=True)
        else:
            working[...] = operand[stored]
        return working

    return copy
