"""The rules of `solve` and `inv`, which choose between LU and Cholesky."""

from typing import Any

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._ops.cholesky.rules import POINV, POSV
from gpulinalg._ops.lu.rules import GESV, INV

IS_POSITIVE = {"general": False, "gen": False, "pos": True, "positive definite": True}  # as SciPy spells them


def solve(call: Call, *, assume_a: Any, left: bool, pivot: bool, vector: bool, check_errors: bool = True) -> Checked:
    """The transpose of a Hermitian matrix is its conjugate."""
    if _is_positive(assume_a):
        return call.done(POSV, checked=check_errors, in_place="B", conjugate=not left)
    return call.done(GESV, checked=check_errors, in_place="B", transpose=not left, pivot=pivot)


def inv(call: Call, *, assume_a: Any, check_errors: bool = True) -> Checked:
    return call.done(POINV if _is_positive(assume_a) else INV, checked=check_errors, inverse="X", in_place="A")


def _is_positive(assume_a: Any) -> bool:
    if not isinstance(assume_a, str) or assume_a not in IS_POSITIVE:
        raise ValueError(f"assume_a must be one of {', '.join(map(repr, IS_POSITIVE))}; got {assume_a!r}")
    return IS_POSITIVE[assume_a]
