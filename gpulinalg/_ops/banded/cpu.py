"""The banded solves' kernels on the CPU, and their thresholds. docs/performance.md has the machine."""

from functools import partial

from gpulinalg._core.kernels import Kernel, no_limit
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._cpu import blas, blas_threads, isa, records, threads
from gpulinalg._cpu.job import Job
from gpulinalg._cpu.schedule import Schedule, chunk, threads_for
from gpulinalg._ops.banded.rules import GBSV, bandwidths

_GROUPS, _TILE = 4, 32
_ADJACENT_GROUPS, _ADJACENT_TILE = 16, 8
_BLOCK_BYTES = 4 << 20
_LEAST_CHAIN_NS = 8  # for a row of one system, whose steps wait on each other
_LAPACK_COLUMNS = 16


def _pieces(total: int, size: int) -> int:
    return -(-total // size)


def _lane_ns(task: Task) -> tuple[float, float]:
    """For a vector of systems: to factor them, and for each right-hand side."""
    (lower, upper), weight = bandwidths(task), task.m * (3 if task.dtype.kind == "c" else 1)
    width = lower + upper + 1
    return weight * (1.2 * width + 0.35 * lower * width), weight * (2.5 + 0.3 * (2 * lower + width))


def _lapack_ns(task: Task) -> tuple[float, float]:
    """Likewise, for one system."""
    (lower, upper), weight = bandwidths(task), task.m * (2 if task.dtype.kind == "c" else 1)
    if lower == upper == 1:
        return weight * 8 + 50, weight * 7
    width = lower + upper + 1
    return weight * (30 + 2 * width + lower * width * task.dtype.itemsize / 100) + 200, weight * (20 + 0.3 * width)


def _systems_cost(task: Task) -> float:
    factor, solve = _lane_ns(task)
    groups = _pieces(task.batch, isa.lanes(task.dtype))
    return max(groups, 2) * (factor + task.nrhs * solve) / min(threads.limit(), max(groups, 1))


def _columns_cost(task: Task) -> float:
    factor, solve = _lane_ns(task)
    groups = _pieces(task.nrhs, isa.lanes(task.dtype))
    return _divided(task, 2 * factor + 100, max(groups, 2) * solve, groups)


def _lapack_cost(task: Task) -> float:
    factor, solve = _lapack_ns(task)
    return _divided(task, factor, task.nrhs * solve, task.nrhs // _LAPACK_COLUMNS) + 1000


def _divided(task: Task, factor: float, solves: float, parts: int) -> float:
    """The threads divide the members, or the right-hand sides of each."""
    limit = threads.limit()
    return min(
        _pieces(task.batch, limit) * (factor + solves), task.batch * (factor + solves / max(1, min(limit, parts)))
    )


def _blocking(task: Task, strides: tuple[int, ...], lines: int, row_vecs: int) -> dict[str, int]:
    """For `lines` that are `strides` apart, and take `row_vecs` for each row."""
    lanes, size = isa.lanes(task.dtype), task.dtype.itemsize
    is_adjacent = any(stride == size for stride, role in zip(strides, task.roles, strict=True) if role.name != "info")
    groups, tile = (_ADJACENT_GROUPS, _ADJACENT_TILE) if is_adjacent else (_GROUPS, _TILE)
    while groups > 1 and (groups * task.m * row_vecs * lanes * size > _BLOCK_BYTES or groups * lanes >= 2 * lines):
        groups //= 2
    return {"groups": groups, "tile": max(tile, _pieces(bandwidths(task)[0] + 1, tile) * tile)}


def _job(task: Task, driver: str, schedule: Schedule, groups: int = 1, tile: int = 0) -> Runner:
    kernels, (lower, upper) = records.extension("banded", task), bandwidths(task)
    main = task.settings[1] if task.routine == GBSV else -1
    body = kernels.body(lower=lower, upper=upper, main=main, groups=groups, tile=tile or lower + _TILE)
    deep = driver == "lapack" and (lower, upper) != (1, 1)  # gbtrf keeps two blocks on the stack
    return Job(task, kernels.DRIVERS[driver], body, schedule, streaming=False, by_lapack=False, deep_stack=deep)


def _build_systems(task: Task) -> Runner:
    (factor, solve), lanes = _lane_ns(task), isa.lanes(task.dtype)
    member_ns = (factor + task.nrhs * solve) / lanes
    count = min(threads_for(task.batch * member_ns, threads.limit()), _pieces(max(task.batch, 1), lanes))
    blocking = _blocking(task, task.members[-1].strides, task.batch // count, sum(bandwidths(task)) + 2)
    members = chunk(task.batch, member_ns, count, blocking["groups"] * lanes)
    return _job(
        task, "systems", Schedule(count, False, members, chunk(task.nrhs, solve * blocking["groups"], 1, 1)), **blocking
    )


def _by_members(task: Task, factor: float, solve: float, limit: int, step: int) -> Schedule:
    """`solve` is the time of one right-hand side, and threads take multiples of `step` of them."""
    member_ns = factor + task.nrhs * solve
    count = min(threads_for(task.batch * member_ns, limit), max(task.batch, 1))
    team = min(threads_for(task.nrhs * solve, limit), max(_pieces(task.nrhs, step), 1))
    if count == 1 or task.batch * (factor + task.nrhs * solve / team) < _pieces(task.batch, count) * member_ns:
        return Schedule(team, True, chunk(task.batch, member_ns, 1, 1), chunk(task.nrhs, solve, team, step))
    return Schedule(count, False, chunk(task.batch, member_ns, count, 1), chunk(task.nrhs, solve, 1, step))


def _build_columns(task: Task) -> Runner:
    (factor, solve), lanes = _lane_ns(task), isa.lanes(task.dtype)
    blocking = _blocking(task, task.cols, _pieces(task.nrhs, _pieces(threads.limit(), max(task.batch, 1))), 1)
    schedule = _by_members(task, 2 * factor, solve / lanes, threads.limit(), blocking["groups"] * lanes)
    return _job(task, "columns", schedule, **blocking)


def _build_by_lapack(threaded: bool, task: Task) -> Runner:
    limit = min(threads.limit(), blas_threads.MAX_CALLS) if threaded else 1
    schedule = _by_members(task, *_lapack_ns(task), limit, _LAPACK_COLUMNS)
    blas.link(records.extension("banded", task))
    return blas_threads.Limited(_job(task, "lapack", schedule), 1, schedule.threads)


_TOO_FEW = "the systems are too few or too wide for one to a lane"
KERNELS = dict.fromkeys(
    ("gtsv", "gbsv"),
    (
        Kernel(
            "systems",
            "fused",
            "SIMD lanes",
            "each system takes one lane of a vector",
            no_limit,
            _systems_cost,
            _build_systems,
        ),
        Kernel(
            "columns",
            "fused",
            "right-hand sides in SIMD lanes",
            "each matrix is factored once for many right-hand sides",
            no_limit,
            _columns_cost,
            _build_columns,
        ),
        Kernel("batched", "batched", "LAPACK", _TOO_FEW, no_limit, _lapack_cost, partial(_build_by_lapack, True)),
        Kernel("looped", "looped", "LAPACK", _TOO_FEW, no_limit, _lapack_cost, partial(_build_by_lapack, False)),
    ),
)
