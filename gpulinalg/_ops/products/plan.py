"""Chooses how a contraction runs: what is copied, which axes form the matrix product, and whose code multiplies.

Each candidate gets a rough time in nanoseconds. Only the order of these matters.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from gpulinalg._core.devices import family_backend
from gpulinalg._core.operation import Dispatch, Explanation, Runner
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import threads
from gpulinalg._cpu.blas_threads import MAX_CALLS
from gpulinalg._ops.products.nest import UNIT, Axis, Layout, Nest, Reduction
from gpulinalg._ops.products.rules import Contraction

_CACHE_LINE = 64
_CPU_COPY, _CPU_COPY_PER_BYTE, _CPU_READ_PER_BYTE = 1500, 0.09, 0.03
_BLAS_CALL, _BLAS_PER_BYTE_PRODUCT = 60, 0.004
_OWN_CALL, _OWN_VECTOR_PRODUCT, _OWN_SCALAR_PRODUCT = 10, 0.15, 1.2
_WORTH_A_THREAD, _LONGEST_TILE = 7_000, 20_000_000  # Ctrl-C is answered between tiles
# The most real and complex products that OpenBLAS 0.3.30 was seen to keep on one thread, in dot, gemv and gemm.
_SERIAL_BLAS = (10_000, 10_000), (448_900, 3969), (262_144, 32_768)
_DOT_WORTH_THREADS = 100_000
_LONGEST_FOR_BLAS = 1 << 30  # it counts in 32 bits, so longer axes go in pieces
_NARROW = 32
_SHORT_SUM = 16  # terms that lose little when they are added one after another

# From an H100's data sheet, not from timings.
_GPU_LAUNCH, _GPU_PER_BYTE = 6000, 1 / 2500
_CUBLAS_TILE, _CUBLAS_PER_BYTE_PRODUCT, _GPU_OWN_PRODUCT = 32, 5e-6, 2e-3
_THREADS_TO_FILL_A_GPU, _TERMS_WORTH_A_PART = 1 << 18, 64


class Program(NamedTuple):
    layout: Layout
    nest: Nest
    library: bool  # whether BLAS or cuBLAS multiplies, or our own kernel


class Schedule(NamedTuple):
    """How the CPU divides a program."""

    rows: int  # of one tile
    columns: int
    depth: int  # of one call of BLAS
    tiles_per_item: int  # that a thread takes at a time
    threads: int
    blas_threads: int  # 0 where OpenBLAS keeps to one by itself
    by_columns: bool  # our own kernel adds up whole columns, instead of one element at a time


def plan(paired: Contraction, arrays: Sequence[Spec]) -> Dispatch:
    device = arrays[-1].device
    if not arrays[-1].size:
        return Dispatch(Explanation(device, "fused", "none", "the result is empty"), lambda: lambda a, b, out: None)
    reduction = Reduction(paired, arrays)
    program = _fastest(reduction, reduction.must_copy, device)
    return Dispatch(_explain(program, device), partial(_build, reduction, program, arrays))


def _build(reduction: Reduction, program: Program, arrays: Sequence[Spec]) -> Runner:
    device = arrays[-1].device
    module = family_backend("products", device)
    if device != "cpu":
        return module.build(program, arrays)

    @cache
    def copying_all() -> Runner:
        copying = _fastest(reduction, (True, True, True), device)
        return module.build(copying, _schedule(copying), None)

    # The plan's key has no addresses, so only the kernel can tell that an array is not aligned.
    return module.build(program, _schedule(program), lambda *unaligned: copying_all()(*unaligned))


def _fastest(reduction: Reduction, must_copy: Sequence[bool], device: str) -> Program:
    on_cpu = device == "cpu"
    per_copy, per_byte = (_CPU_COPY, _CPU_COPY_PER_BYTE) if on_cpu else (_GPU_LAUNCH, 2 * _GPU_PER_BYTE)
    least = math.inf
    for copied in sorted(itertools.product(*([True] if must else [False, True] for must in must_copy)), key=sum):
        if per_copy * sum(copied) >= least:
            break
        layout = reduction.layout(copied)
        copying = sum(per_copy + per_byte * spec.nbytes for spec in layout.copies if spec)
        for program in _programs(layout, on_cpu) if copying < least else ():
            if program.library and program.nest.products == 1 and copied == tuple(must_copy):
                return program  # one call with the fewest copies, which nothing beats by much
            time = copying + (_cpu_time(program) / _workers(program) if on_cpu else _gpu_time(program))
            if time < least:
                least, best = time, program
    return best


def _programs(layout: Layout, on_cpu: bool) -> Iterator[Program]:
    for nest in layout.nests():
        # BLAS would lose the sign of a zero in a plain product, by adding it to +0.
        if layout.dtype.kind in "fc" and layout.paired and nest.matrices() and (on_cpu or nest.fits_an_int):
            yield Program(layout, nest, library=True)
        yield Program(layout, nest, library=False)


def _cpu_time(program: Program) -> float:
    nest, itemsize = program.nest, program.layout.dtype.itemsize
    if program.library:
        call, product = _BLAS_CALL, _BLAS_PER_BYTE_PRODUCT * itemsize
    else:
        in_step = program.layout.dtype.kind not in "fc" and nest.depth.left == nest.depth.right == 1
        call, product = _OWN_CALL, _OWN_VECTOR_PRODUCT if in_step or _by_columns(program) else _OWN_SCALAR_PRODUCT
    # A long sum that is left to the outer loops is both slow and less accurate.
    penalty = 4 if nest.depth is UNIT and nest.sums else 1
    return penalty * nest.products * (call + product * _products(nest) + _CPU_READ_PER_BYTE * _traffic(nest, itemsize))


def _by_columns(program: Program) -> bool:
    rows, depth = program.nest.rows, program.nest.depth
    exact = program.layout.dtype.kind in "biu"
    return rows.left == rows.out == 1 and depth.size > 0 and (exact or depth.size <= _SHORT_SUM)


def _gpu_time(program: Program) -> float:
    nest, itemsize = program.nest, program.layout.dtype.itemsize
    if not program.library:
        # Of two single launches cuBLAS wins, being tuned for each card.
        return 1.5 * _GPU_LAUNCH + nest.products * _products(nest) * _GPU_OWN_PRODUCT
    rows, columns = (max(axis.size, _CUBLAS_TILE) if axis.size > 1 else 1 for axis in (nest.rows, nest.columns))
    work = rows * columns * nest.depth.size * _CUBLAS_PER_BYTE_PRODUCT * itemsize
    calls = nest.products // nest.split_batch()[0].size
    return calls * _GPU_LAUNCH + nest.products * (work + _GPU_PER_BYTE * _traffic(nest, itemsize))


def _products(nest: Nest) -> int:
    return nest.rows.size * nest.columns.size * max(nest.depth.size, 1)


def _traffic(nest: Nest, itemsize: int) -> int:
    """The bytes that one matrix product touches, counting what else its cache lines hold."""

    def touched(array: str, *axes: Axis) -> int:
        step = min((abs(getattr(axis, array)) for axis in axes if axis.size > 1), default=1)
        return axes[0].size * axes[1].size * min(max(step, 1) * itemsize, _CACHE_LINE)

    rows, columns, depth = nest.rows, nest.columns, nest.depth
    return touched("left", rows, depth) + touched("right", depth, columns) + touched("out", rows, columns)


def _workers(program: Program) -> int:
    workers = max(1, min(threads.limit(), int(_cpu_time(program) // _WORTH_A_THREAD)))
    return min(workers, MAX_CALLS) if program.library else workers


def _schedule(program: Program) -> Schedule:
    nest, time = program.nest, _cpu_time(program)
    rows, columns, depth = (min(axis.size, _LONGEST_FOR_BLAS) for axis in (nest.rows, nest.columns, nest.depth))
    alone = nest.products == 1
    if rows == columns == 1 and not (alone and depth >= _DOT_WORTH_THREADS):
        depth = min(depth, _SERIAL_BLAS[0][0])  # in pieces, which spares setting the number of BLAS's threads
    threaded = rows * columns * depth > _SERIAL_BLAS[(rows > 1) + (columns > 1)][program.layout.dtype.kind == "c"]
    # BLAS's own threads share what they pack, which ours could not. A narrow product has little to share.
    narrow = min(rows, columns) <= _NARROW and max(rows, columns) >= 4 * _NARROW
    if program.library and alone and not narrow:
        return Schedule(rows, columns, depth, 1, 1, threads.limit() if threaded else 0, by_columns=False)

    workers = _workers(program)
    tiles = math.prod(axis.size for axis in nest.batch)
    while max(rows, columns) >= 32 and (time / tiles > _LONGEST_TILE or (tiles % workers and tiles < 4 * workers)):
        # Our own kernel streams along columns, which should stay long.
        if rows >= 32 and (rows > columns if program.library else rows > 8 * columns or columns < 32):
            rows = -(-rows // 16) * 8
        else:
            columns = -(-columns // 16) * 8
        tiles *= 2
    turn = min(max(time / (16 * workers), _WORTH_A_THREAD), _LONGEST_TILE)
    blas_threads = 1 if program.library and threaded else 0
    return Schedule(rows, columns, depth, math.ceil(tiles * turn / time), workers, blas_threads, _by_columns(program))


def divide_sums(elements: list[Axis], terms: list[Axis], block: int) -> tuple[int, int]:
    """For our GPU kernel: the threads that share an element, and the parts that its terms are divided into."""
    count, length = (math.prod(axis.size for axis in axes) for axes in (elements, terms))
    across, along = (max(abs(axes[-1].left), abs(axes[-1].right)) for axes in (elements, terms))
    # Neighbouring threads should read neighbouring addresses.
    lanes = 1 if count >= 32 and across <= along else min(block, 1 << (length // 8).bit_length())
    return lanes, max(1, min(_THREADS_TO_FILL_A_GPU // max(count * lanes, 1), length // (lanes * _TERMS_WORTH_A_PART)))


def _access(layout: Layout) -> str:
    copied = [name for name, copy in zip(("a", "b", "the result"), layout.copies, strict=True) if copy]
    return f"a working copy of {' and of '.join(copied)}" if copied else "every array in place"


def _explain(program: Program, device: str) -> Explanation:
    layout, nest, access = program.layout, program.nest, _access(program.layout)
    if not program.library:
        why = "it should beat BLAS on these layouts" if layout.dtype.kind in "fc" else f"BLAS has no {layout.dtype}"
        return Explanation(device, "fused", "strided sums of products", f"{why}; it uses {access}")
    sizes = f"{nest.rows.size} x {nest.depth.size} by {nest.depth.size} x {nest.columns.size}"
    count = "one product" if nest.products == 1 else f"{nest.products} products"
    kernel = "BLAS" if device == "cpu" else "cuBLAS"
    return Explanation(
        device, "batched" if nest.batch else "looped", kernel, f"it is {count} of {sizes}, using {access}"
    )
