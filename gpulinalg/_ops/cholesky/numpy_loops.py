"""Cholesky in place of NumPy's loops."""

from functools import partial

import numpy as np

from gpulinalg._core.batched import batched
from gpulinalg._cpu.numpy_loops import Loop, Run, Worth, either, screened
from gpulinalg._ops.cholesky import rules

_CHOLESKY = batched("cholesky", "A(n,n) -> L(n,n)", "upper", partial(rules.cholesky, check_errors=False))
_ROUNDING = 64 * np.finfo(float).eps  # of a pivot, for each row


def _cautious(upper: bool) -> Run:
    factor = screened(_CHOLESKY, upper)

    def run(A: np.ndarray, L: np.ndarray) -> np.ndarray | None:
        left = factor(A, L)
        with np.errstate(all="ignore"):
            return either(left, _has_pivot_in_doubt(A, L))

    return run


def _has_pivot_in_doubt(A: np.ndarray, L: np.ndarray) -> np.ndarray:
    """Whether NumPy's rounding might make one negative. A small pivot magnifies the errors of those after it."""
    n = A.shape[-1]
    shares = np.divide(L.diagonal(0, 1, 2).real.T ** 2, A.diagonal(0, 1, 2).real.T, order="C")
    doubted = shares.min(axis=0) ** 2 < n * _ROUNDING
    if doubted.any():
        doubted[doubted] = np.sort(shares[:, doubted], axis=0)[:2].prod(axis=0) < n * _ROUNDING
    return doubted


_WORTH = Worth(least_work=24_000, member_work=90, least_members=2)

LOOPS = [
    Loop("cholesky", "cholesky_lo", "(m,m)->(m,m)", _cautious(upper=False), _WORTH),
    Loop("cholesky", "cholesky_up", "(m,m)->(m,m)", _cautious(upper=True), _WORTH),
]
