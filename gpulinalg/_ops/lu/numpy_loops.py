"""LU in place of NumPy's loops.

The calls are cautious: a member fails if a pivot is within rounding of zero, where NumPy's own might be zero or not.
"""

import numpy as np

from gpulinalg._core.batched import Call, batched
from gpulinalg._core.checks import Checked
from gpulinalg._cpu.numpy_loops import Loop, Worth, not_finite, screened, unscreened
from gpulinalg._ops.lu.rules import DET, GESV, INV, SLOGDET

_CAUTIOUS = 1.0  # any tolerance but 0
_MATRIX_AND_RESULT = 0, -1  # a right-hand side that is not finite shows in the solution, as a failure does


def _slogdet_rule(call: Call) -> Checked:
    call.declare("logabsdet", dtype=call.real_dtype)
    return call.done(SLOGDET, tolerance=_CAUTIOUS)


_SOLVE = batched(
    "solve", "A(n,n), B(n,k?) -> X(n,k?)", "vector", lambda call, vector: call.done(GESV, tolerance=_CAUTIOUS)
)
_INV = batched("inv", "A(n,n) -> X(n,n)", "", lambda call: call.done(INV, inverse="X", tolerance=_CAUTIOUS))
_SLOGDET = batched("slogdet", "A(n,n) -> sign(), logabsdet()", "", _slogdet_rule)
_determinant = unscreened(batched("det", "A(n,n) -> det()", "", lambda call: call.done(DET, tolerance=_CAUTIOUS)))


@np.errstate(all="ignore")
def _det(A: np.ndarray, det: np.ndarray) -> np.ndarray | None:
    """0 marks a pivot in doubt, and NumPy has its own way to underflow."""
    _determinant(A, det)
    return not_finite(A, det, 4 / det)


_WORTH = Worth(least_work=1200, member_work=25, least_members=2, small_operands=1, small_elements=512**2)

LOOPS = [
    Loop("solve", "solve", "(m,m),(m,n)->(m,n)", screened(_SOLVE, False, by=_MATRIX_AND_RESULT), _WORTH),
    Loop("solve", "solve1", "(m,m),(m)->(m)", screened(_SOLVE, True, by=_MATRIX_AND_RESULT), _WORTH),
    Loop("inv", "inv", "(m,m)->(m,m)", screened(_INV, by=_MATRIX_AND_RESULT), _WORTH),
    Loop("det", "det", "(m,m)->()", _det, _WORTH._replace(least_work=3000)),
    Loop("slogdet", "slogdet", "(m,m)->(),()", screened(_SLOGDET, by=_MATRIX_AND_RESULT), _WORTH),
]
