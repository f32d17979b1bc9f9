"""The kernel records that the CPU's drivers give any routine, for a family to complete with its own costs and limits.

A routine's body is ``BODIES[name]`` in its extension. Costs are relative to the register tiles.
"""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType

from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._cpu import blas, blas_threads, isa, schedule, threads
from gpulinalg._cpu.job import Job

Products = Callable[[Task], float]  # the multiplications of one member's factorisation

MAX_FUSED_ROWS = 2**24  # rows are counted in floats
_TILE_NS_PER_ROW = 55  # roughly, at the lanes' sizes
_THREADED_ELEMENTS = 10_000  # from here OpenBLAS may take its threaded route, which needs megabytes of stack


def extension(family: str, task: Task, name: str = "kernels") -> ModuleType:
    return isa.load(f"gpulinalg._ops.{family}.{name}", task.dtype)


def drivers(task: Task) -> ModuleType:
    return isa.load("gpulinalg._cpu.drivers", task.dtype)


def no_products(task: Task) -> float:
    return 0


def lanes(cost: Callable[[Task], float], products: Products = no_products) -> Kernel:
    reason = "the matrices are small, so each takes one lane of a vector"
    return Kernel(
        "lanes", "fused", "SIMD lanes", reason, lane_limit, cost, partial(build_fused, products, in_lanes=True)
    )


def tiles(products: Products = no_products) -> Kernel:
    reason = "the matrices are too large or too few for one to a lane, so each is worked on in cache"
    return Kernel("tiles", "fused", "register tiles", reason, row_limit, lambda _: 1, partial(build_fused, products))


def lapack(products: Products = no_products, *, calls_it: bool = True) -> tuple[Kernel, Kernel]:
    """Under "looped" and "batched". A routine that only rearranges factors has nothing to call."""
    build, reason = partial(_build_by_lapack, products, calls_it), "the fused kernels do not suit so long a matrix"
    return (
        Kernel("looped", "looped", "LAPACK", reason, no_limit, lambda _: 4, partial(build, False)),
        Kernel("batched", "batched", "LAPACK", reason, no_limit, lambda _: 3, partial(build, True)),
    )


def lanes_or_lapack(
    limit: Callable[[Task], str | None],
    group_time: Callable[[Task], float],
    products: Products,
    lapack_products: Products,
) -> tuple[Kernel, ...]:
    """For a routine without tiles. A group, however few lanes it fills, takes `group_time` members' time in LAPACK."""

    def cost(task: Task) -> float:
        each = math.ceil(task.batch / threads.limit())
        return 1 if math.ceil(each / isa.lanes(task.dtype)) * group_time(task) <= each else 5

    reason = "the matrices are too large or too few for one to a lane"
    by_lapack = (kernel._replace(reason=reason) for kernel in lapack(lapack_products))
    return lanes(cost, products)._replace(limit=limit), *by_lapack


def lane_limit(task: Task) -> str | None:
    most = drivers(task).LIMITS["lane size"]
    return None if min(task.m, task.n) > 0 and max(task.m, task.n) <= most else f"has lanes for 1 to {most} rows"


def row_limit(task: Task) -> str | None:
    return None if task.m <= MAX_FUSED_ROWS else f"takes at most {MAX_FUSED_ROWS} rows; got {task.m}"


def lane_cost(task: Task, largest: int, *, same_bits: bool = False) -> float:
    """`largest` is the size up to which the lanes win in a large batch.

    Tiles can keep more threads busy. That may count only where the two kernels give the same bits.
    """
    size, width = max(task.m, task.n), isa.lanes(task.dtype)
    count = schedule.threads_for(task.batch * size * _TILE_NS_PER_ROW, threads.limit()) if same_bits else 1
    # A group takes as long however few lanes are filled, while tiles put right-hand sides in their lanes.
    least_batch = max(size / 5, min(task.nrhs / 4, 0.75 * width)) if size <= 32 else 1.5 * width
    if count > 1:
        least_batch = max(least_batch, count * width * min(1.0, size / largest) ** 1.5)
    return 0.6 if size <= largest and task.batch >= least_batch and task.nrhs <= 256 else 2


def build_fused(products: Products, task: Task, *, in_lanes: bool = False, streaming: bool = False) -> Runner:
    chosen = schedule.schedule(task, products(task), threads.limit(), in_lanes=in_lanes, can_team=not in_lanes)
    driver = drivers(task).LANE_DRIVER if in_lanes else drivers(task).MEMBER_DRIVER
    return Job(task, driver, _body(task), chosen, streaming=streaming, by_lapack=False, deep_stack=False)


def _build_by_lapack(products: Products, calls_it: bool, threaded: bool, task: Task) -> Runner:
    limit = min(threads.limit(), blas_threads.MAX_CALLS) if threaded else 1
    chosen = schedule.schedule(task, products(task), limit, in_lanes=False, can_team=False)
    deep = calls_it and task.m * task.n >= _THREADED_ELEMENTS
    job = Job(
        task, drivers(task).MEMBER_DRIVER, _body(task), chosen, streaming=False, by_lapack=calls_it, deep_stack=deep
    )
    if not calls_it:
        return job
    blas.link(_own_extension(task))
    return blas_threads.Limited(job, schedule.blas_threads(task, products(task), chosen), chosen.threads)


def _own_extension(task: Task) -> ModuleType:
    return extension(task.routine.family, task, task.routine.extension)


def _body(task: Task) -> bytes:
    return _own_extension(task).BODIES[task.routine.name]
