"""Cholesky's routines, and the rules that lead to them.

Kernels know only lower triangles. The transpose of an upper factor of ``A`` is a lower factor of ``conj(A)``.
"""

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import NotPositiveDefiniteError
from gpulinalg._core.failures import reporting
from gpulinalg._core.task import Routine
from gpulinalg._ops.triangular.rules import ZERO_DIAGONAL

_NOT_POSITIVE = reporting(
    NotPositiveDefiniteError, "is not positive definite: its leading minor of order {} is not positive"
)

POTRF, POSV, POINV = (Routine("cholesky", name, _NOT_POSITIVE) for name in ("potrf", "posv", "poinv"))
POTRS, POTRI = (Routine("cholesky", name, ZERO_DIAGONAL) for name in ("potrs", "potri"))


def cholesky(call: Call, *, upper: bool, check_errors: bool = True) -> Checked:
    return call.done(POTRF, checked=check_errors, flipped=["A", "L"] if upper else [], in_place="A")


def cholesky_solve(call: Call, *, upper: bool, vector: bool, check_errors: bool) -> Checked:
    return call.done(POTRS, checked=check_errors, flipped=["L"] if upper else [], in_place="B", conjugate=upper)


def cholesky_inverse(call: Call, *, upper: bool, check_errors: bool) -> Checked:
    return call.done(POTRI, checked=check_errors, flipped=["L"] if upper else [], inverse="X", conjugate=upper)
