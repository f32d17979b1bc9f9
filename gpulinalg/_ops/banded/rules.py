"""The rules of the banded solves.

In both, a task's `m` is the length of a system, `rows` are the steps along it, and `settings` are ``(l, u)``.
"""

import operator
from typing import Any

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import ShapeError, SingularMatrixError
from gpulinalg._core.failures import reporting
from gpulinalg._core.sizes import same
from gpulinalg._core.task import Routine, Task

_ZERO_PIVOT = reporting(SingularMatrixError, "is singular: its pivot {} is exactly zero", matrix="A")
GTSV, GBSV = (Routine("banded", name, _ZERO_PIVOT) for name in ("gtsv", "gbsv"))


def solve_tridiagonal(call: Call, *, vector: bool, check_errors: bool) -> Checked:
    return call.done(GTSV, checked=check_errors, in_place="B", settings=(1, 1))


def solve_banded(call: Call, *, l_and_u: tuple[int, int], vector: bool, check_errors: bool) -> Checked:
    rows = sum(l_and_u) + 1
    if not same(call.sizes["l+u+1"], rows):
        raise ShapeError(
            f"(l, u) is {l_and_u}, so ab must have shape (..., {rows}, n), with a row for each diagonal; "
            f"got {call.operands['ab'].shape}"
        )
    return call.done(GBSV, checked=check_errors, flipped=["ab"], in_place="B", settings=l_and_u)


def as_bandwidths(l_and_u: Any) -> tuple[int, int]:
    try:
        lower, upper = map(operator.index, l_and_u)
    except (TypeError, ValueError):
        raise TypeError(f"solve_banded: (l, u) must be a pair of integers; got {l_and_u!r}") from None
    if lower < 0 or upper < 0:
        raise ValueError(f"solve_banded: (l, u) count diagonals, so neither can be negative; got {(lower, upper)}")
    return lower, upper


def bandwidths(task: Task) -> tuple[int, int]:
    """Without the diagonals that lie outside a short matrix."""
    lower, upper = (min(given, max(task.m - 1, 0)) for given in task.settings)
    return lower, upper
