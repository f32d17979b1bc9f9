"""Cholesky in place of NumPy's loops."""

from functools import partial

import numpy as np

from gpulinalg._core.batched import batched
from gpulinalg._cpu.numpy_loops import Loop, Run, Worth, unscreened
from gpulinalg._ops.cholesky import rules

_CHOLESKY = batched("cholesky", "A(n,n) -> L(n,n)", "upper", partial(rules.cholesky, check_errors=False))
_ROUNDING = 64 * np.finfo(float).eps  # of a pivot, for each row


def _cautious(upper: bool) -> Run:
    factor = unscreened(_CHOLESKY, upper)

    @np.errstate(all="ignore")
    def run(A: np.ndarray, L: np.ndarray) -> np.ndarray | None:
        factor(A, L)
        return _in_doubt(A, L)

    return run


def _in_doubt(A: np.ndarray, L: np.ndarray) -> np.ndarray | None:
    """The members with a pivot that is not finite, or that NumPy's rounding might make negative.

    A small pivot magnifies the errors of those after it, so the two smallest count together.
    """
    least = A.shape[-1] * _ROUNDING
    shares = np.divide(np.square(L.diagonal(0, 1, 2).real.T, order="C"), A.diagonal(0, 1, 2).real.T, order="C")
    if shares.min() ** 2 > least:
        return None
    smallest = shares.min(axis=0)
    doubted, near = np.isnan(smallest), smallest**2 <= least
    doubted[near] = np.sort(shares[:, near], axis=0)[:2].prod(axis=0) <= least
    return doubted


_WORTH = Worth(least_work=24_000, member_work=90, least_members=2)

LOOPS = [
    Loop("cholesky", "cholesky_lo", "(m,m)->(m,m)", _cautious(upper=False), _WORTH),
    Loop("cholesky", "cholesky_up", "(m,m)->(m,m)", _cautious(upper=True), _WORTH),
]
