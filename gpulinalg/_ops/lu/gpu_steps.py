"""LU's steps around cuBLAS and cuSOLVER. Those with a capital letter are types in cuda/lu/staged.cu."""

from typing import TYPE_CHECKING

from gpulinalg._gpu.body import ABSENT, Band, place
from gpulinalg._gpu.tiling import WARP, round_up
from gpulinalg._ops.lu.gpu_body import INT_BYTES, is_factored, room_row_bytes, settles_suspects

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging, View

_SCALES_BYTES = 32  # of a Scales
_SCREENED = 8  # the pivots that one warp of Screen takes


def steps(staging: "Staging", permutes: bool = False) -> None:
    """Where `permutes`, own row swaps and two triangular solves take the place of getrs."""
    task, routine = staging.task, staging.task.routine.name
    m, n, factored, solves = task.m, task.n, is_factored(task), bool(task.n * staging.body.nrhs)
    staging.spares_result |= factored and task.checked  # a call that is refused for its pivots writes nothing
    staging.iwork = staging.temporary(min(m, n) * INT_BYTES)
    if routine in ("det", "slogdet", "lu_slogdet", "rcond"):
        staging.work = staging.temporary(_SCALES_BYTES, zeroed=True)
    result = staging.view(place(task, "LU"), m, n) if routine == "getrf" else None
    if not factored:
        _factor(staging, result)
    factors = staging.given_matrix() if factored and solves else staging.factors
    staging.each_member("Inspect")
    if solves:
        _solve(staging, factors, permutes)
    if settles_suspects(task):
        staging.each_member("Screen", round_up(n, _SCREENED) // _SCREENED)
    if not factored and m * n:
        staging.redo("Redo", min(m, n) * room_row_bytes(task) + settles_suspects(task) * n * n * INT_BYTES)
    elif solves:
        staging.redo("Redo")
    if routine == "rcond":
        staging.each_member("Measure<&Scales::inverse_norm>", n)
    staging.each_member("Conclude", repeated=True)
    if result:
        staging.transfer(factors, result, is_result=True)
    elif place(task, "P") != ABSENT:
        _unpack(staging)
    elif n * task.nrhs:
        staging.store_solution(permutes=permutes)


def _factor(staging: "Staging", result: "View | None") -> None:
    task = staging.task
    staging.factors = staging.copy_matrix(result)
    if task.routine.name == "rcond":
        staging.each_member("Measure<&Scales::peak>", task.n)
        staging.each_member("Measure<&Scales::norm>", task.n)
    if task.m * task.n:
        staging.call("getrf", staging.factors, task.m, task.n, staging.iwork if task.flags.pivot else 0)


def _solve(staging: "Staging", factors: "View", permutes: bool) -> None:
    transpose, sizes = staging.task.flags.transpose, (staging.task.n, staging.body.nrhs)
    operation = "T" if transpose else "N"
    if not permutes:
        staging.call("getrs", operation, factors, staging.iwork, staging.load_rhs(), *sizes)
        return
    _find_positions(staging)
    x = staging.load_rhs(permutes=True)
    for upper in (transpose, not transpose):
        staging.call("trsm", operation, upper, not upper, factors, x, *sizes)


def _find_positions(staging: "Staging", as_result: bool = False) -> None:
    if not as_result:
        staging.positions = staging.temporary(staging.task.m * INT_BYTES)
    staging.each_member("FindPositions", round_up(staging.task.m, WARP) // WARP, repeated=as_result)


def _unpack(staging: "Staging") -> None:
    task = staging.task
    m, n, k, p = task.m, task.n, min(task.m, task.n), place(task, "P")
    staging.transfer(staging.factors, staging.view(place(task, "L"), m, k), Band(-m, -1), is_result=True)
    staging.transfer(staging.factors, staging.view(place(task, "U"), k, n), Band(0, n), is_result=True)
    _find_positions(staging, as_result=task.roles[p].rank == 1)
    if task.roles[p].rank == 2:
        staging.transfer(staging.view(ABSENT, m, m), staging.view(p, m, m), from_positions=True, is_result=True)
