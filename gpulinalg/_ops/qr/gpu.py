"""QR's kernels on a GPU. cuSOLVER has no batched routine."""

from collections.abc import Callable
from typing import Any

from gpulinalg._core.devices import backend, load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._ops.qr.grids import LIBRARY_GRID, Grid, grid_for, holding_grid, warps_holding
from gpulinalg._ops.qr.rules import ROUTINES, q_columns

_MOST_OWN_ELEMENTS = 2**22
# Estimated, not measured: a block takes 1 ns for each element and reflector, and cuSOLVER 6 us for each reflector.
_ELEMENTS_PER_MEMBER = 6000
_STEPS = "LOAD", "STORE_R", "STORE_Q"


def looped(description: str, launcher: Callable[[Task, Any], Callable[..., None]]) -> Kernel:
    """`launcher` also gets the module `cusolver`, which needs CuPy."""

    def build(task: Task) -> Runner:
        library = load("gpulinalg._ops.qr.cusolver")
        return backend(task.device, "runner").build(task, lambda aligned: launcher(aligned, library))

    return Kernel(
        "looped",
        "looped",
        description,
        "the matrices are too few to fill the GPU side by side",
        no_limit,
        lambda _: 2,
        build,
    )


def in_workspace(body: Callable[[Task], Resident]) -> Kernel:
    """The own kernel for members beyond shared memory, with a block for each and the rooms in global memory."""

    def limit(task: Task) -> str | None:
        fits = task.m * task.n <= _MOST_OWN_ELEMENTS
        return None if fits else f"serves at most {_MOST_OWN_ELEMENTS} elements on a GPU; got {task.m} x {task.n}"

    def cost(task: Task) -> float:
        return 1.5 if task.m * task.n < _ELEMENTS_PER_MEMBER * min(task.batch, 128) and task.nrhs <= task.n else 4

    def build(task: Task) -> Runner:
        return backend(task.device, "runner").build(task, lambda aligned: own_steps(aligned, body(aligned)))

    reason = "the matrices do not fit shared memory, but are enough to fill the GPU side by side"
    return Kernel("workspace", "fused", "a matrix per block, in a workspace", reason, limit, cost, build)


def own_steps(task: Task, body: Resident) -> Callable[..., None]:
    resident = backend(task.device, "resident")
    step = resident.step(task, body)

    def launch(_: None, *arrays: Any) -> None:
        for run in resident.workspaces(task, body):
            step(arrays, *run)

    return launch


def _body(task: Task, step: str = "ALL", grid: Grid | None = None) -> Resident:
    """A room holds a flag, the taus, the matrix, which becomes Q, and the scales of its columns."""
    q, k = q_columns(task), min(task.m, task.n)
    cols = max(task.n, q)
    holding = None if grid else holding_grid(task, task.m, cols, task.m * cols)
    grid = grid or holding or grid_for(task, task.m, cols, task.m * cols)
    ld, is_r_alone = grid.leading(task.m), task.routine.name == "qr_r"
    room = grid.room(1 + k + ld * cols + task.n) * task.dtype.itemsize
    options = ld, q, k if is_r_alone else q, len(task.roles) - 1
    body = Resident("qr/resident.cu", ("Qr", grid.down, step), grid.lanes, room, options)
    if not holding:
        return body
    warps = warps_holding(task, grid.held(task.m, cols))
    return body._replace(template=(*body.template, task.m, task.n, q), warps=warps)


def _by_library(task: Task, library: Any) -> Callable[..., None]:
    resident, m, n, k = backend(task.device, "resident"), task.m, task.n, min(task.m, task.n)
    body, size = _body(task, grid=LIBRARY_GRID), task.dtype.itemsize
    if not (k and library.serves(m)):
        return own_steps(task, body)
    copy_in, store_r, store_q = (resident.step(task, _body(task, step, LIBRARY_GRID)) for step in _STEPS)
    ld, q = body.options[:2]

    def launch(_: None, *arrays: Any) -> None:
        for run in resident.workspaces(task, body):
            reflectors = library.Reflectors(task.dtype, run, body.room_bytes, size, (1 + k) * size, m, k, ld)
            copy_in(arrays, *run)
            reflectors.geqrf(n)
            store_r(arrays, *run)
            if q:
                reflectors.orgqr(q)
                store_q(arrays, *run)

    return launch


_RECORDS = [
    records.resident(_body),
    in_workspace(lambda task: _body(task, grid=LIBRARY_GRID)),
    looped("cuSOLVER geqrf and orgqr", _by_library),
]
KERNELS = {routine.name: _RECORDS for routine in ROUTINES.values()}
