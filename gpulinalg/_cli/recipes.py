"""The parts from which the families make their peers' recipes."""

from functools import partial
from typing import Any

import numpy as np

from gpulinalg._cli.cases import Case
from gpulinalg._cli.workload import Function, Recipe
from gpulinalg._core.operation import Array

UNCHECKED = {"check_finite": False}


def linalg(name: str, **options: Any) -> Recipe:
    """A function of ``numpy.linalg``, or of its twin in the peer."""
    return lambda kit, case: partial(getattr(kit.xp.linalg, name), **options)


def direct(steps: Function) -> Recipe:
    """`steps` gets a `vendor.Direct`, and returns the results."""
    return lambda kit, case: kit.xp(steps, case) if case.is_plain else None


def scipy_takes(case: Case) -> bool:
    """Before 1.17, `solve` and `inv` have no compiled loop over the batch."""
    import scipy

    return case.batch == 1 or np.lib.NumpyVersion(scipy.__version__) >= "1.17.0"


def any_solve(case: Case, solve: Function) -> Function:
    """Serve `left`, `adjoint` and a shared matrix with a solver that takes LAPACK's `trans`."""
    adjoint = case.options.get("adjoint", False)

    def from_the_right(*arrays: Array) -> Array:
        rhs = arrays[-1].swapaxes(-1, -2)
        if adjoint:
            return solve(*arrays[:-1], rhs.conj(), trans=0).conj().swapaxes(-1, -2)
        return solve(*arrays[:-1], rhs, trans=1).swapaxes(-1, -2)

    return sharing(case, partial(solve, trans=2 * adjoint) if case.options.get("left", True) else from_the_right)


def sharing(case: Case, solve: Function) -> Function:
    """With one A for every B, a library does best on one long row of right-hand sides."""

    def joined(*arrays: Array) -> Array:
        rhs = arrays[-1]
        if not case.options.get("left", True):
            return solve(*arrays[:-1], rhs.reshape(-1, case.n)).reshape(rhs.shape)
        columns = solve(*arrays[:-1], rhs.swapaxes(0, 1).reshape(case.n, -1))
        return columns.reshape(case.n, case.batch, case.nrhs).swapaxes(0, 1)

    return joined if case.layout == "broadcast" and case.batch > 1 else solve
