"""Cholesky in place of NumPy's loops."""

import math
from functools import partial

import numpy as np

from gpulinalg._core.batched import batched
from gpulinalg._cpu.numpy_loops import Loop, Run, Worth, unscreened
from gpulinalg._ops.cholesky import rules
from gpulinalg._ops.products.api import vecdot
from gpulinalg._ops.triangular.api import solve_triangular

_CHOLESKY = batched("cholesky", "A(n,n) -> L(n,n)", "upper", partial(rules.cholesky, check_errors=False))
_NEAR_ZERO = 1000 * np.finfo(float).eps  # for each row
_PROBES = 3


def _cautious(upper: bool) -> Run:
    factor = unscreened(_CHOLESKY, upper)

    @np.errstate(all="ignore")
    def run(A: np.ndarray, L: np.ndarray) -> np.ndarray | None:
        factor(A, L)
        return _in_doubt(A.diagonal(0, 1, 2).real, L.swapaxes(1, 2) if upper else L)

    return run


def _in_doubt(diagonal: np.ndarray, L: np.ndarray) -> np.ndarray | None:
    """The members that are not finite, or on which NumPy's rounding might fail.

    That takes a least eigenvalue near zero, once the diagonal is scaled to ones. The determinant is at most e times
    that eigenvalue, which clears most small matrices. Solving for a few arbitrary vectors then estimates it.
    """
    n = L.shape[-1]
    if n <= 16:
        shares = np.divide(np.square(L.diagonal(0, 1, 2).real.T, order="C"), diagonal.T, order="C")
        if shares.prod(axis=0).min() > n * _NEAR_ZERO:
            return None
    probes = np.sin(np.arange(1, _PROBES * n + 1) ** 2 * math.e).reshape(_PROBES, 1, n) * np.sqrt(diagonal)
    solutions = solve_triangular(L, probes, upper=False, vector=True, check_errors=False)
    return ~(vecdot(solutions, solutions).real.sum(axis=0) * (n * _NEAR_ZERO) < 1)


_WORTH = Worth(least_work=40_000, member_work=200, least_members=2)

LOOPS = [
    Loop("cholesky", "cholesky_lo", "(m,m)->(m,m)", _cautious(upper=False), _WORTH),
    Loop("cholesky", "cholesky_up", "(m,m)->(m,m)", _cautious(upper=True), _WORTH),
]
