"""How many threads a call may use."""

import ctypes
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from gpulinalg._cpu import pool
from gpulinalg._cpu.quota import cpu_quota

MOST = 4096


def allowed_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def asked_for(variable: str) -> int | None:
    # OpenMP allows a list, whose first entry is for the outermost level.
    asked = re.match(r"\s*([1-9]\d*)\s*(,|$)", os.environ.get(variable, ""))
    return int(asked[1]) if asked else None


def default() -> int:
    return min(asked_for("OMP_NUM_THREADS") or math.ceil(min(allowed_cpus(), cpu_quota())), MOST)


_limit = default()


def limit() -> int:
    return _limit


def set_limit(count: int) -> None:
    global _limit
    _limit = count


def borrow_from(extension: str) -> None:
    """Offer `pool.with_borrowed_threads` the OpenMP runtime that a loaded extension is linked to, if it has one."""
    library, names = ctypes.CDLL(extension), ("GOMP_parallel", "omp_get_max_threads", "omp_get_thread_num")
    if all(hasattr(library, name) for name in names):
        pool.link_openmp(*(ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in names))


@contextmanager
def alone() -> Iterator[None]:
    """Keep this thread's calls on this thread, for a caller that has spread the work itself."""
    before = pool.set_alone(True)
    try:
        yield
    finally:
        pool.set_alone(before)
