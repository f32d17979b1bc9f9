"""Describes a task to LU's device code, in cuda/lu/."""

import numpy as np

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.body import ABSENT, Band, Body, place
from gpulinalg._gpu.team_layout import lay_out
from gpulinalg._gpu.teams import least_warps
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, is_large
from gpulinalg._ops.triangular.gpu import divisor_bytes

INT_BYTES = 4
_HANDOVER_BYTES = 34  # for each row, as in slab.cuh


def is_factored(task: Task) -> bool:
    """Whether the factors are given."""
    return task.roles[0].name == "LU"


def solved_columns(task: Task) -> int:
    """The condition number takes those of the inverse."""
    return task.n if task.routine.name == "rcond" else task.nrhs


def settles_suspects(task: Task) -> bool:
    """Whether a suspect pivot sends a member down the careful path."""
    return not is_factored(task) and task.flags.pivot and task.m == task.n


def room_row_bytes(task: Task) -> int:
    """That path's room for each row: an element and two reals."""
    return task.dtype.itemsize + 2 * np.finfo(task.dtype).dtype.itemsize


def body(task: Task) -> Body:
    """A row's scratch is its swap, its position, and room for the careful path, which its divisor takes afterwards."""
    factored, p = is_factored(task), place(task, "P")
    solves = task.routine.name in ("gesv", "getrs", "inv", "rcond")
    room = divisor_bytes(task) if solves else settles_suspects(task) * room_row_bytes(task)
    options = (  # the fields of ``Lu`` in call.cuh
        factored,
        p != ABSENT and task.roles[p].rank == 1,
        place(task, "pivots"),
        ABSENT if factored else place(task, "LU"),
        *(place(task, *names.split()) for names in ("P", "L", "U", "det sign", "logabsdet", "rcond")),
    )
    read = Band(0, 0) if task.routine.name == "lu_slogdet" else Band(-task.m, task.n)
    return Body(
        "Lu",
        read,
        solved_columns(task),
        2 * INT_BYTES + room,
        options,
        in_registers=not factored,
        block_row_bytes=2 * INT_BYTES + (0 if factored else _HANDOVER_BYTES),
        reads_either_way=factored and solves,
    )


def team_body(task: Task) -> Body:
    """A large batch is inverted in registers, if they hold a matrix. That needs a kernel for its size."""
    if task.routine.name != "inv" or not is_large(task) or least_warps(task) * WARP > MAX_THREADS:
        return body(task)
    row_bytes = 2 * INT_BYTES + room_row_bytes(task)
    inverse = body(task)._replace(name="Inverse", prefix="lu/inverse_", nrhs=0, row_bytes=row_bytes, whole_slabs=True)
    card = probe.card(task.device)
    return inverse if lay_out(task, inverse, MAX_THREADS, card).team_bytes <= card.shared_bytes else body(task)
