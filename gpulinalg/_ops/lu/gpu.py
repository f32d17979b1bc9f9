"""The GPU's strategy table. No threshold here has been measured on a card: each says what it rests on."""

import math

from gpulinalg._core.devices import backend
from gpulinalg._core.errors import StrategyError
from gpulinalg._problem import Product, Source
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, Card, solved_columns, team_tiling
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task, count

PER_THREAD = Method("fused", "a matrix per thread")
PER_LANES = Method("fused", "a row per thread")
PER_BLOCK = Method("fused", "a matrix per block")
LOOPED = Method("looped", "cuSOLVER getrf and getrs, cuBLAS trsm")
BATCHED = Method("batched", "cuBLAS getrfBatched, getrsBatched and trsmBatched")
BATCHED_TRSM = Method("batched", "cuBLAS getrfBatched, own row swaps and trsmBatched")

# "auto" takes "fused" up to here. A matrix per block waits for a measurement against cuBLAS.
_AUTO_FUSED_SIZE = 32
# The largest n that ptxas keeps in registers without a spill, by the bytes of an element.
REGISTER_SIZES = {4: 8, 8: 8, 16: 6}
# A thread stages all of its right-hand sides at once. More than this would leave too few warps resident.
_THREAD_SIDES_BYTES = 512
# From this many elements a kernel is compiled for the very call. Below, the launch takes longer than the work.
_SPECIALISED_ELEMENTS = 2**19


def fastest(task: Task) -> tuple[Method, str]:
    size = max(task.m, task.n)
    if size <= _AUTO_FUSED_SIZE and (methods := _fused(task)):
        return methods[0], f"one launch does all the work up to {_AUTO_FUSED_SIZE} rows and columns"
    if not _has_batched(task):
        if task.batch > 1 and _fused(task):
            return PER_BLOCK, "cuBLAS factors batches of square matrices only"
        return LOOPED, "cuBLAS factors square matrices only"
    if _loop_wins(task):
        return LOOPED, f"{task.batch} of size {size} are too few to fill the GPU side by side"
    return _batched(task)[0], f"{task.batch} of size {size} are enough to fill the GPU side by side"


def named(task: Task, strategy: str) -> Method:
    if strategy == "looped":
        return LOOPED
    if strategy == "batched":
        return _batched(task)[0]  # the rules have refused what is not square
    if methods := _fused(task):
        return methods[0]
    raise StrategyError(
        f'on a GPU, "fused" serves at most {MAX_THREADS} rows and columns that fit in a block\'s shared memory, '
        f"{card_of(task).shared_bytes} bytes on {task.device}; "
        f'got a {task.m} x {task.n} matrix of {task.dtype}. Use "auto".'
    )


def candidates(task: Task) -> list[Method]:
    return [*_fused(task), *(_batched(task) if _has_batched(task) else []), LOOPED]


def pays_to_specialise(task: Task) -> bool:
    return task.batch * task.m * (task.n + solved_columns(task)) >= _SPECIALISED_ELEMENTS


def card_of(task: Task) -> Card:
    return backend(task.device, "probe").card(task.device)


def _fused(task: Task) -> list[Method]:
    """Those that serve the task, the fastest first."""
    size = max(task.m, task.n)
    if size <= WARP:
        return [PER_THREAD, PER_LANES] if _fits_a_thread(task) else [PER_LANES]
    if size > MAX_THREADS:
        return []
    card = card_of(task)
    return [PER_BLOCK] if team_tiling(task, MAX_THREADS, card)[0].shared_bytes <= card.shared_bytes else []


def _fits_a_thread(task: Task) -> bool:
    return (
        0 < task.m == task.n <= REGISTER_SIZES[task.dtype.itemsize]
        and task.product not in (Product.RCOND, Product.UNPACKED)
        and len(task.columns) == 1
        and count(task.repeats) <= max(task.nrhs, 1)
        and (task.product is not Product.SOLUTION or task.n * task.nrhs * task.dtype.itemsize <= _THREAD_SIDES_BYTES)
    )


def _has_batched(task: Task) -> bool:
    return task.m == task.n or task.source is not Source.MATRIX


# The crossovers below are those that PyTorch fitted on H100, A100, L40 and RTX 5090 cards.


def _batched(task: Task) -> list[Method]:
    """Those that serve the task, the fastest first. They differ in how they solve with LU factors."""
    n, columns = task.n, solved_columns(task)
    if task.source is Source.TRIANGLE or not columns:
        return [BATCHED]
    few = n <= 16 if columns == n else n <= 8 or (n <= 64 and columns <= 8) or (n <= 128 and columns <= 2)
    return [BATCHED, BATCHED_TRSM] if few else [BATCHED_TRSM, BATCHED]


def _loop_wins(task: Task) -> bool:
    batch, n = task.batch, task.n
    if task.source is not Source.MATRIX:
        return batch <= 2 or (batch <= 8 and n >= 64)
    single = task.dtype.char in "fF"
    if batch <= 2:
        return batch == 1 or n * n > batch * (8400 if single else 2200)
    return n * n > batch * (18600 if single else math.isqrt(batch) * (16600 if task.dtype.char == "d" else 5200))
