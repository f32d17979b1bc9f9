"""How the thread and team drivers divide a task, and lay it out in shared memory. It needs no CuPy."""

from typing import NamedTuple

from gpulinalg._core.task import Task, count
from gpulinalg._gpu.body import ABSENT, Body, operand_count, rhs_places
from gpulinalg._gpu.probe import Card

WARP = 32
MAX_THREADS = 256  # of a block
_PANEL = 8
_NARROW = 4  # lanes do not run along an axis this short while the other is longer
VECTOR_BYTES = 16
_BANK_BYTES = 128  # one pass over all banks
_SMALL_BLOCK_BYTES = 24 << 10  # blocks of independent warps stay small, so that they fill a multiprocessor closely
# A thread stages all of its right-hand sides at once. More than this would leave too few warps resident.
_THREAD_RHS_BYTES = 512
_BUSY_THREADS = 768  # for each multiprocessor: about what the team kernel's registers allow


class Shape(NamedTuple):
    """Of a launch."""

    blocks: int
    threads: int
    shared_bytes: int

    @property
    def warps(self) -> int:
        return self.threads // WARP


class Stage(NamedTuple):
    """One array in the shared memory of a warp whose threads each take a member. See per_thread.cuh."""

    at: int
    rows: int
    cols: int
    row_step: int
    col_step: int
    pitch: int
    padding: int
    dense: bool
    integers: bool


class TeamTiling(NamedTuple):
    """A team's shared memory, and how it is filled. See per_team.cuh."""

    team_bytes: int
    rhs_at: int
    scratch_at: int
    mailbox_at: int
    pitch: int
    rhs_pitch: int
    chunk: int
    down: int
    whole: bool


def fits_a_thread(task: Task) -> bool:
    """As far as the driver is concerned. Registers are the body's affair."""
    return (
        0 < task.m == task.n
        and len(task.columns) == 1
        and count(task.repeats) <= max(task.nrhs, 1)
        and (not task.is_given_rhs or task.n * task.nrhs * task.dtype.itemsize <= _THREAD_RHS_BYTES)
    )


def thread_tiling(task: Task, body: Body) -> tuple[Shape, int, list[Stage]]:
    """The launch, where a warp's scratch lies, and each array's stage.

    X overwrites B column by column if they lie alike. Any other first result takes the matrix's place.
    """
    stages = [_stage(task, array) for array in range(len(task.roles))]
    sizes = [WARP * role.dtype.itemsize * stage.pitch for role, stage in zip(task.roles, stages, strict=True)]
    (b, x), first = rhs_places(task), operand_count(task)
    over = b if x == first and b != ABSENT and stages[b] == stages[x]._replace(dense=stages[b].dense) else 0
    sizes[over], sizes[first] = max(sizes[over], sizes[first]), 0
    stages = [stage._replace(at=sum(sizes[: over if array == first else array])) for array, stage in enumerate(stages)]
    warp_bytes = round_up(sum(sizes) + task.m * body.row_bytes, VECTOR_BYTES)
    return _independent_warps(task.batch, warp_bytes), sum(sizes), stages


def team_lanes(task: Task) -> int:
    """The fewest lanes that give every row and column a thread, for a matrix that a warp can take."""
    return max(_PANEL, 1 << (max(task.m, task.n, 1) - 1).bit_length())


def team_tiling(task: Task, body: Body, lanes: int, card: Card) -> tuple[Shape, TeamTiling, int, int]:
    """The launch, the layout, the teams that share a member, and the chunks of right-hand sides that each takes.

    More `lanes` than a warp has mean a block for each matrix. Where nothing fits, the shape exceeds the card.
    """
    is_block = lanes > WARP
    team = round_up(max(task.m, task.n, 1), WARP) if is_block else lanes
    columns = body.nrhs
    chunk = min(columns, team)
    while chunk > 1 and _team_layout(task, body, lanes, chunk).team_bytes > card.shared_bytes:
        chunk -= 1
    all_chunks = _ceil(columns, chunk) if columns else 0
    tiling = _team_layout(task, body, lanes, _ceil(columns, all_chunks) if columns else 0)

    # Few matrices with many right-hand sides would leave most of the card idle, so several teams factor each.
    resident = max(1, min(_BUSY_THREADS // team, card.shared_bytes // tiling.team_bytes))
    parts = 1
    if task.is_given_rhs:
        parts = max(1, min(all_chunks, resident * card.processors // max(task.batch, 1)))
    teams, chunks = task.batch * parts, _ceil(all_chunks, parts)
    if not is_block:
        return _independent_warps(teams * lanes, tiling.team_bytes * WARP // lanes), tiling, parts, chunks
    resident = max(1, min(resident, _ceil(teams, card.processors)))
    threads = max(team, min(_BUSY_THREADS // resident // WARP * WARP, MAX_THREADS))
    return Shape(teams, threads, tiling.team_bytes), tiling, parts, chunks


def _team_layout(task: Task, body: Body, lanes: int, chunk: int) -> TeamTiling:
    size, rows = task.dtype.itemsize, round_up(task.m, _PANEL)
    pitch, rhs_pitch = _odd_vectors(round_up(task.n, _PANEL), size), chunk and _odd_vectors(chunk, size)
    rhs_at = rows * pitch * size
    scratch_at = rhs_at + rows * rhs_pitch * size
    mailbox_at = scratch_at + rows * body.row_bytes
    if lanes > WARP:  # each warp can show the others two strips, with a vector beside each
        team_bytes = mailbox_at + 2 * MAX_THREADS // WARP * (_PANEL * size + VECTOR_BYTES)
    else:  # the next team of the warp starts at the bank where this one's lanes end
        team_bytes = round_up(mailbox_at + 1, _BANK_BYTES) + lanes * size % _BANK_BYTES
    widths = [chunk if role.has_rhs and chunk else task.n for role in task.roles]
    down = sum(_goes_down(task, array, width) << array for array, width in enumerate(widths))
    return TeamTiling(team_bytes, rhs_at, scratch_at, mailbox_at, pitch, rhs_pitch, chunk, down, chunk == body.nrhs)


def _goes_down(task: Task, array: int, width: int) -> bool:
    """Whether neighbouring lanes should copy down a column, rather than along a row."""
    if min(task.m, width) <= _NARROW and task.m != width:
        return width < task.m
    return abs(task.rows[array]) <= abs(task.cols[array])


def _stage(task: Task, array: int) -> Stage:
    role = task.roles[array]
    rows, cols = task.n, task.nrhs if role.has_rhs else (0, 1, task.n)[role.rank]
    row_stride, col_stride, size, itemsize = task.rows[array], task.cols[array], rows * cols, role.dtype.itemsize
    row_step, col_step = (1, rows) if cols == 1 or abs(row_stride) < abs(col_stride) else (cols, 1)
    dense = not size or (
        (rows == 1 or row_stride == row_step * itemsize)
        and (cols == 1 or col_stride == col_step * itemsize)
        and all(
            axis.extent == 1 or axis.strides[array] == count(task.members[index + 1 :]) * size * itemsize
            for index, axis in enumerate(task.members)
        )
    )
    padding = 2**32 // size + 1 if size and size % 2 == 0 else 0
    return Stage(0, rows, cols, row_step, col_step, size and size | 1, padding, dense, role.dtype.kind == "i")


def _independent_warps(threads: int, warp_bytes: int) -> Shape:
    warps = max(1, min(_SMALL_BLOCK_BYTES // warp_bytes, MAX_THREADS // WARP, _ceil(threads, WARP)))
    warps = 1 << (warps.bit_length() - 1)
    return Shape(_ceil(threads, warps * WARP), warps * WARP, warps * warp_bytes)


def _odd_vectors(elements: int, itemsize: int) -> int:
    return (_ceil(elements * itemsize, VECTOR_BYTES) | 1) * VECTOR_BYTES // itemsize


def _ceil(amount: int, unit: int) -> int:
    return -(-amount // unit)


def round_up(amount: int, unit: int) -> int:
    return _ceil(amount, unit) * unit
