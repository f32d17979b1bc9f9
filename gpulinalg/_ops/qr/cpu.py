"""QR's kernels on the CPU. docs/performance.md has the machine that the thresholds were measured on."""

import math
from collections.abc import Callable
from dataclasses import replace

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.operation import Runner
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records
from gpulinalg._ops.qr.rules import GEQRF, ORGQR, ORGQR_COMPLETE, ROUTINES, q_columns

_MOST_LANE_ELEMENTS = 2**16
_LEAST_TILED = 12  # rows and columns
_LANES_WIN_UP_TO = 20_000  # elements, in a large batch: the two are level from 128 x 128 to 512 x 64


def reflecting(elements: Callable[[Task], int], products: records.Products) -> tuple[Kernel, ...]:
    """The records of a routine whose lanes work on a matrix of so many `elements`."""

    def limit(task: Task) -> str | None:
        if elements(task) <= _MOST_LANE_ELEMENTS:
            return None
        return (
            f"works on matrices of at most {_MOST_LANE_ELEMENTS} elements; {task.m} x {task.n} needs {elements(task)}"
        )

    def group_time(task: Task) -> float:
        size = math.sqrt((elements(task) + task.m * task.nrhs) * (2 if task.dtype.kind == "c" else 1))
        return min(size / 60, 3)

    return records.lanes_or_lapack(limit, group_time, products, products)


def in_tiles(limit: Callable[[Task], str | None], build: Callable[[Task], Runner]) -> Kernel:
    """The choice between these and the lanes ignores the threads, since they give different bits."""

    def cost(task: Task) -> float:
        return 0.5 if task.m * task.n > _LANES_WIN_UP_TO or 2 * task.batch <= isa.lanes(task.dtype) else 6

    return records.tiles()._replace(limit=limit, cost=cost, build=build)


def tile_limit(task: Task) -> str | None:
    """Thinner ones would be padded to many times their size."""
    if min(task.m, task.n) >= _LEAST_TILED:
        return None
    return (
        f"works on matrices of at most {_MOST_LANE_ELEMENTS} elements, or with at least {_LEAST_TILED} rows and "
        f"columns; got {task.m} x {task.n}"
    )


def _build_tiles(task: Task) -> Runner:
    tiled = replace(task, routine=task.routine._replace(name=f"{task.routine.name} in tiles"))
    return records.build_fused(lambda _: _products(task), tiled)


def _products(task: Task) -> float:
    """A reflector takes twice as many as a step of elimination."""
    return 2 * task.m * min(task.m, task.n) * (task.n + q_columns(task))


_RECORDS = reflecting(lambda task: task.m * max(task.n, q_columns(task)), _products)
KERNELS = {routine.name: (*_RECORDS, in_tiles(tile_limit, _build_tiles)) for routine in ROUTINES.values()}
KERNELS |= {routine.name: _RECORDS[:1] for routine in (GEQRF, ORGQR, ORGQR_COMPLETE)}
