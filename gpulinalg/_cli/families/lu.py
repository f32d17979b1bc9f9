"""LU, and what is made of its factors."""

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.recipes import UNCHECKED, any_solve, direct, linalg, sharing
from gpulinalg._cli.workload import ANY_STRIDES, Function, Toolkit, Workload, work
from gpulinalg._core.operation import Array

_ANY_SHAPE = (*ANY_STRIDES, "tall", "wide")
_LARGEST_INVERTED = 32


def matrix(data: Operands) -> list[Array]:
    return [data.general()]


def _factors(data: Operands) -> list[Array]:
    return list(gl.lu_factor_ex(data.general())[:2])


def _scipy_solve(kit: Toolkit, case: Case) -> Function:
    def solve(*arrays: Array, trans: int) -> Array:
        return kit.each(lambda LU, pivots, B: kit.scipy.lu_solve((LU, pivots), B, trans, **UNCHECKED))(*arrays)

    return any_solve(case, solve)


def _torch_solve(kit: Toolkit, case: Case) -> Function:
    return sharing(case, partial(kit.xp.linalg.lu_solve, left=case.option("left"), adjoint=case.option("adjoint")))


def _unpack(factors: Array, pivots: Array) -> tuple[Array, Array, Array]:
    m, k = len(factors), len(pivots)
    permutation = scipy.linalg.lapack.dlaswp(np.eye(m), pivots).T
    return permutation, np.tril(factors[:, :k], -1) + np.eye(m, k), np.triu(factors[:k])


def _slogdet(factors: Array, pivots: Array) -> tuple[Array, Array]:
    diagonal, swaps = factors.diagonal(), np.count_nonzero(pivots != np.arange(len(pivots)))
    return (-1) ** swaps * np.sign(diagonal).prod(), np.log(np.abs(diagonal)).sum()


def _gecon(kit: Toolkit, case: Case) -> Function:
    """The transpose of a C-ordered matrix needs no reordering, and its norm by rows is the one asked for."""
    lange, getrf, gecon = kit.scipy.get_lapack_funcs(("lange", "getrf", "gecon"), dtype=case.dtype)
    return kit.each(lambda a: np.asarray(gecon(getrf(a.T)[0], lange("I", a.T), norm="I")[0]))


def _rcond_by_inverse(kit: Toolkit, case: Case) -> Function | None:
    """Only where gpulinalg inverts too, and a Python loop over `gecon` would be the slower."""
    return None if case.n > _LARGEST_INVERTED else lambda a: 1 / kit.xp.linalg.cond(a, 1).real


def getrf(batched: bool, on: Any) -> tuple[Array, Array]:
    n, pivots = on.case.n, on.pivots.data.ptr
    on.a.refill()
    if batched:
        on.cublas("getrfBatched")(n, on.a.pointers, n, pivots, on.info, on.case.batch)
    else:
        routine, workspace = on.cusolver("getrf"), on.workspace("getrf", n, n, on.a.addresses[0], n)
        for index, a in enumerate(on.a.addresses):
            routine(n, n, a, n, workspace.data.ptr, pivots + 4 * n * index, on.info)
    return on.a.array, on.pivots


def getrs(batched: bool, on: Any) -> Array:
    n, pivots, sizes = on.case.n, on.pivots.data.ptr, (on.constants.CUBLAS_OP_N, on.case.n, on.nrhs)
    on.x.refill()
    if batched:
        on.cublas("getrsBatched")(*sizes, on.a.pointers, n, pivots, on.x.pointers, n, on.host_info, on.case.batch)
    else:
        routine = on.cusolver("getrs")
        for index, (a, x) in enumerate(zip(on.a.addresses, on.x.addresses, strict=True)):
            routine(*sizes, a, n, pivots + 4 * n * index, x, n, on.info)
    return on.x.array


WORKLOADS = {
    "lu_factor": Workload(
        gl.lu_factor,
        matrix,
        work(2 / 3, passes=2),
        {
            "scipy cupy jax": lambda kit, case: kit.each(partial(kit.scipy.lu_factor, **UNCHECKED)),
            "torch": lambda kit, case: partial(
                kit.xp.linalg.lu_factor_ex, pivot=case.device == "cpu" or case.option("pivot")
            ),
            "cublas": direct(partial(getrf, True)),
            "cusolver": direct(partial(getrf, False)),
        },
        loops="scipy cupy cusolver",
        unusual={"pivot": False},
        layouts=_ANY_SHAPE,
        tuned=True,
    ),
    "lu_solve": Workload(
        gl.lu_solve,
        lambda data: [*_factors(data), data.rhs()],
        work(),
        {
            "scipy cupy jax": _scipy_solve,
            "torch": _torch_solve,
            "cublas": direct(partial(getrs, True)),
            "cusolver": direct(partial(getrs, False)),
        },
        loops="scipy cupy cusolver",
        unusual={"left": False, "adjoint": True},
        layouts=(*ANY_STRIDES, "broadcast"),
        by_columns=True,
        tuned=True,
    ),
    "det": Workload(
        gl.det,
        matrix,
        work(2 / 3),
        {"numpy cupy jax torch": linalg("det"), "scipy": lambda kit, case: partial(kit.scipy.det, **UNCHECKED)},
        tuned=True,
    ),
    "slogdet": Workload(gl.slogdet, matrix, work(2 / 3), {"numpy cupy jax torch": linalg("slogdet")}),
    "lu": Workload(
        gl.lu,
        matrix,
        work(2 / 3, passes=4),
        {"scipy jax": lambda kit, case: kit.each(partial(kit.scipy.lu, **UNCHECKED)), "torch": linalg("lu")},
        loops="scipy",
        layouts=_ANY_SHAPE,
    ),
    "lu_unpack": Workload(
        gl.lu_unpack,
        _factors,
        work(passes=4),
        {"torch": lambda kit, case: kit.xp.lu_unpack},
        reference=_unpack,
        layouts=_ANY_SHAPE,
        by_columns=True,
    ),
    "lu_slogdet": Workload(
        gl.lu_slogdet, _factors, lambda case: (case.batch * case.n, 0), {}, reference=_slogdet, by_columns=True
    ),
    "rcond": Workload(
        gl.rcond,
        matrix,
        work(2 / 3),
        {"scipy": _gecon, "numpy jax torch": _rcond_by_inverse},  # CuPy's takes no batch
        loops="scipy",
        reference=lambda a: 1 / np.linalg.cond(a, 1).real,
        agrees=lambda case, got, wanted: bool(np.all((got > 0.9 * wanted) & (got < 10 * wanted))),  # it may estimate
    ),
}
