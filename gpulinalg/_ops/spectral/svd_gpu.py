"""The SVD's kernels on a GPU, and their thresholds."""

from functools import partial

from gpulinalg._core.devices import backend, load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, power_of_two
from gpulinalg._ops.qr.grids import HELD_BYTES, Grid, holding_grid, warps_holding
from gpulinalg._ops.spectral.svd_shapes import tall

FILE = "spectral/svd.cu"
SCRATCH_REALS = 6  # for each singular value, as in ``SvdScratch``
_WARP_BYTES = 14 << 10  # of shared memory, so that 16 warps fit a multiprocessor
_MOST_WARP_BYTES = 2 * _WARP_BYTES  # a larger member gets a block
_BATCHED_SIZE = 32


def _room_elements(task: Task) -> int:
    rows, cols, vectors = tall(task)
    return rows * max(cols, vectors) + cols * (cols * bool(vectors) + SCRATCH_REALS)


def _grid(task: Task) -> Grid:
    """For a matrix that stays in shared memory. Small calls share four kernels.

    One lane takes the sweeps while the others wait, so teams are as small as the memory allows.
    """
    (rows, cols, _), size = tall(task), _room_elements(task) * task.dtype.itemsize
    if not records.is_large(task):
        if size > _MOST_WARP_BYTES:
            return Grid(4 * WARP, 4)
        return Grid(4, 1) if rows <= 8 else Grid(WARP, 8 if rows >= 8 * cols else 2)
    lanes = min(power_of_two(ceil_div(size * WARP, _WARP_BYTES)), MAX_THREADS)
    return Grid(lanes, min(max(lanes // power_of_two(cols), 1), WARP))


def _body(task: Task) -> Resident:
    (rows, cols, vectors), size = tall(task), task.dtype.itemsize

    def rotated(lanes: int) -> int:
        return (ceil_div(rows, lanes) + ceil_div(cols, lanes)) * cols * bool(vectors)

    room = _room_elements(task)
    holding = room * size <= _MOST_WARP_BYTES and holding_grid(task, rows, max(cols, vectors), room, rotated)
    grid = holding or _grid(task)
    ld, w_ld = (rows, cols) if grid.lanes == 1 else (rows | 1, cols | 1) if holding else map(grid.leading, (rows, cols))
    w_at = SCRATCH_REALS * cols // (2 if task.dtype.kind == "c" else 1)
    a_at = w_at + w_ld * cols * bool(vectors)
    elements, options = max(a_at + ld * max(cols, vectors), 1), (vectors, ld, w_ld, w_at * size, a_at * size)
    body = Resident(FILE, ("Svd", grid.down), grid.lanes, grid.room(elements) * size, options)
    if not holding:
        return body
    warps = warps_holding(task, grid.held(rows, max(cols, vectors)))
    with_both = warps_holding(task, rotated(grid.lanes))
    # U and W stay in registers for the sweeps, unless a warp is the team and others would have to make way.
    holds_both = 0 < rotated(grid.lanes) * size <= HELD_BYTES and (grid.lanes < WARP or with_both >= warps)
    return body._replace(
        template=(*body.template, rows, cols, vectors, holds_both),
        room_bytes=(elements | 1) * size,  # for the sweeps, which have a lane in each room
        pools=grid.lanes > 1,
        warps=min(warps, with_both) if holds_both else warps,
    )


def _batched_limit(task: Task) -> str | None:
    if max(task.m, task.n) <= _BATCHED_SIZE:
        return None
    return f"serves on a GPU at most {_BATCHED_SIZE} rows and columns, as gesvdjBatched does; got {task.m} x {task.n}"


def _by_library(batched: bool, task: Task) -> Runner:
    launcher = load("gpulinalg._ops.spectral.svd_cusolver").launcher
    return backend(task.device, "runner").build(task, partial(launcher, batched=batched))


_REASON = "the matrices do not fit shared memory"
_RECORDS = [
    records.resident(_body),
    Kernel("looped", "looped", "cuSOLVER gesvd", _REASON, no_limit, lambda _: 2, partial(_by_library, False)),
    Kernel(
        "batched", "batched", "cuSOLVER gesvdjBatched", _REASON, _batched_limit, lambda _: 3, partial(_by_library, True)
    ),
]
KERNELS = dict.fromkeys(["gesvd", "gesvd_values"], _RECORDS)
