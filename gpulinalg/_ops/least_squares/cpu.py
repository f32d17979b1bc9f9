"""The kernels of least squares on the CPU."""

from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._cpu import blas, blas_threads, records, schedule, threads
from gpulinalg._cpu.job import Job
from gpulinalg._ops.least_squares.rules import LSTSQ, PINV, solved_columns
from gpulinalg._ops.qr.cpu import in_tiles, reflecting, tile_limit


def _products(task: Task) -> float:
    return 2 * task.m * task.n * (min(task.m, task.n) + 2 * solved_columns(task))


def _tile_limit(task: Task) -> str | None:
    most = records.extension("least_squares", task).LIMITS["columns"] // 2  # a plan's count is rounded down
    if task.m < task.n or task.nrhs > most:
        return f"takes a large matrix only if it is not wide, with at most {most} right-hand sides"
    return tile_limit(task)


def _build_tiles(task: Task) -> Runner:
    """LAPACK takes the members without full rank. Its threads could change their bits, which "fused" must not."""
    limit, kernels = min(threads.limit(), blas_threads.MAX_CALLS), records.extension("least_squares", task)
    chosen = schedule.schedule(task, _products(task), limit, in_lanes=False, can_team=True)
    blas.link(kernels)
    driver, body = records.drivers(task).MEMBER_DRIVER, kernels.BODIES["lstsq in tiles"]
    has_threads = chosen.inside_members and chosen.threads > 1 and task.strategy != "fused"
    job = Job(task, driver, body, chosen, streaming=False, by_lapack=True, deep_stack=has_threads)
    return blas_threads.Limited(job, chosen.threads if has_threads else 1, chosen.threads)


_RECORDS = reflecting(lambda task: task.m * task.n, _products)
KERNELS = {LSTSQ.name: (*_RECORDS, in_tiles(_tile_limit, _build_tiles)), PINV.name: _RECORDS}
