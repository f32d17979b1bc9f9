"""How many threads the team driver gives each matrix, and how it launches them. It needs no CuPy."""

from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu.body import Body
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.team_layout import LEAST_LANES, PANEL, TeamTiling, lay_out
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, Shape, independent_warps, power_of_two

FEW_COLUMNS = 4  # of right-hand sides, which one warp solves for as quickly as a block
_LANE_ROWS = 5  # the most, in a team of less than a warp
_OTHER_REGISTERS, _LEAST_REGISTERS, _REGISTER_FILE = 48, 128, 65536
_TIGHT_REGISTERS = 72  # in place of the others, for the kinds of kernel that ptxas was seen to spill with fewer
_QUARTERS = 4  # of a multiprocessor, each of which gives its registers to whole warps
_BUSY_THREADS = 512  # for each multiprocessor


class TeamShape(NamedTuple):
    """See per_team.cuh."""

    lanes: int  # more than a warp has mean a block for each matrix
    rows: int
    cols: int
    last_rows: int
    last_cols: int
    threads: int
    blocks: int
    is_fitted: bool
    by_rows: bool


def size_class(task: Task) -> int:
    return power_of_two(max(task.m, task.n, PANEL))


def lane_rows(rows: int, lanes: int) -> int:
    """Each warp of a team divides all rows among its lanes."""
    return ceil_div(max(rows, 1), min(lanes, WARP))


def general_shape(task: Task, body: Body, card: Card) -> TeamShape:
    """For small batches. A few of these serve all sizes, and give each matrix many threads."""
    size = size_class(task)
    lanes = size if size <= WARP else MAX_THREADS
    cols, by_rows = body.holding.general(task, size, lanes).cols, _goes_by_rows(lay_out(task, body, lanes, card), lanes)
    return TeamShape(lanes, lane_rows(size, lanes), cols, 0, 0, MAX_THREADS, 1, False, by_rows)


def fitted_shape(task: Task, body: Body, card: Card) -> TeamShape:
    """For large batches of one size."""
    lanes = _fitted_lanes(task, body, card)
    threads, tiling = lanes if lanes > WARP else 4 * WARP, lay_out(task, body, lanes, card)
    by_memory = ceil_div(card.shared_bytes // tiling.team_bytes * lanes, threads)
    cols, last_rows, last_cols, held = body.holding.fitted(task, lanes, by_memory * threads <= MAX_THREADS)
    is_tight = task.dtype.kind == "c" and lanes < WARP
    registers = max(_LEAST_REGISTERS, held + (_TIGHT_REGISTERS if is_tight else _OTHER_REGISTERS))
    by_registers = _REGISTER_FILE // (_QUARTERS * WARP * registers) * _QUARTERS * WARP // threads
    blocks, by_rows = max(1, min(by_registers, by_memory)), _goes_by_rows(tiling, lanes)
    return TeamShape(lanes, lane_rows(task.m, lanes), cols, last_rows, last_cols, threads, blocks, True, by_rows)


def team_launch(task: Task, body: Body, team: TeamShape, tiling: TeamTiling, card: Card) -> tuple[Shape, int, int]:
    """The launch, the teams that share a member, and the chunks of right-hand sides that each takes."""
    all_chunks = ceil_div(body.nrhs, tiling.chunk) if body.nrhs else 0
    # Few matrices with many right-hand sides would leave most of the card idle, so several teams factor each.
    resident = max(1, min(_BUSY_THREADS // team.lanes, card.shared_bytes // tiling.team_bytes))
    parts = max(1, min(all_chunks, resident * card.processors // max(task.batch, 1))) if task.is_given_rhs else 1
    teams, chunks = task.batch * parts, ceil_div(all_chunks, parts)
    if team.lanes > WARP:
        return Shape(teams, team.lanes, tiling.team_bytes), parts, chunks
    warp_bytes = (2 * tiling.team_bytes + tiling.pair_skew) * WARP // (2 * team.lanes)
    return independent_warps(teams * team.lanes, warp_bytes, team.threads), parts, chunks


def _goes_by_rows(tiling: TeamTiling, lanes: int) -> bool:
    """Up to here, a turn for each right-hand side takes fewer instructions than the blocked sweeps."""
    return tiling.chunk <= max(FEW_COLUMNS, 2 * lanes // WARP)


def _fitted_lanes(task: Task, body: Body, card: Card) -> int:
    team_bytes = lay_out(task, body, WARP, card).team_bytes
    by_memory = power_of_two(ceil_div(team_bytes * WARP, body.holding.warp_bytes))
    by_rows = min(power_of_two(ceil_div(max(task.m, task.n), _LANE_ROWS)), WARP)
    return body.holding.lanes(task, min(max(by_memory, by_rows, LEAST_LANES), MAX_THREADS), team_bytes, card)
