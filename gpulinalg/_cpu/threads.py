"""How many threads a call may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpulinalg._cpu import pool

MOST = 4096
_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def _usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = _CGROUP_QUOTA.read_text().split()
        return min(cpus, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no container, or a quota of "max"
        return cpus


def _default() -> int:
    # OpenMP allows a list, whose first entry is for the outermost level.
    asked = re.match(r"\s*([1-9]\d*)\s*(,|$)", os.environ.get("OMP_NUM_THREADS", ""))
    return int(asked[1]) if asked else _usable_cpus()


_limit = min(_default(), MOST)


def limit() -> int:
    return _limit


def set_limit(count: int) -> None:
    global _limit
    _limit = count


@contextmanager
def alone() -> Iterator[None]:
    """Keep this thread's calls on this thread, for a caller that has spread the work itself."""
    before = pool.set_alone(True)
    try:
        yield
    finally:
        pool.set_alone(before)
