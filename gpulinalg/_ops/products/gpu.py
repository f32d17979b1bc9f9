"""Runs a product's program on CuPy arrays."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cupy
import numpy as np

from gpulinalg._core.operation import Array, Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.spec import Spec
from gpulinalg._gpu.alignment import aligned_specs, aligning
from gpulinalg._gpu.arrays import allocator
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import capacity, device_index, loop, on_device, record, refuse_capture
from gpulinalg._ops.products import gpu_tiles
from gpulinalg._ops.products.plan import UNIT, Mode, Program
from gpulinalg._ops.products.planner import merged
from gpulinalg._ops.products.rules import Axes

_THREADS = 256  # as in cuda/products/contract.cu
_THREADS_TO_FILL_A_GPU, _TERMS_WORTH_A_PART = 1 << 18, 64


def build(program: Program, arrays: Sequence[Spec]) -> Runner:
    device = device_index(arrays[2].device)
    arrays, factors = aligned_specs(arrays)  # the program reads an array with odd strides only to copy it
    return on_device(device, aligning(_kernel(program, arrays, device), factors, operands=2))


def _kernel(program: Program, arrays: Sequence[Spec], device: int) -> Runner:
    dtype = program.dtype
    conjugated = [flag and not copy for flag, copy in zip(program.conjugated, program.copies, strict=False)]
    if program.method == "library":
        multiply = _with_cublas(program)
    elif program.method == "plain loops":
        elements, terms = (_in_bytes(axes, dtype.itemsize) for axes in (program.kept, program.paired))
        multiply = _sums(device, dtype, dtype, elements, terms, conjugated)
    else:
        multiply = _in_tiles(program, device, conjugated)
    if not any(program.copies):
        return multiply
    copy_a, copy_b = (
        copy and _copier(spec, copy, summed, flag)
        for spec, copy, summed, flag in zip(arrays, program.copies, program.summed, program.conjugated, strict=False)
    )
    result = program.copies[2]
    allocate, copy_out = (allocator([result]), _transfer(device, result, arrays[2])) if result else (None, None)

    def kernel(a: Array, b: Array, out: Array) -> None:
        refuse_capture("allocate a working copy", f"Pass GPU arrays of dtype {dtype}, and see what explain says")
        target = allocate()[0] if allocate else out
        multiply(copy_a(a) if copy_a else a, copy_b(b) if copy_b else b, target)
        if copy_out:
            copy_out(target, target, out)

    return kernel


def _copier(source: Spec, copy: Spec, summed: Axes, conjugated: bool) -> Callable[[Array], Array]:
    if source.device == "cpu":  # a scalar
        return lambda scalar: cupy.asarray(scalar.astype(copy.dtype))
    allocate, transfer = allocator([copy]), _transfer(device_index(copy.device), source, copy, summed, conjugated)

    def copied(operand: Array) -> Array:
        (working,) = allocate()
        transfer(operand, operand, working)
        return working

    return copied


def _transfer(device: int, source: Spec, target: Spec, summed: Axes = (), conjugated: bool = False) -> Runner:
    elements = [Mode(size, source.strides[axis], 0, target.strides[axis]) for axis, size in enumerate(target.shape)]
    terms = [Mode(source.shape[axis], source.strides[axis], 0, 0) for axis in summed]
    return _sums(device, source.dtype, target.dtype, elements, terms, [conjugated])


def _in_bytes(axes: list[Mode], itemsize: int) -> list[Mode]:
    return [Mode(axis.size, *(step * itemsize for step in axis[1:])) for axis in axes]


def _unsigned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Signed integers wrap to the same bits."""
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def _in_tiles(program: Program, device: int, conjugated: list[bool]) -> Runner:
    product, batch = (_in_bytes(modes, program.dtype.itemsize) for modes in (program.product, program.batch))
    order = -1 if program.swapped else 1
    launch = gpu_tiles.build(device, _unsigned(program.dtype), product, merged(batch), conjugated[::order])
    return (lambda a, b, out: launch(b, a, out)) if program.swapped else launch


def _sums(
    device: int,
    source: np.dtype[Any],
    target: np.dtype[Any],
    elements: list[Mode],
    terms: list[Mode],
    conjugated: list[bool],
) -> Runner:
    """The plain kernel. The axes are in bytes, `left` and `right` are a and b, and there is a flag for each operand."""
    source, target = (_unsigned(dtype) if dtype == target else dtype for dtype in (source, target))
    elements = sorted(elements, key=lambda axis: -abs(axis.out))
    elements, terms = (list(map(Mode._make, merged(modes))) or [UNIT] for modes in (elements, terms))
    count = math.prod(axis.size for axis in elements)
    lanes, parts = _divide_sums(elements, terms)
    totals = Spec((parts, *(axis.size for axis in elements)), target, f"cuda:{device}")
    steps = totals.strides[1:] if parts > 1 else [axis.out for axis in elements]
    loops = (
        [(axis.size, (axis.left, axis.right, step)) for axis, step in zip(elements, steps, strict=True)],
        [(axis.size, (axis.left, axis.right)) for axis in terms],
    )
    room = capacity(*loops)
    sums = record(
        elements=loop(loops[0], room),
        terms=loop(loops[1], room),
        lanes=lanes,
        part_stride=totals.strides[0],
        conjugated=(*conjugated, False)[:2],
    )
    kernel = load(device, "products/contract.cu", instance("contract", source, target, len(conjugated) == 2, room))
    grid = (ceil_div(count * lanes, _THREADS), parts)

    def launch(a: Array, b: Array, out: Array) -> None:
        kernel(grid, (_THREADS,), (sums, a, b, out))

    if parts == 1:
        return launch
    allocate = allocator([totals])
    gathered = [axis._replace(left=step, right=0) for axis, step in zip(elements, steps, strict=True)]
    add_parts = _sums(device, target, target, gathered, [Mode(parts, totals.strides[0], 0, 0)], [False])

    def in_parts(a: Array, b: Array, out: Array) -> None:
        refuse_capture("allocate partial sums", "Run it outside the graph")
        (partial,) = allocate()
        launch(a, b, partial)
        add_parts(partial, partial, out)

    return in_parts


def _divide_sums(elements: list[Mode], terms: list[Mode]) -> tuple[int, int]:
    """The threads that share an element, and the parts that its terms are divided into."""
    count, length = (math.prod(axis.size for axis in axes) for axes in (elements, terms))
    across, along = (max(abs(axes[-1].left), abs(axes[-1].right)) for axes in (elements, terms))
    # Neighbouring threads should read neighbouring addresses.
    lanes = 1 if count >= 32 and across <= along else min(_THREADS, 1 << (length // 8).bit_length())
    return lanes, max(1, min(_THREADS_TO_FILL_A_GPU // max(count * lanes, 1), length // (lanes * _TERMS_WORTH_A_PART)))


def _with_cublas(program: Program) -> Runner:
    """CuPy's own products would use TF32 under ``CUPY_TF32=1``; these wrappers never do."""
    from cupy_backends.cuda.libs import cublas

    dtype, looped = program.dtype, list(program.batch)
    gemm = getattr(cublas, f"{'sdcz'['fdFD'.index(dtype.char)]}gemmStridedBatched")
    (read_left, lda), (read_right, ldb), (_, ldc) = program.matrices
    strided = looped.pop(program.strided) if program.strided >= 0 else UNIT
    operations = (getattr(cublas, f"CUBLAS_OP_{letter}") for letter in (read_left, read_right))
    shape = (*operations, *(mode.size for mode in program.product))
    scalars = np.array([0, 1], dtype)

    def kernel(a: Array, b: Array, result: Array) -> None:
        refuse_capture("call cuBLAS", "Run it outside the graph")
        handle, zero = cupy.cuda.device.get_cublas_handle(), scalars.ctypes.data
        one = zero + dtype.itemsize
        origins = (
            (b.data.ptr, a.data.ptr, result.data.ptr) if program.swapped else (a.data.ptr, b.data.ptr, result.data.ptr)
        )
        for member in _addresses(origins, looped, dtype.itemsize):
            for term, (x, y, z) in enumerate(_addresses(member, program.sums, dtype.itemsize)):
                gemm(
                    *(handle, *shape, one),
                    *(x, lda, strided.left),
                    *(y, ldb, strided.right),
                    *(one if term else zero, z, ldc, strided.out, strided.size),
                )

    return kernel


def _addresses(origins: Sequence[int], axes: Sequence[Mode], itemsize: int) -> Iterator[Sequence[int]]:
    if not axes:
        yield origins
        return
    for index in range(axes[0].size):
        moved = [origin + index * step * itemsize for origin, step in zip(origins, axes[0][1:], strict=True)]
        yield from _addresses(moved, axes[1:], itemsize)
