"""How many threads the team driver gives each matrix, and how it launches them. It needs no CuPy."""

from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu.body import Body
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.team_layout import LEAST_LANES, PANEL, TeamTiling, lay_out
from gpulinalg._gpu.tiling import (
    MAX_THREADS,
    VECTOR_BYTES,
    WARP,
    Shape,
    independent_warps,
    power_of_two,
    round_up,
)

FEW_COLUMNS = 4  # of right-hand sides, which one warp solves for as quickly as a block
# Fewer lanes for each matrix save instructions, but fewer warps then fit in shared memory. On an H100 this much for
# each warp was the fastest, from n = 12 to 128.
_WARP_BYTES = 16 << 10
_LANE_ROWS = 4  # the most, in a team of less than a warp
_SLAB_REGISTERS, _SLAB_COLS = 128, 32  # more columns would take too long to compile
_OTHER_REGISTERS, _LEAST_REGISTERS, _REGISTER_FILE, _WORD_BYTES = 48, 128, 65536, 4
_TIGHT_REGISTERS = 72  # in place of the others, for the kinds of kernel that ptxas was seen to spill with fewer
_QUARTERS = 4  # of a multiprocessor, each of which gives its registers to whole warps
_BUSY_THREADS = 512  # for each multiprocessor


class TeamShape(NamedTuple):
    """See per_team.cuh."""

    lanes: int  # more than a warp has mean a block for each matrix
    rows: int
    cols: int
    threads: int
    blocks: int
    is_fitted: bool


def general_shape(task: Task) -> TeamShape:
    """For small batches. A few of these serve all sizes, and give each matrix many threads."""
    size = power_of_two(max(task.m, task.n, PANEL))
    lanes, rows = (size, 1) if size <= WARP else (MAX_THREADS, size // WARP)
    cols = min(PANEL, _SLAB_REGISTERS // 2 // _column_words(task, rows))
    return TeamShape(lanes, rows, cols, MAX_THREADS, 1, False)


def fitted_shape(task: Task, body: Body, card: Card) -> TeamShape:
    """For large batches of one size."""
    lanes, length = _fitted_lanes(task, body, card), VECTOR_BYTES // task.dtype.itemsize
    rows, cols, registers = ceil_div(max(task.m, 1), min(lanes, WARP)), length, _LEAST_REGISTERS
    if body.in_registers:
        warps, words = ceil_div(lanes, WARP), _column_words(task, rows)
        most = task.n if body.whole_slabs else min(_SLAB_COLS, _SLAB_REGISTERS // words // length * length)
        panels = ceil_div(task.n, warps * most)
        cols = round_up(ceil_div(task.n, warps * panels), length)
        is_complex = task.dtype.kind == "c"
        if panels > 1:
            is_tight = is_complex or rows > 2 or cols > 24 or task.n % (warps * cols) > 0
        else:
            is_tight = is_complex and body.whole_slabs and lanes < WARP
        registers = max(registers, (cols + 4) * words + (_TIGHT_REGISTERS if is_tight else _OTHER_REGISTERS))
    threads = lanes if lanes > WARP else 4 * WARP
    by_memory = ceil_div(card.shared_bytes // lay_out(task, body, lanes, card).team_bytes * lanes, threads)
    by_registers = _REGISTER_FILE // (_QUARTERS * WARP * registers) * _QUARTERS * WARP // threads
    return TeamShape(lanes, rows, cols, threads, max(1, min(by_registers, by_memory)), True)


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


def least_warps(task: Task) -> int:
    """That hold the whole matrix in registers."""
    vectors = _SLAB_REGISTERS * _WORD_BYTES // VECTOR_BYTES // ceil_div(task.m, WARP)
    return ceil_div(task.n * task.dtype.itemsize, max(vectors, 1) * VECTOR_BYTES)


def _fitted_lanes(task: Task, body: Body, card: Card) -> int:
    size = max(task.m, task.n)
    by_memory = power_of_two(ceil_div(lay_out(task, body, WARP, card).team_bytes * WARP, _WARP_BYTES))
    lanes = min(max(by_memory, min(power_of_two(ceil_div(size, _LANE_ROWS)), WARP), LEAST_LANES), MAX_THREADS)
    if body.row_per_thread:
        return max(lanes, PANEL, power_of_two(size) if size <= WARP else round_up(size, WARP))
    if body.whole_slabs:
        vectors = ceil_div(size * task.dtype.itemsize, VECTOR_BYTES)
        warps = max(lanes // WARP, least_warps(task))
        return lanes if warps == 1 else WARP * ceil_div(vectors, ceil_div(vectors, warps))
    if body.in_registers and size <= 2 * WARP and body.nrhs <= FEW_COLUMNS and task.dtype.itemsize <= 8:
        return min(lanes, WARP)  # one warp that takes its panels in turn was up to 15% faster than two
    return lanes


def _column_words(task: Task, rows: int) -> int:
    return rows * task.dtype.itemsize // _WORD_BYTES
