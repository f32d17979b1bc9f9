"""The shape of a launch, and how the thread driver lays a task out in shared memory. It needs no CuPy."""

from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task, count
from gpulinalg._gpu.body import ABSENT, Body, operand_count, rhs_places

WARP = 32
MAX_THREADS = 256  # of a block
VECTOR_BYTES = 16
# From this many elements a kernel is compiled for the very call. Below, the launch takes longer than the work.
SPECIALISED_ELEMENTS = 2**19
_SMALL_BLOCK_BYTES = 24 << 10  # blocks of independent warps stay small, so that they fill a multiprocessor closely
# A thread stages all of its right-hand sides at once. More than this would leave too few warps resident.
_THREAD_RHS_BYTES = 512


class Shape(NamedTuple):
    """Of a launch."""

    blocks: int
    threads: int
    shared_bytes: int

    @property
    def warps(self) -> int:
        return self.threads // WARP


class Stage(NamedTuple):
    """One array in the shared memory of a warp whose threads each take a member. See per_thread.cuh."""

    at: int
    rows: int
    cols: int
    row_step: int
    col_step: int
    pitch: int
    padding: int
    dense: bool
    integers: bool


def is_large(task: Task, nrhs: int = 0) -> bool:
    """Whether a kernel is compiled for its very sizes. A body may solve for more columns than the task has."""
    return task.batch * task.m * (task.n + max(task.nrhs, nrhs)) >= SPECIALISED_ELEMENTS


def fits_a_thread(task: Task) -> bool:
    """As far as the driver is concerned. Registers are the body's affair."""
    return (
        0 < task.m == task.n
        and len(task.columns) == 1
        and count(task.repeats) <= max(task.nrhs, 1)
        and (not task.is_given_rhs or task.n * task.nrhs * task.dtype.itemsize <= _THREAD_RHS_BYTES)
    )


def least_threads(task: Task) -> int:
    """For which a multiprocessor must have registers. Twelve warps get 168 each, and more columns would then spill."""
    return 12 * WARP if is_large(task) and task.dtype.kind == "f" and task.nrhs <= 1 else MAX_THREADS


def thread_tiling(task: Task, body: Body) -> tuple[Shape, int, list[Stage]]:
    """The launch, where a warp's scratch lies, and each array's stage.

    X overwrites B column by column if they lie alike. Any other first result takes the matrix's place.
    """
    stages = [_stage(task, array) for array in range(len(task.roles))]
    sizes = [WARP * role.dtype.itemsize * stage.pitch for role, stage in zip(task.roles, stages, strict=True)]
    (b, x), first = rhs_places(task), operand_count(task)
    over = b if x == first and b != ABSENT and stages[b] == stages[x]._replace(dense=stages[b].dense) else 0
    sizes[over], sizes[first] = max(sizes[over], sizes[first]), 0
    stages = [stage._replace(at=sum(sizes[: over if array == first else array])) for array, stage in enumerate(stages)]
    warp_bytes = round_up(sum(sizes) + task.m * body.row_bytes, VECTOR_BYTES)
    return independent_warps(task.batch, warp_bytes), sum(sizes), stages


def _stage(task: Task, array: int) -> Stage:
    role = task.roles[array]
    rows, cols = task.n, task.nrhs if role.has_rhs else (0, 1, task.n)[role.rank]
    row_stride, col_stride, size, itemsize = task.rows[array], task.cols[array], rows * cols, role.dtype.itemsize
    row_step, col_step = (1, rows) if cols == 1 or abs(row_stride) < abs(col_stride) else (cols, 1)
    dense = not size or (
        (rows == 1 or row_stride == row_step * itemsize)
        and (cols == 1 or col_stride == col_step * itemsize)
        and all(
            axis.extent == 1 or axis.strides[array] == count(task.members[index + 1 :]) * size * itemsize
            for index, axis in enumerate(task.members)
        )
    )
    padding = 2**32 // size + 1 if size and size % 2 == 0 else 0
    return Stage(0, rows, cols, row_step, col_step, size and size | 1, padding, dense, role.dtype.kind == "i")


def independent_warps(threads: int, warp_bytes: int, most: int = MAX_THREADS) -> Shape:
    warps = max(1, min(_SMALL_BLOCK_BYTES // warp_bytes, most // WARP, ceil_div(threads, WARP)))
    warps = 1 << (warps.bit_length() - 1)
    return Shape(ceil_div(threads, warps * WARP), warps * WARP, warps * warp_bytes)


def round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
