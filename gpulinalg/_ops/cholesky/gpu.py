"""Cholesky's kernels on a GPU. Each threshold says what it rests on."""

from typing import TYPE_CHECKING

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.body import Band, Body, operand_count
from gpulinalg._gpu.holding import Holding
from gpulinalg._ops.cholesky.gpu_holding import Staircase
from gpulinalg._ops.triangular.gpu import LIBRARY_COST, REGISTER_SIZES, divisor_bytes, looped_cost

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

_INFO_BYTES = 4


def _is_factored(task: Task) -> bool:
    return task.roles[0].name == "L"


def _body(task: Task) -> Body:
    """A team inverts a matrix in its own place, and so solves only for a B."""
    factored, inverts = _is_factored(task), task.routine.name in ("poinv", "potri")
    only_solves = task.routine.name == "potrs"
    return Body(
        "Cholesky",
        Band(-task.n, 0),
        task.nrhs * task.is_given_rhs,
        divisor_bytes(task),
        (factored, operand_count(task)),  # the fields of ``Cholesky`` in call.cuh
        variant=(not factored, inverts),
        holding=Holding() if only_solves else Staircase(),
        reads_either_way=only_solves,
    )


def _steps(staging: "Staging") -> None:
    """Those with a capital letter are types in cuda/cholesky/staged.cu."""
    task, n, factored = staging.task, staging.task.n, _is_factored(staging.task)
    # A row-major result is not factored in place: cuSOLVER's upper triangle is reported to take up to twice as long.
    result = staging.view(operand_count(task), n, n) if task.routine.name == "potrf" else None
    if factored:
        factor = staging.given_matrix()
        staging.each_member("InspectDiagonal", repeated=True)
    else:
        factor = staging.factors = staging.copy_matrix(result, real_diagonal=True)
        staging.iwork = staging.temporary(_INFO_BYTES, zeroed=True)
        if n:
            staging.call("potrf", factor, n, staging.iwork)
        staging.each_member("Inspect")
    solves, inverts = n * task.nrhs and task.is_given_rhs, n * task.nrhs and not task.is_given_rhs
    if solves:
        staging.solve("potrs", factor, x=staging.load_rhs())
    elif inverts:  # as inv(L)^H inv(L), as in LAPACK. Half of a solution for the identity would be less accurate.
        staging.spares_result = True
        staging.solve("trsm", "N", False, False, factor, x=staging.load_rhs())
    staging.redo("Redo")
    if inverts:
        inverse_factor, staging.solved = staging.solved, staging.blank()
        staging.call("gram", inverse_factor, staging.solved, n)
        staging.each_part("Mirror", n)
    if not factored:
        staging.each_member("Report", repeated=True)
    if result:
        staging.transfer(factor, result, staging.body.read, fills_failed=True)
    elif solves or inverts:
        staging.store_solution()


# "auto" loops over as few matrices as it does for a triangular solve.
_RECORDS = [
    records.per_thread(_body, REGISTER_SIZES),
    records.per_team(_body),
    records.staged("batched", "cuSOLVER potrfBatched, cuBLAS trsmBatched", _body, _steps, lambda _: LIBRARY_COST),
    records.staged("looped", "cuSOLVER potrf and potrs", _body, _steps, looped_cost),
]
KERNELS: dict[str, list[Kernel]] = dict.fromkeys(["potrf", "posv", "poinv", "potrs", "potri"], _RECORDS)
