"""QR's kernels on a GPU. cuSOLVER has no batched routine."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gpulinalg._core.devices import backend, load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, power_of_two
from gpulinalg._ops.qr.rules import ROUTINES, q_columns

_WARP_BYTES = 7 << 10  # of shared memory, so that 32 warps fit a multiprocessor
_MOST_OWN_ELEMENTS = 2**22
# Estimated, not measured: a block takes 1 ns for each element and reflector, and cuSOLVER 6 us for each reflector.
_ELEMENTS_PER_MEMBER = 6000
_STEPS = "LOAD", "STORE_R", "STORE_Q"


class Grid(NamedTuple):
    """See ``Grid`` in cuda/qr/scaling.cuh."""

    lanes: int
    down: int

    def leading(self, rows: int) -> int:
        """Neighbouring columns start in other banks."""
        return rows | 1 if self.down >= 16 else (ceil_div(rows, self.down) | 1) * self.down

    def room(self, elements: int) -> int:
        """So do neighbouring rooms."""
        return elements if self.lanes >= WARP else (ceil_div(elements, self.lanes) | 1) * self.lanes


LIBRARY_GRID = Grid(MAX_THREADS, WARP)


def grid_for(task: Task, rows: int, cols: int, elements: int) -> Grid:
    """For a room of about so many `elements`.

    Few lanes waste the least, as all repeat the scalar work. Small calls share two kernels.
    """
    size = elements * task.dtype.itemsize
    if not records.is_large(task):
        return Grid(WARP, 4) if size <= 32 << 10 else Grid(MAX_THREADS, 16)
    lanes = min(power_of_two(ceil_div(size * WARP, _WARP_BYTES)), MAX_THREADS)
    across = min(power_of_two(ceil_div(cols, 4)), lanes)
    return Grid(lanes, min(lanes // across, WARP))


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
    grid = grid or grid_for(task, task.m, max(task.n, q), task.m * max(task.n, q))
    ld, is_r_alone = grid.leading(task.m), task.routine.name == "qr_r"
    room = grid.room(1 + k + ld * max(task.n, q) + task.n) * task.dtype.itemsize
    options = ld, q, k if is_r_alone else q, len(task.roles) - 1
    return Resident("qr/resident.cu", ("Qr", grid.down, step), grid.lanes, room, options)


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
