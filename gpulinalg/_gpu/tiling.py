"""How the fused GPU kernels divide a task among threads, and lay it out in shared memory.

The strategy table asks whether a layout fits, and the back end launches with it.
"""

from typing import NamedTuple

import numpy as np

from gpulinalg._problem import Product, Slot, Source
from gpulinalg._task import Task, count

WARP = 32
MAX_THREADS = 256  # of a block
_PANEL = 8
_NARROW = 4  # lanes do not run along an axis this short while the other is longer
_VECTOR_BYTES = 16
_BANK_BYTES = 128  # one pass over all banks
_SMALL_BLOCK_BYTES = 24 << 10  # blocks of independent warps stay small, so that they fill a multiprocessor closely
_BUSY_THREADS = 768  # for each multiprocessor: about what the team kernel's registers allow


class Card(NamedTuple):
    shared_bytes: int  # the most that one block can ask for
    processors: int


class Shape(NamedTuple):
    """Of a launch."""

    blocks: int
    threads: int
    shared_bytes: int


class Stage(NamedTuple):
    """One array in the shared memory of a warp whose threads each take a member. See per_thread.cu."""

    at: int
    rows: int
    cols: int
    row_step: int
    col_step: int
    pitch: int
    padding: int
    dense: bool


class TeamTiling(NamedTuple):
    """A team's shared memory, and how it is filled. See per_team.cu."""

    team_bytes: int
    sides_at: int
    divisors_at: int
    swaps_at: int
    positions_at: int
    mailbox_at: int
    pitch: int
    sides_pitch: int
    chunk: int
    down: int
    whole: bool


def solved_columns(task: Task) -> int:
    """The right-hand sides of a member. The condition number takes those of the inverse."""
    return task.n if task.product is Product.RCOND else task.nrhs


def settles_suspects(task: Task) -> bool:
    """Whether a suspect pivot sends a member down the careful path of careful.cuh."""
    return task.source is Source.MATRIX and task.pivot and task.m == task.n


def careful_row_bytes(task: Task) -> int:
    """That path's room for each row: an element and two reals."""
    return task.dtype.itemsize + 2 * np.finfo(task.dtype).dtype.itemsize


def column_stride(task: Task, slot: Slot) -> int:
    """The step from a column to its neighbour."""
    if task.product is Product.SOLUTION and slot in (Slot.SIDES, Slot.RESULT):
        return task.columns[-1].strides[slot]
    return task.cols[slot]


def thread_tiling(task: Task) -> tuple[Shape, tuple[int, int, int], list[Stage]]:
    """The launch, and the words of a ``Staging``: its offsets, and the stages of A, the pivots, B and the result."""
    n, size = task.n, task.dtype.itemsize
    solving = task.product is Product.SOLUTION
    matrix = _stage(task, Slot.MATRIX, n, n, size)
    pivots = _stage(task, Slot.PIVOTS, n, 1, 4)
    sides = _stage(task, Slot.SIDES, n, task.nrhs if solving else 0, size)
    result = _stage(task, Slot.RESULT, n, task.nrhs if solving else n, size)
    # X overwrites B column by column if they lie alike. Any other result takes the matrix's place.
    over_sides = solving and (sides.row_step, sides.col_step) == (result.row_step, result.col_step)
    sides_at = WARP * size * (matrix.pitch if over_sides else max(matrix.pitch, result.pitch))
    pivots_at = sides_at + (WARP * size * sides.pitch if solving else 0)
    room_at = pivots_at + (WARP * 4 * pivots.pitch if Slot.PIVOTS in task.slots else 0)
    careful_rows = n if settles_suspects(task) else 0
    swaps_at = room_at + careful_rows * careful_row_bytes(task)
    warp_bytes = _round_up(swaps_at + 4 * careful_rows, _VECTOR_BYTES)
    stages = [
        matrix,
        pivots._replace(at=pivots_at),
        sides._replace(at=sides_at),
        result._replace(at=sides_at if over_sides else 0),
    ]
    return _independent_warps(task.batch, warp_bytes), (warp_bytes, room_at, swaps_at), stages


def team_lanes(task: Task) -> int:
    """The fewest lanes that give every row and column a thread, for a matrix that a warp can take."""
    return max(_PANEL, 1 << (max(task.m, task.n, 1) - 1).bit_length())


def team_tiling(task: Task, lanes: int, card: Card) -> tuple[Shape, TeamTiling, int, int]:
    """The launch, the layout, the teams that share a member, and the chunks of right-hand sides that each takes.

    More `lanes` than a warp has mean a block for each matrix. Where nothing fits, the shape exceeds the card.
    """
    is_block = lanes > WARP
    team = _round_up(max(task.m, task.n, 1), WARP) if is_block else lanes
    columns = solved_columns(task)
    chunk = min(columns, team)
    while chunk > 1 and _team_layout(task, lanes, chunk).team_bytes > card.shared_bytes:
        chunk -= 1
    all_chunks = _ceil(columns, chunk) if columns else 0
    tiling = _team_layout(task, lanes, _ceil(columns, all_chunks) if columns else 0)

    # Few matrices with many right-hand sides would leave most of the card idle, so several teams factor each.
    resident = max(1, min(_BUSY_THREADS // team, card.shared_bytes // tiling.team_bytes))
    parts = 1
    if task.product is Product.SOLUTION:
        parts = max(1, min(all_chunks, resident * card.processors // max(task.batch, 1)))
    teams, chunks = task.batch * parts, _ceil(all_chunks, parts)
    if not is_block:
        return _independent_warps(teams * lanes, tiling.team_bytes * WARP // lanes), tiling, parts, chunks
    resident = max(1, min(resident, _ceil(teams, card.processors)))
    threads = max(team, min(_BUSY_THREADS // resident // WARP * WARP, MAX_THREADS))
    return Shape(teams, threads, tiling.team_bytes), tiling, parts, chunks


def _team_layout(task: Task, lanes: int, chunk: int) -> TeamTiling:
    size, rows = task.dtype.itemsize, _round_up(task.m, _PANEL)
    pitch, sides_pitch = _odd_vectors(_round_up(task.n, _PANEL), size), _odd_vectors(chunk, size)
    solving = task.product in (Product.SOLUTION, Product.INVERSE, Product.RCOND)
    sides_at = rows * pitch * size
    divisors_at = sides_at + solving * rows * sides_pitch * size
    # The careful path borrows the divisors' room. A divisor is as large as one of its rows, but fills whole vectors.
    row_bytes = careful_row_bytes(task)
    swaps_at = divisors_at + rows * (
        _round_up(row_bytes, _VECTOR_BYTES) if solving else settles_suspects(task) * row_bytes
    )
    positions_at = swaps_at + 4 * rows
    mailbox_at = positions_at + 4 * rows
    if lanes > WARP:
        offers = 2 * MAX_THREADS // WARP if task.source is Source.MATRIX else 2
        team_bytes = mailbox_at + offers * (_PANEL * size + _VECTOR_BYTES) + _BANK_BYTES
    else:  # the next team of the warp starts at the bank where this one's lanes end
        team_bytes = _round_up(mailbox_at + 1, _BANK_BYTES) + lanes * size % _BANK_BYTES
    offsets = team_bytes, sides_at, divisors_at, swaps_at, positions_at, mailbox_at
    widths = {Slot.SIDES: chunk, Slot.RESULT: chunk or task.n}
    down = sum(_goes_down(task, slot, widths.get(slot, task.n)) << slot for slot in Slot)
    return TeamTiling(*offsets, pitch, sides_pitch, chunk, down, whole=chunk == solved_columns(task))


def _goes_down(task: Task, slot: Slot, width: int) -> bool:
    """Whether neighbouring lanes should copy down a column, rather than along a row."""
    if min(task.m, width) <= _NARROW and task.m != width:
        return width < task.m
    return abs(task.rows[slot]) <= abs(column_stride(task, slot))


def _stage(task: Task, slot: Slot, rows: int, cols: int, itemsize: int) -> Stage:
    row_stride, col_stride, size = task.rows[slot], column_stride(task, slot), rows * cols
    row_step, col_step = (1, rows) if cols == 1 or abs(row_stride) < abs(col_stride) else (cols, 1)
    dense = (
        (rows == 1 or row_stride == row_step * itemsize)
        and (cols == 1 or col_stride == col_step * itemsize)
        and all(
            axis.extent == 1 or axis.strides[slot] == count(task.members[index + 1 :]) * size * itemsize
            for index, axis in enumerate(task.members)
        )
    )
    padding = 2**32 // size + 1 if size and size % 2 == 0 else 0
    return Stage(0, rows, cols, row_step, col_step, size | 1, padding, dense)


def _independent_warps(threads: int, warp_bytes: int) -> Shape:
    warps = max(1, min(_SMALL_BLOCK_BYTES // warp_bytes, MAX_THREADS // WARP, _ceil(threads, WARP)))
    warps = 1 << (warps.bit_length() - 1)
    return Shape(_ceil(threads, warps * WARP), warps * WARP, warps * warp_bytes)


def _odd_vectors(elements: int, itemsize: int) -> int:
    return (_ceil(elements * itemsize, _VECTOR_BYTES) | 1) * _VECTOR_BYTES // itemsize


def _ceil(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _round_up(amount: int, unit: int) -> int:
    return _ceil(amount, unit) * unit
