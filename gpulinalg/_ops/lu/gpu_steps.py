"""LU's steps in the staged driver. Those with a capital letter are types in cuda/lu/staged.cu."""

from typing import TYPE_CHECKING

from gpulinalg._gpu.body import ABSENT, Band, place
from gpulinalg._gpu.tiling import WARP, round_up
from gpulinalg._gpu.views import View
from gpulinalg._ops.lu import gpu_blocked
from gpulinalg._ops.lu.gpu_body import INT_BYTES, is_factored, room_row_bytes, settles_suspects
from gpulinalg._ops.triangular.gpu import given_triangles, solve_triangle

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

_SCALES_BYTES = 32  # of a Scales
_LONG_COLUMN = 128  # Screen gives a whole warp to one of more elements, if they are adjacent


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
    factors = staging.factors
    if factored and solves:
        factors = given_triangles(staging) if permutes else staging.given_matrix()
    staging.each_member("Inspect")
    if solves:
        _solve(staging, factors, permutes)
    if settles_suspects(task):
        lanes = WARP if n > _LONG_COLUMN and staging.is_column_major(factors) else 4
        staging.each_part(f"Screen<{lanes}>", round_up(n * lanes, WARP) // WARP)
    if not factored and m * n:
        staging.redo("Redo", min(m, n) * room_row_bytes(task) + settles_suspects(task) * n * n * INT_BYTES)
    elif solves:
        staging.redo("Redo")
    if routine == "rcond":
        staging.each_part("Measure<&Scales::inverse_norm>", n)
    staging.each_member("Conclude", repeated=True)
    if result:
        staging.transfer(factors, result, is_result=True)
    elif place(task, "P") != ABSENT:
        _unpack(staging)
    elif n * task.nrhs:
        staging.store_solution(permutes=permutes)


def _factor(staging: "Staging", result: View | None) -> None:
    task = staging.task
    staging.factors = staging.copy_matrix(None if staging.is_blocked else result)  # whose rows may be unaligned
    if task.routine.name == "rcond":
        staging.each_part("Measure<&Scales::peak>", task.n)
        staging.each_part("Measure<&Scales::norm>", task.n)
    if staging.is_blocked:
        gpu_blocked.factor(staging, staging.factors)
    elif task.m * task.n:
        squares = staging.is_batched and task.dtype.kind == "c"
        if squares:
            staging.each_part("ScaleForSquares", 1)
        staging.call("getrf", staging.factors, task.m, task.n, staging.iwork if task.flags.pivot else 0)
        if squares:
            staging.each_part("ScaleBack", 1)


def _solve(staging: "Staging", factors: View, permutes: bool) -> None:
    transpose = staging.task.flags.transpose
    if not permutes:
        staging.solve("getrs", "T" if transpose else "N", factors, staging.iwork, x=staging.load_rhs())
        return
    _find_positions(staging)
    inverts = staging.is_batched and staging.task.routine.name == "inv"
    x = staging.load_rhs(permutes=True, row_major=inverts)
    for upper in (False, True):
        if inverts:  # a C-ordered result needs no copy, and any other gets the same rounding
            staging.call("trsm_transposes", upper, not upper, factors, x.transposed, x.rows)
        else:
            solve_triangle(staging, factors.transposed if transpose else factors, x, upper, unit=upper == transpose)


def _find_positions(staging: "Staging", as_result: bool = False) -> None:
    if not as_result:
        staging.positions = staging.temporary(staging.task.m * INT_BYTES)
    staging.each_part("FindPositions", round_up(staging.task.m, WARP) // WARP, repeated=as_result)


def _unpack(staging: "Staging") -> None:
    task = staging.task
    m, n, k, p = task.m, task.n, min(task.m, task.n), place(task, "P")
    staging.transfer(staging.factors, staging.view(place(task, "L"), m, k), Band(-m, -1), is_result=True)
    staging.transfer(staging.factors, staging.view(place(task, "U"), k, n), Band(0, n), is_result=True)
    _find_positions(staging, as_result=task.roles[p].rank == 1)
    if task.roles[p].rank == 2:
        staging.transfer(staging.view(ABSENT, m, m), staging.view(p, m, m), from_positions=True, is_result=True)
