"""The banded solves' kernels on a GPU. cuBLAS and cuSOLVER have no such routine, so all are "fused"."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpulinalg._core.devices import load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._ops.banded.rules import bandwidths

WARP = 32
GRAPH_SIZE = 32  # up to here a call allocates nothing, so that it can be captured
MAILBOX_BYTES = 128  # the most static shared memory

# Of the rows that a thread holds. The widest spill up to 232 bytes, but a warp for each would leave most lanes idle.
_MOST_WINDOW_BYTES = 640
_MOST_DIAGONALS = 29  # a word has a bit for each plane of a tile
_TILE_BYTES = 28 << 10  # a tridiagonal line's run is then 128 bytes; on an H100, half that took up to 1.7 times as long
_LEAST_ROWS, _MOST_ROWS = 4, 32
_LINE_ROWS, _LINE_DIAGONALS = 128, 5  # the least and the most. In fewer rows, a lane's stretch would forget too little
_LINES_PER_PROCESSOR = 8  # two to a scheduler, so that even systems that never forget hardly wait for each other
_EVERY_CARDS_BYTES = (48 << 10) - MAILBOX_BYTES


class Tiling(NamedTuple):
    """Of cuda/banded/per_thread.cu. Bytes are for one block."""

    rows: int
    shared_bytes: int
    scratch_bytes: int


def tiling(task: Task, factored: bool) -> Tiling:
    (lower, upper), size, rows = bandwidths(task), task.dtype.itemsize, _MOST_ROWS
    width, least = lower + upper + 1, max(lower, _LEAST_ROWS)
    planes, steps, saved = (
        (width + lower + 3, task.m + lower, lower) if factored else (width + 2, task.m, lower * width)
    )
    while rows // 2 >= least and (rows * planes * WARP * size > _TILE_BYTES or rows // 2 >= max(task.m, 16)):
        rows //= 2
    tiles = ceil_div(steps, rows)
    shared = planes * (8 * WARP + min(tiles, 2) * (rows + lower) * (WARP + 1) * size)
    checkpoints = max(tiles - 1, 0) * saved * WARP * size
    return Tiling(rows, shared + checkpoints, 0) if task.m <= GRAPH_SIZE else Tiling(rows, shared, checkpoints)


def _thread_limit(factored: bool, task: Task) -> str | None:
    lower, upper = bandwidths(task)
    if (
        2 * lower + upper < _MOST_DIAGONALS
        and (lower + 1) * (lower + upper + 2) * task.dtype.itemsize <= _MOST_WINDOW_BYTES
    ):
        shared = max(tiling(task, False).shared_bytes, tiling(task, factored).shared_bytes)
        if shared <= _EVERY_CARDS_BYTES or shared <= probe.card(task.device).shared_bytes - MAILBOX_BYTES:
            return None
    return "needs a narrow band"


def _column_limit(task: Task) -> str | None:
    """A warp's threads then share their factors, whose memory is less than B's."""
    if task.nrhs >= WARP and task.m > GRAPH_SIZE and bandwidths(task)[0]:
        return _thread_limit(True, task)
    return f"needs {WARP} right-hand sides of a longer system"


def line_bytes(task: Task) -> int:
    """Of a system in cuda/banded/per_line.cu."""
    lower, upper = bandwidths(task)
    return (task.m + lower) * (lower + upper + 2) * task.dtype.itemsize


def _line_limit(task: Task) -> str | None:
    """All the systems must be on the card at once. Many right-hand sides share their factors instead."""
    lower, upper = bandwidths(task)
    if task.m >= _LINE_ROWS and lower and lower + upper < _LINE_DIAGONALS and task.nrhs < WARP:
        card = probe.card(task.device)
        together = min((card.shared_bytes - MAILBOX_BYTES) // line_bytes(task), _LINES_PER_PROCESSOR)
        if 0 < task.batch * task.nrhs <= together * card.processors:
            return None
    return "needs few, long and narrow systems"


def _record(name: str, description: str, reason: str, limit: Callable[[Task], str | None], cost: float) -> Kernel:
    def build(task: Task) -> Runner:
        launcher = getattr(load("gpulinalg._ops.banded.gpu_launch"), f"per_{name}")
        return load("gpulinalg._gpu.runner").build(task, launcher)

    return Kernel(name, "fused", description, reason, limit, lambda _: cost, build)


_RECORDS = (
    _record("line", "a stretch of rows per thread", "the systems are too few to fill the GPU", _line_limit, -1),
    _record("column", "a right-hand side per thread", "each matrix is factored once for all", _column_limit, 0),
    _record("thread", "a system per thread", "the band fits in registers", partial(_thread_limit, False), 1),
    _record("team", "a system per warp or block", "the band is too wide for one thread", no_limit, 2),
)
KERNELS = {"gtsv": _RECORDS, "gbsv": _RECORDS}
