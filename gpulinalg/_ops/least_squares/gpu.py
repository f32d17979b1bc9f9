"""The kernels of least squares on a GPU. No threshold has been measured on a card."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from gpulinalg._core.devices import backend
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task, count
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.tiling import round_up
from gpulinalg._ops.least_squares.rules import LSTSQ, PINV, solved_columns
from gpulinalg._ops.qr.gpu import in_workspace, looped, own_steps
from gpulinalg._ops.qr.grids import LIBRARY_GRID, Grid, best_grid, grid_for, holding_grid

_VERDICT_BYTES, _SHIFT_BYTES = 8, 4
_MOST_WIDTH = 8  # right-hand sides at a time, in the own kernels
_ENOUGH_TEAMS = 4096  # to fill a card
_COLUMNS_PER_CALL = 128  # that a team solves for in the time of one member's library calls


class _Places(NamedTuple):
    """In a room, as in resident.cu."""

    taus: int
    f: int
    c: int
    shifts: int
    residuals: int
    u: int
    v: int
    parts: int
    scratch: int
    end: int


def _columns_of_one(task: Task) -> int:
    """Of one B, among those that share a matrix."""
    return solved_columns(task) // max(count(task.repeats), 1)


def _places(task: Task, grid: Grid, width: int) -> _Places:
    (k, rows), size = sorted((task.m, task.n)), task.dtype.itemsize
    real, column, short_column = task.dtype.type().real.itemsize, grid.leading(rows) * size, grid.leading(k) * size
    sizes = [_VERDICT_BYTES, k * size, k * column, width * column, width * _SHIFT_BYTES, width * real]
    sizes += [k * short_column, k * short_column, width * short_column, 6 * k * real]
    return _Places(*itertools.accumulate(round_up(one, size) for one in sizes))


def _body(task: Task, grid: Grid, step: str, width: int, shares: int = 1) -> Resident:
    (k, rows), (*places, end) = sorted((task.m, task.n)), _places(task, grid, width)
    unit = task.dtype.itemsize
    options = grid.leading(rows), grid.leading(k), width, _columns_of_one(task), not task.is_given_rhs, *places
    template = "LeastSquares", grid.down, step
    return Resident("least_squares/resident.cu", template, grid.lanes, grid.room(end // unit) * unit, options, shares)


def _width(task: Task) -> int:
    """So that the last right-hand sides waste little."""
    columns = max(solved_columns(task), 1)
    return ceil_div(columns, ceil_div(columns, _MOST_WIDTH))


def _fused(task: Task) -> Resident:
    """Where few matrices have many Bs, several teams factor the same matrix."""
    (k, rows), columns = sorted((task.m, task.n)), solved_columns(task)
    width = _width(task)
    shares = max(min(count(task.repeats), columns // _MOST_WIDTH, _ENOUGH_TEAMS // max(task.batch, 1)), 1)
    elements = (rows + k) * (k + width) + k * k
    holding = holding_grid(task, rows, max(k, width), elements + k * (width + 6))
    body = _body(task, holding or grid_for(task, rows, k, elements), "ALL", width, shares)
    if not holding:
        return body
    return body._replace(template=(*body.template, rows, k, width, best_grid(holding.lanes, rows, width).down))


def _fused_cost(task: Task) -> float:
    return 3 if _columns_of_one(task) > _COLUMNS_PER_CALL * max(task.batch, 2) else 1


def _in_workspace(task: Task) -> Resident:
    return _body(task, LIBRARY_GRID, "ALL", _width(task))


def _by_library(task: Task, library: Any) -> Callable[..., None]:
    resident, (k, rows), columns = backend(task.device, "resident"), sorted((task.m, task.n)), solved_columns(task)
    if not library.serves(rows):
        return own_steps(task, _in_workspace(task))
    bodies = [_body(task, LIBRARY_GRID, step, max(columns, 1)) for step in ("LOAD", "DECIDE", "STORE")]
    load, decide, store = (resident.step(task, body) for body in bodies)
    at, (ld, small_ld) = _places(task, LIBRARY_GRID, max(columns, 1)), bodies[0].options[:2]
    adjoint = task.m < task.n or not task.is_given_rhs

    def launch(_: None, *arrays: Any) -> None:
        for run in resident.workspaces(task, bodies[0]):
            factors = library.Reflectors(task.dtype, run, bodies[0].room_bytes, at.taus, at.f, rows, k, ld)
            load(arrays, *run)
            factors.geqrf(k)
            factors.substitute(False, at.v, small_ld, k)
            if not adjoint:
                factors.ormqr(True, at.c, columns)
            decide(arrays, *run)
            factors.substitute(adjoint, at.c, ld, columns)
            if adjoint:
                factors.ormqr(False, at.c, columns)
            store(arrays, *run)

    return launch


_RECORDS = [
    records.resident(_fused, _fused_cost),
    in_workspace(_in_workspace),
    looped("cuSOLVER geqrf and ormqr, cuBLAS trsm", _by_library),
]
KERNELS = dict.fromkeys([LSTSQ.name, PINV.name], _RECORDS)
