"""LU in place of NumPy's loops.

The calls are cautious: a member fails if a pivot is within rounding of zero, where NumPy's own might be zero or not.
"""

import numpy as np

from gpulinalg._core.batched import Call, batched
from gpulinalg._core.checks import Checked
from gpulinalg._cpu.numpy_loops import Loop, Worth, either, screened
from gpulinalg._ops.lu.rules import DET, GESV, INV, SLOGDET

_CAUTIOUS = 1.0  # any tolerance but 0
_LEAST_NORMAL = np.finfo(float).tiny


def _slogdet_rule(call: Call) -> Checked:
    call.declare("logabsdet", dtype=call.real_dtype)
    return call.done(SLOGDET, tolerance=_CAUTIOUS)


_SOLVE = batched(
    "solve", "A(n,n), B(n,k?) -> X(n,k?)", "vector", lambda call, vector: call.done(GESV, tolerance=_CAUTIOUS)
)
_INV = batched("inv", "A(n,n) -> X(n,n)", "", lambda call: call.done(INV, inverse="X", tolerance=_CAUTIOUS))
_SLOGDET = batched("slogdet", "A(n,n) -> sign(), logabsdet()", "", _slogdet_rule)
_screened_det = screened(batched("det", "A(n,n) -> det()", "", lambda call: call.done(DET, tolerance=_CAUTIOUS)))


def _det(A: np.ndarray, det: np.ndarray) -> np.ndarray | None:
    """0 marks a pivot in doubt, and NumPy has its own way to underflow."""
    left = _screened_det(A, det)
    with np.errstate(all="ignore"):
        return either(left, abs(det) < _LEAST_NORMAL)


_WORTH = Worth(least_work=1200, member_work=25, least_members=2, lone_elements=512**2)

LOOPS = [
    Loop("solve", "solve", "(m,m),(m,n)->(m,n)", screened(_SOLVE, False), _WORTH),
    Loop("solve", "solve1", "(m,m),(m)->(m)", screened(_SOLVE, True), _WORTH),
    Loop("inv", "inv", "(m,m)->(m,m)", screened(_INV), _WORTH),
    Loop("det", "det", "(m,m)->()", _det, _WORTH._replace(least_work=3000)),
    Loop("slogdet", "slogdet", "(m,m)->(),()", screened(_SLOGDET), _WORTH),
]
