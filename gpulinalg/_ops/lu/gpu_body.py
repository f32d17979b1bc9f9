"""Describes a task to LU's device code, in cuda/lu/."""

import numpy as np

from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.body import ABSENT, Band, Body, place
from gpulinalg._gpu.holding import Holding
from gpulinalg._gpu.team_layout import lay_out
from gpulinalg._gpu.teams import FEW_COLUMNS
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, is_large
from gpulinalg._ops.lu.gpu_holding import Panels, Slabs, least_warps
from gpulinalg._ops.triangular.gpu import divisor_bytes

INT_BYTES = 4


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
    """A row's scratch is its swap, its position, and room for the elimination, the careful path and a divisor."""
    factored, p = is_factored(task), place(task, "P")
    solves = task.routine.name in ("gesv", "getrs", "inv", "rcond")
    room = divisor_bytes(task) if solves else (not factored) * room_row_bytes(task)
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
        holding=Holding() if factored else Panels(),
        variant=(not factored, solves),
        reads_either_way=factored and solves,
    )


def team_body(task: Task) -> Body:
    """In the kernel for a large batch, an inverse is made in registers, and few right-hand sides ride along."""
    plain = body(task)
    if not is_large(task) or not settles_suspects(task):
        return plain
    if task.routine.name == "inv" and least_warps(task) * WARP <= MAX_THREADS:
        row_bytes = 2 * INT_BYTES + room_row_bytes(task)
        special = Body("Inverse", plain.read, 0, row_bytes, plain.options, holding=Slabs(), prefix="lu/inverse_")
    elif task.is_given_rhs and 0 < task.nrhs <= FEW_COLUMNS and not (task.flags.transpose or task.flags.conjugate):
        special = plain._replace(holding=Panels(task.nrhs), rhs_beside=True)
    else:
        return plain
    card = probe.card(task.device)
    return special if lay_out(task, special, MAX_THREADS, card).team_bytes <= card.shared_bytes else plain
