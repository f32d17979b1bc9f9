"""`eigh` and the SVD in place of NumPy's loops."""

from typing import Any

import numpy as np

from gpulinalg._core.operation import OPERATIONS
from gpulinalg._cpu.numpy_loops import Loop, Run, Worth, unscreened

_EPS = np.finfo(float).eps


def _cautious(name: str, *options: Any, values: int = 1) -> Run:
    compute = unscreened(OPERATIONS[name], *options)

    @np.errstate(all="ignore")
    def run(*arrays: np.ndarray) -> np.ndarray | None:
        compute(*arrays)
        return _in_doubt(np.abs(arrays[values].T, order="C"), max(arrays[0].shape[1:]))

    return run


def _in_doubt(sizes: np.ndarray, rows: int) -> np.ndarray | None:
    """The members that are not finite, or whose rank for `pinv` and `matrix_rank` is up to rounding.

    Both of those take a value below 2 eps to be 0, and one above 4 `rows` eps to be none.
    """
    sizes /= np.maximum(np.maximum(sizes[0], sizes[-1]), np.finfo(float).tiny)
    if sizes.min() > 4 * rows * _EPS:
        return None
    return np.logical_not(np.all((sizes < 2 * _EPS) | (sizes > 4 * rows * _EPS), axis=0))


_WORTH = Worth(least_work=1200, member_work=30, least_members=4, most_elements=160**2)

LOOPS = [
    Loop("eigh", "eigh_lo", "(m,m)->(m),(m,m)", _cautious("eigh", "L"), _WORTH),
    Loop("eigh", "eigh_up", "(m,m)->(m),(m,m)", _cautious("eigh", "U"), _WORTH),
    Loop("eigvalsh", "eigvalsh_lo", "(m,m)->(m)", _cautious("eigvalsh", "L"), _WORTH),
    Loop("eigvalsh", "eigvalsh_up", "(m,m)->(m)", _cautious("eigvalsh", "U"), _WORTH),
    Loop("svdvals", "svd", "(m,n)->(p)", _cautious("svdvals"), _WORTH),
    Loop("svd", "svd_s", "(m,n)->(m,p),(p),(p,n)", _cautious("svd", False, values=2), _WORTH),
    Loop("svd", "svd_f", "(m,n)->(m,m),(p),(n,n)", _cautious("svd", True, values=2), _WORTH),
    Loop("eig", "eig", "(m,m)->(m),(m,m)", None),
    Loop("eigvals", "eigvals", "(m,m)->(m)", None),
]
