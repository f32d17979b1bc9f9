"""The banded solves' kernels on the CPU. Costs are rough nanoseconds; docs/performance.md has the machine."""

from functools import partial
from typing import NamedTuple

from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._cpu import blas, blas_threads, isa, records, threads
from gpulinalg._cpu.job import Job
from gpulinalg._cpu.schedule import Schedule, chunk, threads_for
from gpulinalg._ops.banded.rules import GBSV, bandwidths

# Groups that take turns, and rows that are loaded at a time. Lines that lie side by side need long runs of each row.
_APART, _SIDE_BY_SIDE = (16, 32), (16, 4)
# By its groups, the most that a block takes: it stays in L1, or in L2.
_BLOCK_BYTES = {16: 16 << 10, 8: 16 << 10, 4: 256 << 10, 2: 512 << 10}
_SIDE_BY_SIDE_BYTES = 4 << 20  # there, short runs cost more than leaving the cache does
_WINDOW_BYTES = 16 << 10  # of the rows that a step works on, which must stay in L1
_KEPT_BYTES, _FRESH_NS_PER_BYTE = 16 << 20, 0.1  # more scratch is mapped anew in each call
_MOST_IDLE_BYTES = 256 << 20  # that "auto" spends on a group of lanes which it cannot fill
_THREADED_BANDWIDTH = 128  # from here gbtrf's products are large enough for BLAS's threads
_LAPACK_COLUMNS = 16  # as in lapack.pxi


class Times(NamedTuple):
    factor: float
    solve: float  # for each right-hand side


def _in_lanes(task: Task) -> Times:
    """For a vector of systems, or of right-hand sides."""
    (lower, upper), rows = bandwidths(task), task.m * (2.1 if task.dtype.kind == "c" else 1)
    width = lower + upper + 1
    return Times(rows * width * (3 + 0.8 * lower), rows * (2 + 1.5 * (lower + width)))


def _by_lapack(task: Task) -> Times:
    (lower, upper), rows = bandwidths(task), task.m * (1.6 if task.dtype.kind == "c" else 1)
    if lower == upper == 1:
        return Times(1000 + task.m * (15 if task.dtype.kind == "c" else 7), task.m * 16)
    width = lower + upper + 1
    update = lower * task.dtype.itemsize / (160 if upper > 64 else 70)  # gbtrf works in blocks from there
    return Times(1000 + rows * (40 + width * (4 + update)), rows * (28 + 0.2 * width))


def _group_bytes(task: Task, vecs: int) -> int:
    return vecs * isa.lanes(task.dtype) * task.dtype.itemsize


def _scratch_ns(task: Task, filled_lanes: int) -> float:
    size = _group_bytes(task, task.m * (sum(bandwidths(task)) + 2))
    if size > _MOST_IDLE_BYTES and filled_lanes < isa.lanes(task.dtype):
        return float("inf")
    return size * _FRESH_NS_PER_BYTE * (size > _KEPT_BYTES)


def _systems_cost(task: Task) -> float:
    (factor, solve), groups = _in_lanes(task), ceil_div(task.batch, isa.lanes(task.dtype))
    gathering = 3 * isa.lanes(task.dtype) * task.m * (task.nrhs > 1)  # a column at a time
    alone = 6 * task.m * (groups == 1)  # with no other group to fill its waits
    group_ns = factor + alone + task.nrhs * (solve + gathering)
    return ceil_div(groups, threads.limit()) * group_ns + _scratch_ns(task, task.batch)


def _columns_cost(task: Task) -> float:
    (factor, solve), groups = _in_lanes(task), ceil_div(task.nrhs, isa.lanes(task.dtype))
    return _divided(task, factor + 20 * task.m, groups * solve, groups) + _scratch_ns(task, task.nrhs)


def _lapack_cost(task: Task) -> float:
    factor, solve = _by_lapack(task)
    return _divided(task, factor, task.nrhs * solve, ceil_div(task.nrhs, _LAPACK_COLUMNS))


def _divided(task: Task, factor: float, solves: float, parts: int) -> float:
    """The threads divide the members, or the `parts` of each member's right-hand sides."""
    by_members = ceil_div(task.batch, threads.limit()) * (factor + solves)
    return min(by_members, task.batch * (factor + solves / max(1, min(threads.limit(), parts))))


def _blocking(task: Task, strides: tuple[int, ...], lines: int, row_vecs: int) -> tuple[int, int]:
    """The groups and the tile, where a thread has so many `lines`, which lie `strides` apart."""
    lower, side_by_side = bandwidths(task)[0], task.dtype.itemsize in strides[: len(task.roles) - task.checked]
    groups, tile = _SIDE_BY_SIDE if side_by_side else _APART
    while groups > 1 and (
        _group_bytes(task, groups * task.m * row_vecs) > (_SIDE_BY_SIDE_BYTES if side_by_side else _BLOCK_BYTES[groups])
        or _group_bytes(task, groups * (lower + 1) * row_vecs) > _WINDOW_BYTES
        or groups * isa.lanes(task.dtype) >= 2 * lines
    ):
        groups //= 2
    return groups, ceil_div(lower + 1, tile) * tile


def _by_members(task: Task, times: Times, limit: int, step: int) -> Schedule:
    """Threads that divide one member's right-hand sides take multiples of `step`."""
    member_ns, solves = times.factor + task.nrhs * times.solve, task.nrhs * times.solve
    count = min(threads_for(task.batch * member_ns, limit), max(task.batch, 1))
    team = min(threads_for(solves, limit), max(ceil_div(task.nrhs, step), 1))
    inside = count == 1 or task.batch * (times.factor + solves / team) < ceil_div(task.batch, count) * member_ns
    count, team = (1, team) if inside else (count, 1)
    return Schedule(
        count * team, inside, chunk(task.batch, member_ns, count, 1), chunk(task.nrhs, times.solve, team, step)
    )


def _job(task: Task, driver: str, schedule: Schedule, groups: int, tile: int) -> Runner:
    kernels, (lower, upper) = records.extension("banded", task), bandwidths(task)
    main = task.settings[1] if task.routine == GBSV else -1
    body = kernels.body(lower=lower, upper=upper, main=main, groups=groups, tile=tile)
    deep = driver == "lapack" and (lower, upper) != (1, 1)  # gbtrf keeps two blocks on the stack
    return Job(task, kernels.DRIVERS[driver], body, schedule, streaming=False, by_lapack=False, deep_stack=deep)


def _build_systems(task: Task) -> Runner:
    (factor, solve), lanes = _in_lanes(task), isa.lanes(task.dtype)
    member_ns = (factor + task.nrhs * solve) / lanes
    count = min(threads_for(task.batch * member_ns, threads.limit()), ceil_div(max(task.batch, 1), lanes))
    groups, tile = _blocking(task, task.members[-1].strides, task.batch // count, sum(bandwidths(task)) + 2)
    chunks = chunk(task.batch, member_ns, count, groups * lanes), chunk(task.nrhs, groups * solve, 1, 1)
    return _job(task, "systems", Schedule(count, False, *chunks), groups, tile)


def _build_columns(task: Task) -> Runner:
    (factor, solve), lanes = _in_lanes(task), isa.lanes(task.dtype)
    groups, tile = _blocking(task, task.cols, task.nrhs // ceil_div(threads.limit(), max(task.batch, 1)), 1)
    schedule = _by_members(task, Times(factor, solve / lanes), threads.limit(), groups * lanes)
    return _job(task, "columns", schedule, groups, tile)


def _build_by_lapack(threaded: bool, task: Task) -> Runner:
    limit = min(threads.limit(), blas_threads.MAX_CALLS) if threaded else 1
    schedule = _by_members(task, _by_lapack(task), limit, _LAPACK_COLUMNS)
    blas.link(records.extension("banded", task))
    job = _job(task, "lapack", schedule, *_blocking(task, (), 1, 1))
    threaded_blas = schedule.threads == 1 and min(bandwidths(task)) >= _THREADED_BANDWIDTH
    return blas_threads.Limited(job, threads.limit() if threaded_blas else 1, schedule.threads)


_MANY = "the band is narrow, so each system takes one lane of a vector"
_SHARED = "each matrix is factored once for many right-hand sides"
_FEW = "the systems are too few, or too wide, for one to a lane"
_RECORDS = (
    Kernel("systems", "fused", "SIMD lanes", _MANY, no_limit, _systems_cost, _build_systems),
    Kernel("columns", "fused", "right-hand sides in SIMD lanes", _SHARED, no_limit, _columns_cost, _build_columns),
    Kernel("batched", "batched", "LAPACK", _FEW, no_limit, _lapack_cost, partial(_build_by_lapack, True)),
    Kernel("looped", "looped", "LAPACK", _FEW, no_limit, _lapack_cost, partial(_build_by_lapack, False)),
)
KERNELS = {"gtsv": _RECORDS, "gbsv": _RECORDS}
