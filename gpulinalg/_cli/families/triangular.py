"""Triangular solves."""

from functools import partial
from typing import Any

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.recipes import UNCHECKED, any_solve, direct, sharing
from gpulinalg._cli.workload import ANY_STRIDES, Function, Toolkit, Workload, work
from gpulinalg._core.operation import Array


def _scipy(kit: Toolkit, case: Case) -> Function:
    triangle = {"lower": not case.option("upper"), "unit_diagonal": case.option("unitriangular"), **UNCHECKED}
    return any_solve(
        case, lambda a, b, trans: kit.each(partial(kit.scipy.solve_triangular, trans=trans, **triangle))(a, b)
    )


def _torch(kit: Toolkit, case: Case) -> Function:
    adjoint, options = case.option("adjoint"), {name: case.option(name) for name in ("left", "unitriangular")}
    solve = partial(kit.xp.linalg.solve_triangular, upper=case.option("upper") != adjoint, **options)
    return sharing(case, (lambda a, b: solve(a.mH, b)) if adjoint else solve)


def trsm(batched: bool, on: Any, *, adjoint: bool = False, unit: bool = False) -> None:
    """Substitute in place."""
    n, a, x, constants = on.case.n, on.a, on.x, on.constants
    operation = constants.CUBLAS_OP_C if adjoint else constants.CUBLAS_OP_N
    diagonal = constants.CUBLAS_DIAG_UNIT if unit else constants.CUBLAS_DIAG_NON_UNIT
    common = constants.CUBLAS_SIDE_LEFT, on.triangle, operation, diagonal, n, on.nrhs, on.one
    if batched:
        on.cublas("trsmBatched")(*common, a.pointers, n, x.pointers, n, on.case.batch)
        return
    routine = on.cublas("trsm")
    for matrix, rhs in zip(a.addresses, x.addresses, strict=True):
        routine(*common, matrix, n, rhs, n)


def _direct(batched: bool, on: Any) -> Array:
    on.x.refill()
    trsm(batched, on, unit=on.case.option("unitriangular"))
    return on.x.array


WORKLOADS = {
    "solve_triangular": Workload(
        gl.solve_triangular,
        lambda data: [data.batch_of(data.near_identity()), data.rhs()],
        work(passes=0.5, share=0.5),
        {
            "scipy jax": _scipy,
            "cupy": lambda kit, case: _scipy(Toolkit(kit.xp, kit.scipy), case),  # this one takes a batch
            "torch": _torch,
            "cublas": direct(partial(_direct, True)),
            "cusolver": direct(partial(_direct, False)),
        },
        loops="scipy cusolver",
        options=lambda case: {"upper": False},
        unusual={"left": False, "adjoint": True, "upper": True, "unitriangular": True},
        layouts=(*ANY_STRIDES, "broadcast"),
        tuned=True,
    )
}
