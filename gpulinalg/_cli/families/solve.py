"""`solve` and `inv`, for general matrices and, as ``solve_pos`` and ``inv_pos``, for positive definite ones."""

import functools
import importlib
from functools import partial
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.families import cholesky, lu
from gpulinalg._cli.recipes import UNCHECKED, any_solve, direct, linalg, scipy_takes, sharing
from gpulinalg._cli.workload import ANY_STRIDES, Function, Recipe, Toolkit, Workload, work
from gpulinalg._core.operation import Array

_LARGEST_LOOPS = 32  # beyond, people call LAPACK


def _plain(case: Case, solve: Function) -> Function:
    """From a solver that has no options."""
    return any_solve(case, lambda a, b, trans: solve(a.swapaxes(-1, -2) if trans else a, b))


def _numpy_solve(kit: Toolkit, case: Case) -> Function:
    return _plain(case, kit.xp.linalg.solve)


def _scipy_solve(assume_a: str) -> Recipe:
    def recipe(kit: Toolkit, case: Case) -> Function | None:
        return _plain(case, partial(kit.scipy.solve, assume_a=assume_a, **UNCHECKED)) if scipy_takes(case) else None

    return recipe


def _scipy_inv(kit: Toolkit, case: Case) -> Function | None:
    return partial(kit.scipy.inv, **UNCHECKED) if scipy_takes(case) else None  # since 1.17 it finds the structure


def _torch_solve(kit: Toolkit, case: Case) -> Function:
    return sharing(case, lambda a, b: kit.xp.linalg.solve_ex(a, b, left=case.option("left"))[0])


def _torch_solve_pos(kit: Toolkit, case: Case) -> Function:
    return _plain(case, lambda a, b: kit.xp.cholesky_solve(b, kit.xp.linalg.cholesky_ex(a)[0]))


def _jax_solve_pos(kit: Toolkit, case: Case) -> Function:
    return _plain(case, kit.each(lambda a, b: kit.scipy.cho_solve(kit.scipy.cho_factor(a, lower=True), b)))


def _cupy_solve_pos(kit: Toolkit, case: Case) -> Function:
    return _plain(case, importlib.import_module("cupyx.lapack").posv)


@functools.cache
def _elimination(numba: Any, n: int) -> Function:
    """The loops that people write for themselves, with partial pivoting, compiled for one size."""

    @numba.njit(error_model="numpy", fastmath={"contract"})
    def eliminate(A: Array, B: Array, X: Array, first: int, stop: int) -> None:
        a = np.empty((n, n + 1), A.dtype)
        for member in range(first, stop):
            for i in range(n):
                for j in range(n):
                    a[i, j] = A[member, i, j]
                a[i, n] = B[member, i]
            for k in range(n):
                pivot, largest = k, abs(a[k, k].real) + abs(a[k, k].imag)
                for i in range(k + 1, n):
                    size = abs(a[i, k].real) + abs(a[i, k].imag)
                    if size > largest:
                        pivot, largest = i, size
                for j in range(k, n + 1):
                    a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
                a[k, k] = inverse = np.reciprocal(a[k, k])
                for i in range(k + 1, n):
                    multiplier = a[i, k] * inverse
                    for j in range(k + 1, n + 1):
                        a[i, j] -= multiplier * a[k, j]
            for i in range(n - 1, -1, -1):
                total = a[i, n]
                for j in range(i + 1, n):
                    total -= a[i, j] * a[j, n]
                X[member, i] = a[i, n] = total * a[i, i]

    @numba.njit(parallel=True)
    def solve(A: Array, B: Array, X: Array, shares: int) -> None:
        for share in numba.prange(shares):
            eliminate(A, B, X, share * len(A) // shares, (share + 1) * len(A) // shares)

    return solve


def _numba_solve(kit: Toolkit, case: Case) -> Function | None:
    def solve(A: Array, B: Array) -> Array:
        X = np.empty_like(B)
        _elimination(kit.xp, case.n)(A, B[..., 0], X[..., 0], kit.xp.get_num_threads())
        return X

    return solve if case.is_plain and case.nrhs == 1 and case.batch > 1 and case.n <= _LARGEST_LOOPS else None


def _gesv(batched: bool, on: Any) -> Array:
    lu.getrf(batched, on)
    return lu.getrs(batched, on)


def _getri(on: Any) -> Array:
    lu.getrf(True, on)
    n = on.case.n
    on.cublas("getriBatched")(n, on.a.pointers, n, on.pivots.data.ptr, on.x.pointers, n, on.info, on.case.batch)
    return on.x.array


def _posv(on: Any) -> Array:
    cholesky.potrf(on)
    return cholesky.potrs(on)


_SOLVE = Workload(
    gl.solve,
    lambda data: [data.general(), data.rhs()],
    work(2 / 3),
    {
        "numpy cupy jax": _numpy_solve,
        "scipy": _scipy_solve("gen"),
        "torch": _torch_solve,
        "cublas": direct(partial(_gesv, True)),
        "cusolver": direct(partial(_gesv, False)),
    },
    other_ways={"numba": _numba_solve},
    loops="cusolver",
    unusual={"left": False, "pivot": False},
    layouts=(*ANY_STRIDES, "broadcast"),
    tuned=True,
)
_INV = Workload(
    gl.inv,
    lu.matrix,
    work(2, passes=2),
    {
        "numpy cupy jax": linalg("inv"),
        "scipy": _scipy_inv,
        "torch": linalg("inv_ex"),
        "cublas": direct(_getri),
        "cusolver": direct(partial(_gesv, False)),
    },
    loops="cusolver",
    tuned=True,
)
# A peer's LU often beats its Cholesky, or is all that it has.
_SOLVE_POS = Workload(
    gl.solve,
    lambda data: [cholesky.positive_definite(data), data.rhs()],
    work(1 / 3, passes=0.5),
    {**_SOLVE.peers, "cusolver": direct(_posv)},
    other_ways={
        "scipy": _scipy_solve("pos"),
        "torch": _torch_solve_pos,
        "jax": _jax_solve_pos,
        "cupy": _cupy_solve_pos,
    },
    options=lambda case: {"assume_a": "pos"},
    unusual={"left": False},
    layouts=_SOLVE.layouts,
    tuned=True,
)
_INV_POS = Workload(
    gl.inv,
    lambda data: [cholesky.positive_definite(data)],
    work(1, passes=1.5),
    {**_INV.peers, "cusolver": direct(_posv)},
    other_ways={
        "torch": lambda kit, case: lambda a: kit.xp.cholesky_inverse(kit.xp.linalg.cholesky_ex(a)[0]),
        "jax": cholesky.on_identity(_jax_solve_pos),
    },
    options=_SOLVE_POS.options,
)
WORKLOADS = {"solve": _SOLVE, "inv": _INV, "solve_pos": _SOLVE_POS, "inv_pos": _INV_POS}
