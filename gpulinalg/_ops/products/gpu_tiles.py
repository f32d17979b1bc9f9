"""Shapes cuda/products/tiles.cu for a batch of products, and launches it."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.operation import Array, Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import capacity, loop, record

_THREADS, _WARP, _BANK_BYTES = 128, 32, 128
_BLOCK_BYTES = 16 << 10  # of shared memory: several blocks fit a processor, and some load while others multiply
_CHUNK_BYTES = 24 << 10  # for one member's operands
_EXACT_DEPTH = 32  # longer sums share kernels
_TILE_BYTES = 200  # of registers

Modes = Sequence[Sequence[int]]  # each has a size, and then a stride in bytes for left, right and out


class Tiling(NamedTuple):
    """The last template arguments of the kernel."""

    threads: int
    members: int
    height: int
    width: int
    split: int


class Stage(NamedTuple):
    """The template arguments of its namesake."""

    height: int
    width: int
    by_columns: bool
    line: int
    pitch: int
    walk: str
    conjugated: bool


def build(device: int, dtype: np.dtype[Any], product: Modes, batch: Modes, conjugated: Sequence[bool]) -> Runner:
    """`product` has the rows, the columns and the depth. The runner takes left, right and out."""
    (m, left_row, _, out_row), (n, _, right_row, out_col), (k, left_col, right_col, _) = product
    steps = [(left_row, left_col), (right_row, right_col), (out_row, out_col)]
    members = [(size, strides) for size, *strides in batch]
    chunks = ceil_div(k, max(8, _CHUNK_BYTES // ((m + n) * dtype.itemsize) // 8 * 8))
    chunked = chunks > 1 or k > _EXACT_DEPTH
    depth = 8 * ceil_div(k, 8 * chunks) if chunked else k
    stages = []
    for array, shape in enumerate([(m, depth), (n, depth), (m, n)]):
        between = [strides[array] for _, strides in members]
        stage = _stage(shape, steps[array], between, dtype.itemsize, whole=array == 2 or not chunked)
        stages.append(stage._replace(conjugated=array < 2 and conjugated[array]))
    tiling, padded = _shape_kernel(dtype, *stages)
    room = 1 if len(members) == 1 else capacity(members)
    products = record(members=loop(members, room), depth=k, steps=itertools.chain(*steps))
    kernel = load(device, "products/tiles.cu", instance("multiply", dtype, *padded, *tiling, chunked, room))
    grid = (ceil_div(math.prod(size for size, _ in members), tiling.members),)

    def launch(left: Array, right: Array, out: Array) -> None:
        kernel(grid, (tiling.threads,), (products, left, right, out))

    return launch


@functools.cache
def _shape_kernel(dtype: np.dtype[Any], left: Stage, right: Stage, out: Stage) -> tuple[Tiling, list[str]]:
    """The search takes milliseconds, which a new batch size should not pay."""
    m, n = out.height, out.width
    tiling = _tiling(m, n, left.width, max(left.pitch + right.pitch, out.pitch), dtype)
    # The first access of each thread in a warp, as the kernel numbers them.
    tile, member, part = np.unravel_index(range(_WARP), (_WARP, tiling.members, tiling.split))
    row, column = np.divmod(tile % (ceil_div(m, tiling.height) * ceil_div(n, tiling.width)), ceil_div(n, tiling.width))
    accesses = [(left, row, part), (right, column, part), (out, row, column)]
    padded = (_padded(stage, (member, i, j), dtype.itemsize) for stage, i, j in accesses)
    return tiling, [instance("Stage", *stage) for stage in padded]


def _tiling(m: int, n: int, depth: int, staged: int, dtype: np.dtype[Any]) -> Tiling:
    """Each member has `staged` elements in shared memory."""
    threads = _THREADS if staged * dtype.itemsize <= _BLOCK_BYTES else 2 * _THREADS
    fitting = _BLOCK_BYTES // (staged * dtype.itemsize)
    if dtype.itemsize == 4 and fitting >= 8:  # its threads have twice as many elements to copy; gains 5 to 25%
        fitting //= 2
    members = min(threads, 1 << max(0, fitting.bit_length() - 1))

    def workers(tiling: Tiling) -> int:
        return tiling.members * ceil_div(m, tiling.height) * ceil_div(n, tiling.width) * tiling.split

    def cost(tiling: Tiling) -> float:
        """Mostly the work of all warps, and partly the time that one takes."""
        sums, loads = tiling.height * tiling.width, tiling.height + tiling.width
        terms = ceil_div(depth, tiling.split) * (loads + sums / (2 if dtype.kind == "c" else 4))
        return (terms + sums * (2 * tiling.split.bit_length() - 1)) * (ceil_div(workers(tiling), _WARP) + 2)

    tiles = itertools.product(range(1, min(m, 8) + 1), range(1, min(n, 8) + 1), (1, 2, 4, 8, 16, 32))
    tilings = [Tiling(threads, members, *tile) for tile in tiles if tile[0] * tile[1] * dtype.itemsize <= _TILE_BYTES]
    while min(map(workers, tilings)) > threads:
        tilings = [tiling._replace(members=tiling.members // 2) for tiling in tilings]
    return min((tiling for tiling in tilings if workers(tiling) <= threads), key=cost)


def _stage(shape: tuple[int, int], steps: tuple[int, int], between: list[int], itemsize: int, whole: bool) -> Stage:
    """Without padding. `between` are the strides of the batch."""
    reach = [abs(step) if size > 1 and step else math.inf for size, step in zip(shape, steps, strict=True)]
    by_columns = reach[0] < reach[1]
    (lines, length), (across, along) = (pair[:: -1 if by_columns else 1] for pair in (shape, steps))
    is_dense = (length == 1 or along == itemsize) and (lines == 1 or across == length * itemsize)
    if not any(between):
        return Stage(*shape, by_columns, length, 0, "SHARED", False)
    if whole and is_dense and between == [lines * length * itemsize]:
        walk = "DENSE"
    else:
        walk = "ACROSS_MEMBERS" if 0 < abs(between[-1]) < min(reach) else "WITHIN_MEMBERS"
    return Stage(*shape, by_columns, length, lines * length, walk, False)


def _padded(stage: Stage, access: tuple[np.ndarray, ...], itemsize: int) -> Stage:
    """With the least padding that spares a warp's access the most bank conflicts."""
    banks, lines = _BANK_BYTES // itemsize, stage.height * stage.width // stage.line
    member, across, along = (access[0], access[2], access[1]) if stage.by_columns else access

    def conflicts(steps: tuple[int, int]) -> int:
        places = (across * steps[0] + member * steps[1] + along).reshape(-1, banks).tolist()
        return sum(np.bincount([place % banks for place in set(phase)]).max() for phase in places)

    choices = [
        (line, lines * line + spare if stage.pitch else 0)
        for line in range(stage.line, stage.line + 1 + min(4, stage.line // 8))
        for spare in range(min(banks, 2 + stage.pitch // 8))
    ]
    line, pitch = min(choices, key=conflicts)
    return stage._replace(line=line, pitch=pitch)
