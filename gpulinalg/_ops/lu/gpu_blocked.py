"""LU of matrices beyond shared memory: own panels, row swaps and substitution, between cuBLAS's products."""

from typing import TYPE_CHECKING

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.tiling import VECTOR_BYTES, WARP, round_up
from gpulinalg._gpu.views import View
from gpulinalg._ops.lu.gpu_body import INT_BYTES, is_factored
from gpulinalg._ops.triangular import gpu_blocked as triangular

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

# On an H100, 256 is as fast within 4%, and 64 up to 19% slower.
_BLOCK_COLUMNS = 128
_MAX_ROWS = 4096  # a panel of complex128 is then two columns wide
_MIN_THREADS, _MAX_THREADS = 64, 512  # the second is as in panel.cu
_THREAD_BYTES = 256  # of a panel, in registers
_STATIC_BYTES = 2048  # of shared memory, at most


def limit(task: Task) -> str | None:
    """A panel that is one vector wide must fit a block."""
    if is_factored(task):
        return None
    size, room = task.dtype.itemsize, probe.card(task.device).shared_bytes - _STATIC_BYTES
    most = min(_MAX_ROWS, room // _shared_bytes(1, VECTOR_BYTES // size, size))
    return None if task.m <= most else f"factors at most {most} rows on {task.device}; got a {task.m} x {task.n} matrix"


def factor(staging: "Staging", a: View) -> None:
    """Crout's order within each block of columns, and then one product for all that lies beyond the block."""
    m, n = a.rows, a.cols

    def update(rows: tuple[int, int], cols: tuple[int, int], by: tuple[int, int]) -> None:
        triangular.subtract_product(staging, a.part(*rows, *cols), a.part(*rows, *by), a.part(*by, *cols))

    for start in range(0, min(m, n), _BLOCK_COLUMNS):
        stop, (width, each) = min(start + _BLOCK_COLUMNS, m, n), _panel_shape(staging, m - start)
        for first in range(start, stop, width):
            right, below = min(first + width, n), min(first + width, m)
            update((first, m), (first, right), (start, first))
            _factor_panel(staging, a, first, width, each)
            if right < n:
                update((first, below), (right, n), (start, first))
                corner, beside = a.part(first, below, first, below), a.part(first, below, right, n)
                triangular.solve(staging, corner, beside, upper=False, unit=True)
        update((stop, m), (stop, n), (start, stop))


def _panel_shape(staging: "Staging", rows: int) -> tuple[int, int]:
    """The widest panel of so many rows that fits a block, and the rows for each thread."""
    size = staging.task.dtype.itemsize
    each = max(1 << ((rows - 1) // _MAX_THREADS).bit_length(), _THREAD_BYTES // (WARP * size))
    width = _THREAD_BYTES // (each * size)
    while _shared_bytes(rows, width, size) > staging.card.shared_bytes - _STATIC_BYTES:
        width //= 2
    return width, each


def _shared_bytes(rows: int, width: int, size: int) -> int:
    return rows * ((width + 1) * size + INT_BYTES)


def _factor_panel(staging: "Staging", a: View, first: int, width: int, each: int) -> None:
    task, card, rows = staging.task, staging.card, a.rows - first
    room = card.shared_bytes - _STATIC_BYTES
    kernel = staging.kernel("lu/panel.cu", "factor_panel", task.dtype, width, each, shared_bytes=room)
    # A block with a multiprocessor to itself takes all the threads that it can, to swap the rows.
    least = _MAX_THREADS if staging.count <= card.processors else _MIN_THREADS
    staging.launch(
        kernel,
        staging.count,
        (max(round_up(rows, each * WARP) // each, least),),
        [a.buffer, staging.iwork],
        _shared_bytes(rows, width, task.dtype.itemsize),
        strides=(staging.spacing(a), a.row),
        sizes=(first, a.rows, a.cols),
        pivot=task.flags.pivot,
    )
