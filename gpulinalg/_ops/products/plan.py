"""Asks the planner in pyx/products how a product runs, and puts its answer in words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.devices import family_backend
from gpulinalg._core.operation import Dispatch, Explanation, Runner
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import blas_threads, isa, threads
from gpulinalg._gpu import tiling
from gpulinalg._ops.products import planner
from gpulinalg._ops.products.rules import Axes, Pairing

_ARRAYS = "the first operand", "the second operand", "the result"
_LONGEST_FOR_BLAS = 1 << 30  # it counts in 32 bits, so longer axes go in pieces


class Mode(NamedTuple):
    """A loop, with what each array moves by in one step."""

    size: int
    left: int
    right: int
    out: int


UNIT = Mode(1, 0, 0, 0)


class Program(NamedTuple):
    """See pyx/products/program.pxd."""

    method: str  # one of `planner.METHODS`
    dtype: np.dtype[Any]
    copies: list[Spec | None]
    summed: tuple[Axes, Axes]
    conjugated: tuple[bool, bool]  # a and b, or their copies as those are made
    swapped: bool
    strided: int  # the place in `batch` of the mode that one call of cuBLAS covers, or -1
    matrices: list[tuple[str, int]]  # how cuBLAS reads left, right and out, and their leading dimensions
    product: list[Mode]  # rows, columns and depth
    kept: list[Mode]  # all of the result's; here and in the next, `left` is always a
    paired: list[Mode]
    batch: list[Mode]
    sums: list[Mode]


def plan(pairing: Pairing, arrays: Sequence[Spec]) -> Dispatch:
    out = arrays[-1]
    device, dtype = out.device, np.dtype(np.float32 if out.dtype == np.float16 else out.dtype.char)
    converted = sum((spec.dtype != dtype or spec.device != device) << place for place, spec in enumerate(arrays))
    cpu = threads.limit(), blas_threads.MAX_CALLS, isa.vector_bytes(), _LONGEST_FOR_BLAS
    machine = (device == "cpu", *cpu, tiling.SPECIALISED_ELEMENTS)
    program = _read(planner.describe(arrays, *pairing, dtype, converted, machine), dtype, device) if out.size else None

    def build() -> Runner:
        module = family_backend("products", device)
        if device == "cpu":
            return planner.Job(pairing.ranks, dtype, out.dtype, converted, machine, module.Kernels(dtype)).run
        return module.build(program, arrays) if program else lambda a, b, out: None

    return Dispatch(_explain(program, device), build)


def _read(fields: dict[str, Any], dtype: np.dtype[Any], device: str) -> Program:
    copies = [layout and Spec(layout[0], dtype, device, layout[1]) for layout in fields["copies"]]
    plain = (fields[name] for name in ("summed", "conjugated", "swapped", "strided", "matrices"))
    modes = (list(map(Mode._make, group)) for group in fields["modes"])
    return Program._make((fields["method"], dtype, copies, *plain, *modes))


def _explain(program: Program | None, device: str) -> Explanation:
    if program is None:
        return Explanation(device, "fused", "none", "the result is empty")
    copied = [name for name, copy in zip(_ARRAYS, program.copies, strict=True) if copy]
    access = f"a working copy of {' and of '.join(copied)}" if copied else "every array in place"
    if program.method == "plain loops":
        why = "it should beat BLAS on these layouts" if program.dtype.kind in "fc" else f"BLAS has no {program.dtype}"
        return Explanation(device, "fused", "strided sums of products", f"{why}; it uses {access}")
    rows, columns, depth = (mode.size for mode in program.product)
    if program.swapped:
        rows, columns = columns, rows
    count = math.prod(mode.size for mode in program.batch + program.sums)
    products = "one product" if count == 1 else f"{count} products"
    why = f"it is {products} of {rows} x {depth} by {depth} x {columns}, using {access}"
    if program.method != "library":
        return Explanation(device, "fused", program.method, why)
    return Explanation(device, "batched" if program.batch else "looped", "BLAS" if device == "cpu" else "cuBLAS", why)
