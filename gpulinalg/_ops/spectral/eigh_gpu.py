"""The Hermitian eigenproblem's kernels on a GPU."""

from functools import partial

from gpulinalg._core.devices import backend, load
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, ceil_div
from gpulinalg._ops.qr.gpu import C_TYPES
from gpulinalg._ops.spectral.eigh_api import has_vectors

REGISTER_SIZES = {"f": 8, "d": 8, "F": 8, "D": 5}
_LANE_ROWS = 4  # that a thread of a team rotates


def _body(task: Task, file: str, name: str, lanes: int, elements: int, ld: int, *parameters: int) -> Resident:
    arguments = ", ".join([C_TYPES[task.dtype.char], *map(str, parameters)])
    options = ld, has_vectors(task), task.flags.conjugate  # the fields of ``Hermitian`` in eigh.cuh
    return Resident(f"spectral/eigh_{file}.cu", f"{name}<{arguments}>", lanes, elements * task.dtype.itemsize, options)


def _in_thread(task: Task) -> Resident:
    """An odd room spares the lanes bank conflicts."""
    n = task.n
    return _body(task, "thread", "EighInThread", 1, n * (n + 1) | 1, n, n, int(has_vectors(task)))


def _thread_limit(task: Task) -> str | None:
    return None if 0 < task.n <= REGISTER_SIZES[task.dtype.char] else "needs a matrix that fits a thread's registers"


def _thread_cost(task: Task) -> float:
    """Small calls share the teams' kernels, and so do not wait for one to be compiled for each size."""
    return 0 if records.is_large(task) or task.n <= 4 else 2


def team_lanes(task: Task) -> int:
    """One lane makes the sweeps while the others wait, so a large batch does best with few."""
    if not records.is_large(task):
        return 8 if task.n <= 8 else WARP if task.n <= WARP else MAX_THREADS // 2
    return max(1 << (ceil_div(task.n, _LANE_ROWS) - 1).bit_length(), 4)


def _in_team(task: Task) -> Resident:
    """Neighbouring rooms start in other banks. Each starts with pairs of reals."""
    n, lanes, planes = task.n, team_lanes(task), 1 + (task.dtype.kind == "c")
    elements, step = (4 * n + 2) // planes + (n | 1) * (n + 1), min(lanes, WARP // 2)
    rows = min(ceil_div(n, lanes), _LANE_ROWS) if records.is_large(task) else 1
    return _body(task, "team", "EighInTeam", lanes, (ceil_div(elements, step) | 1) * step, n | 1, rows)


def _by_library(is_batched: bool, task: Task) -> Runner:
    if not task.n:
        return lambda *_: None
    lanes, launcher = WARP if task.n <= WARP else MAX_THREADS, load("gpulinalg._ops.spectral.eigh_cusolver").launcher
    steps = [_body(task, "library", f"Eigh{when}Library", lanes, task.n**2, task.n) for when in ("Before", "After")]
    return backend(task.device, "runner").build(task, lambda aligned: launcher(aligned, *steps, is_batched))


def _library(strategy: str, routine: str, cost: float) -> Kernel:
    build, reason = partial(_by_library, strategy == "batched"), "the matrices do not fit shared memory"
    return Kernel(strategy, strategy, f"cuSOLVER {routine}", reason, no_limit, lambda _: cost, build)


KERNELS = {
    "heev": (
        records.resident(_in_thread, _thread_cost)._replace(
            id="thread", description="a matrix per thread", limit=_thread_limit
        ),
        records.resident(_in_team),
        _library("looped", "syevd", 3),
        _library("batched", "syevjBatched", 4),
    )
}
