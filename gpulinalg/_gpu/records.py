"""Makes the `Kernel` records that run a family's code in each driver. It needs no CuPy until one is built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gpulinalg._core.devices import backend
from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._gpu import probe, tiling
from gpulinalg._gpu.body import Body, Resident
from gpulinalg._gpu.team_layout import lay_out
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, fits_a_thread

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

CROWDED_COST = 9
_MANY_MEMBERS = 2**13  # with a warp for each, they fill a card
_LEAST_SHARED_BYTES = 48 << 10  # that every card gives a block
_ROOMY_BYTES, _FEW_COLUMNS = 144 << 10, 8
_ONE_LAUNCH = "one launch does all the work, and reads and writes each element once"
_LIBRARY_REASONS = {
    "looped": "the matrices are too few to fill the GPU side by side, or have no batched routine",
    "batched": "the matrices are enough to fill the GPU side by side",
    "fused": "the blocked kernels put most of the work into batched products",
}


@dataclass(frozen=True)
class Fused:
    """A record's `build`, whose parts can be read without a GPU."""

    body: Callable[[Task], Body]
    driver: str

    def __call__(self, task: Task) -> Runner:
        return _build(task, "fused", self.body(task), self.driver)


def per_thread(body: Callable[[Task], Body], largest: dict[int, int]) -> Kernel:
    """`largest` is the n that stays in registers, by the bytes of an element. It costs 0."""

    def limit(task: Task) -> str | None:
        fits = task.n <= largest[task.dtype.itemsize] and fits_a_thread(task)
        return None if fits else "needs a small square matrix with few right-hand sides"

    return Kernel("thread", "fused", "a matrix per thread", _ONE_LAUNCH, limit, lambda _: 0, Fused(body, "per_thread"))


def per_team(body: Callable[[Task], Body]) -> Kernel:
    """It costs 1, or `CROWDED_COST` where the matrix leaves little shared memory for many right-hand sides."""

    def cost(task: Task) -> float:
        is_crowded = task.m * task.n * task.dtype.itemsize > _ROOMY_BYTES and body(task).nrhs > _FEW_COLUMNS
        return CROWDED_COST if is_crowded else 1

    def limit(task: Task) -> str | None:
        size = max(task.m, task.n)
        if size <= WARP:
            return None
        card = probe.card(task.device)
        if size <= MAX_THREADS and lay_out(task, body(task), MAX_THREADS, card).team_bytes <= card.shared_bytes:
            return None
        return (
            f"serves at most {MAX_THREADS} rows and columns on a GPU that fit in a block's shared memory, "
            f"{card.shared_bytes} bytes on {task.device}; got a {task.m} x {task.n} matrix of {task.dtype}"
        )

    return Kernel("team", "fused", "a matrix per team of threads", _ONE_LAUNCH, limit, cost, Fused(body, "per_team"))


def is_large(task: Task) -> bool:
    """For the driver of resident.cuh, whose bodies take so long that many small members count too."""
    return tiling.is_large(task) or task.batch >= _MANY_MEMBERS


def resident(body: Callable[[Task], Resident], cost: Callable[[Task], float] = lambda _: 1) -> Kernel:
    """For the driver of resident.cuh, with the rooms in shared memory."""

    def limit(task: Task) -> str | None:
        needed = body(task).shared_bytes
        if needed <= _LEAST_SHARED_BYTES or needed <= probe.card(task.device).shared_bytes:
            return None
        return (
            f"serves on a GPU what fits in a block's shared memory, {probe.card(task.device).shared_bytes} bytes on "
            f"{task.device}; a {task.m} x {task.n} matrix of {task.dtype} needs {needed}"
        )

    def build(task: Task) -> Runner:
        return _build(task, "resident", body(task))

    return Kernel("resident", "fused", "a matrix per team of threads", _ONE_LAUNCH, limit, cost, build)


def staged(
    name: str,
    description: str,
    body: Callable[[Task], Body],
    steps: Callable[["Staging"], None],
    cost: Callable[[Task], float],
    limit: Callable[[Task], str | None] = no_limit,
) -> Kernel:
    """The id `name` starts with the strategy, which decides the library routines that the `steps` get."""
    strategy = name.partition("_")[0]

    def build(task: Task) -> Runner:
        return _build(task, "staging", body(task), strategy, steps)

    return Kernel(name, strategy, description, _LIBRARY_REASONS[strategy], limit, cost, build)


def _build(task: Task, driver: str, *arguments: Any) -> Runner:
    """A driver is imported on first use, so that the own kernels do not wait for cuBLAS and cuSOLVER to load."""
    return backend(task.device, "runner").build(
        task, lambda aligned: backend(task.device, driver).launcher(aligned, *arguments)
    )
