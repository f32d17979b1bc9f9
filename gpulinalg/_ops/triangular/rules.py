"""The rule of `solve_triangular`."""

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import SingularMatrixError
from gpulinalg._core.failures import reporting
from gpulinalg._core.task import Routine

ZERO_DIAGONAL = reporting(SingularMatrixError, "is singular: its diagonal element {} is exactly zero")
TRTRS = Routine("triangular", "trtrs", ZERO_DIAGONAL)


def solve_triangular(
    call: Call, *, upper: bool, left: bool, unitriangular: bool, adjoint: bool, vector: bool, check_errors: bool
) -> Checked:
    """``X A = B`` is ``A.T X.T = B.T``, and the transpose of a triangle is only the other triangle."""
    transposes = bool(adjoint) == bool(left)
    call.declare("X", by_columns=True)
    return call.done(
        TRTRS,
        checked=check_errors,
        flipped=["A"] * transposes,
        in_place="B",
        upper=bool(upper) != transposes,
        unit=unitriangular,
        conjugate=adjoint,
    )
