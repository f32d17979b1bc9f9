"""Lays out a team's shared memory, and chooses how each array is copied. It needs no CuPy."""

import dataclasses
from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu.body import Body
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.tiling import VECTOR_BYTES, WARP, round_up

PANEL = 8  # as in triangular/blocked.cuh
LEAST_LANES = 4
_NARROW = 4  # lanes do not run along an axis this short while the other is longer
_BANK_BYTES = 128  # one pass over all banks
_SECTOR_BYTES = 32


class TeamTiling(NamedTuple):
    """See per_team.cuh."""

    team_bytes: int
    pair_skew: int
    rhs_at: int
    scratch_at: int
    mailbox_at: int
    pitch: int
    rhs_pitch: int
    chunk: int
    whole: bool
    beside: bool
    flipped: bool
    down: int = 0
    vectors: int = 0
    runs: int = 0


def lay_out(task: Task, body: Body, lanes: int, card: Card) -> TeamTiling:
    """With even chunks of right-hand sides, about as large as the matrix. If nothing fits, it exceeds the card."""
    length = VECTOR_BYTES // task.dtype.itemsize
    chunk = min(body.nrhs, max(round_up(task.n, PANEL), min(lanes, WARP)))
    while chunk > 1 and not body.rhs_beside and _places(task, body, lanes, chunk).team_bytes > card.shared_bytes:
        chunk = (chunk - 1) // length * length or 1
    if chunk < body.nrhs:
        chunk = min(chunk, round_up(ceil_div(body.nrhs, ceil_div(body.nrhs, chunk)), length))
    return _places(task, body, lanes, chunk)


def with_copies(task: Task, tiling: TeamTiling, lanes: int) -> tuple[Task, TeamTiling]:
    """The task as the kernel sees it, and the tiling with a way to copy each array."""
    if tiling.flipped:
        task = dataclasses.replace(task, rows=(task.cols[0], *task.rows[1:]), cols=(task.rows[0], *task.cols[1:]))
    down = vectors = runs = 0
    for array, role in enumerate(task.roles):
        if role.rank < 2 and not role.has_rhs:
            continue
        width = tiling.chunk if role.has_rhs and tiling.chunk else task.n
        has_vectors = _has_vectors(task, array, width) and not (role.has_rhs and tiling.beside)
        goes_down = abs(task.rows[array]) <= abs(task.cols[array])
        if min(task.m, width) <= _NARROW and task.m != width and not has_vectors:
            goes_down = width < task.m
        down, vectors = down | goes_down << array, vectors | has_vectors << array
        runs |= (tiling.whole and _needs_run(task, array, lanes, goes_down, has_vectors)) << array
    return task, tiling._replace(down=down, vectors=vectors, runs=runs)


def _places(task: Task, body: Body, lanes: int, chunk: int) -> TeamTiling:
    size, width = task.dtype.itemsize, body.holding.tile_cols(task, lanes)
    if body.rhs_beside:
        pitch = rhs_pitch = odd_vectors(width + chunk, size)
        rhs_at, scratch_at = width * size, task.m * pitch * size
    else:
        pitch, rhs_pitch = odd_vectors(width, size), chunk and odd_vectors(chunk, size)
        rhs_at = max(task.m * pitch * size, body.holding.least_tile_bytes(task, lanes))
        scratch_at = rhs_at + task.m * rhs_pitch * size
    row_bytes = max(body.row_bytes, body.holding.block_row_bytes * (lanes > WARP))
    mailbox_at = scratch_at + round_up(round_up(task.m, 4) * row_bytes, VECTOR_BYTES)
    if lanes > WARP:  # each warp can show the others two vectors
        team_bytes, pair_skew = mailbox_at + lanes // WARP * 2 * VECTOR_BYTES, 0
    else:  # the next team starts at the bank where this one's lanes end, whether they read elements or vectors
        offset, pair_skew = (lanes * size, 0) if lanes > LEAST_LANES else (lanes * VECTOR_BYTES, lanes * size)
        team_bytes = mailbox_at + (offset - mailbox_at - 1) % _BANK_BYTES + 1
    flipped = body.reads_either_way and abs(task.rows[0]) < abs(task.cols[0])
    offsets = team_bytes, pair_skew, rhs_at, scratch_at, mailbox_at
    return TeamTiling(*offsets, pitch, rhs_pitch, chunk, chunk == body.nrhs, body.rhs_beside, flipped)


def _has_vectors(task: Task, array: int, width: int) -> bool:
    """Whether every row that is copied consists of whole vectors, all aligned alike."""
    role, size = task.roles[array], task.dtype.itemsize
    if task.cols[array] != size or size == VECTOR_BYTES or (role.has_rhs and len(task.columns) > 1):
        return False
    lengths = [task.nrhs, width] if role.has_rhs else [task.m, task.n] if array else [task.n]
    steps = [task.rows[array], *(axis.strides[array] for axis in task.members), *(size * length for length in lengths)]
    return not any(step % VECTOR_BYTES for step in steps)


def _needs_run(task: Task, array: int, lanes: int, goes_down: bool, has_vectors: bool) -> bool:
    """Whether a team's own copies would fill parts of sectors, and the members follow each other densely."""
    role, size = task.roles[array], task.dtype.itemsize
    is_permuted = role.has_rhs and task.flags.transpose
    is_unpacked = task.m != task.n and role.name != "LU"
    is_fetched_by_teams = role.is_operand and (array > 0 or has_vectors or lanes >= WARP // 2)
    if is_fetched_by_teams or is_permuted or is_unpacked or len(task.members) > 1 or len(task.columns) > 1:
        return False
    lines = [(task.m, task.rows[array]), (task.nrhs if role.has_rhs else task.n, task.cols[array])]
    (near, near_step), (far, far_step) = lines if goes_down else lines[::-1]
    is_dense = near_step == size and (far == 1 or far_step == near * size)
    at_once = lanes * (VECTOR_BYTES if has_vectors and not goes_down else size)
    is_partial = at_once % _SECTOR_BYTES or near * size % _SECTOR_BYTES
    return bool(is_partial and is_dense and task.members[0].strides[array] == near * far * size > 0)


def odd_vectors(elements: int, itemsize: int) -> int:
    return (ceil_div(elements * itemsize, VECTOR_BYTES) | 1) * VECTOR_BYTES // itemsize
