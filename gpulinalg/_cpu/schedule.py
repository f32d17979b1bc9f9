"""How threads divide a task, from rough times. docs/performance.md has the machine."""

import math
from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, threads

_NS_PER_THREAD = 8_000  # the least work that pays for one more thread
_NS_PER_TEAM_THREAD = 100_000  # the same inside a factorisation, where threads meet after every block
_COLUMNS_PER_TEAM_THREAD = 160  # one thread factors each block, which bounds what more of them gain
_MAX_CHUNK_NS = 5_000_000  # Ctrl-C is answered between chunks
_CHUNKS_PER_THREAD = 8


class Schedule(NamedTuple):
    threads: int
    inside_members: bool  # the threads work as a team, on one matrix after another
    chunk: int  # members that a thread takes at a time
    column_chunk: int  # right-hand sides likewise


def schedule(task: Task, products: float, limit: int, *, in_lanes: bool, can_team: bool) -> Schedule:
    """`products` are the multiplications of one member's factorisation, and `limit` the most threads."""
    factors_ns, column_ns = _member_ns(task, products, in_lanes)
    member_ns, batch, lanes = factors_ns + task.nrhs * column_ns, max(task.batch, 1), isa.lanes(task.dtype)
    count = threads_for(batch * member_ns, limit)
    ns_per_thread = _NS_PER_TEAM_THREAD if products else _NS_PER_TEAM_THREAD / 2.5
    team = max(1, min(limit, int(factors_ns / ns_per_thread + task.nrhs * column_ns / _NS_PER_THREAD)))
    # With fewer members than threads, or a last round that leaves many idle, working inside the members may win.
    by_rows, strips = max(1, task.n / _COLUMNS_PER_TEAM_THREAD), task.nrhs / (3 * lanes)
    team_ns = factors_ns / min(team, by_rows) + task.nrhs * column_ns / min(team, max(by_rows, strips))
    if can_team and 1.2 * batch * team_ns < ceil_div(batch, count) * member_ns:
        team = min(team, math.ceil(2 * max(by_rows, strips)))
        return Schedule(team, True, 1, chunk(task.nrhs, column_ns, team, 3 * lanes, 2))
    step = lanes if in_lanes else 1
    count = min(count, ceil_div(batch, step))
    if in_lanes and batch >= 16 * count * step:
        step *= 4  # as many groups as take turns
    # One thread still takes its right-hand sides as a team would, so that it answers Ctrl-C between them.
    chunks = chunk(batch, member_ns, count, step), chunk(task.nrhs, column_ns, 1, 768, 1)
    return Schedule(count, count == 1 and not in_lanes, *chunks)


def threads_for(ns: float, limit: int) -> int:
    return max(1, min(limit, int(ns / _NS_PER_THREAD)))


def blas_threads(task: Task, products: float, chosen: Schedule) -> int:
    """OpenBLAS would wake its threads for any matrix with two right-hand sides."""
    factors_ns, column_ns = _member_ns(task, products, in_lanes=False)
    worthwhile = chosen.threads == 1 and factors_ns + task.nrhs * column_ns > _NS_PER_TEAM_THREAD / 2
    return threads.limit() if worthwhile else 1


def _member_ns(task: Task, products: float, in_lanes: bool) -> tuple[float, float]:
    """For one member on one core: to get and store its factors, and for each right-hand side."""
    m, n = task.m, task.n
    ns_per_product = (4 if task.dtype.kind == "c" else 1) / (4 * isa.lanes(task.dtype))
    ns_per_element = task.dtype.itemsize / 20
    matrices = max(1, sum(role.rank == 2 and not role.has_rhs for role in task.roles) - 1)
    factors = (min(m, n) + 1) * (2 if in_lanes else 20) + matrices * m * n * ns_per_element + products * ns_per_product
    return factors, n * n * ns_per_product + 2 * n * ns_per_element + 1


def chunk(total: int, ns_each: float, count: int, multiple: int, per_thread: int = _CHUNKS_PER_THREAD) -> int:
    """`total` is rounded down, so one thread gets room for more."""
    size = min(total / (count * per_thread) if count > 1 else 2 * total, _MAX_CHUNK_NS / max(ns_each, 1))
    return max(1, -int(-size // multiple)) * multiple
