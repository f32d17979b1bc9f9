"""Cholesky, and what is made of its factor."""

import importlib
from functools import partial
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.families.triangular import trsm
from gpulinalg._cli.recipes import UNCHECKED, direct, sharing
from gpulinalg._cli.workload import ANY_STRIDES, Function, Recipe, Toolkit, Workload, work
from gpulinalg._core.operation import Array


def positive_definite(data: Operands) -> Array:
    """With both triangles, as some peers read both."""
    members = data.near_identity()
    return data.batch_of((members + members.conj().mT) / 2)


def _factor(data: Operands) -> Array:
    return gl.cholesky_ex(positive_definite(data), upper=data.case.option("upper")).L


def _cupy_factor(kit: Toolkit, case: Case) -> Function | None:
    return None if case.option("upper") else kit.xp.linalg.cholesky


def _scipy_factor(kit: Toolkit, case: Case) -> Function:
    return kit.each(partial(kit.scipy.cholesky, lower=not case.option("upper"), **UNCHECKED))


def _jax_factor(kit: Toolkit, case: Case) -> Function:
    """Unlike ``jax.numpy``'s, this does not first average the two triangles."""
    factor = partial(importlib.import_module("jax.lax.linalg").cholesky, symmetrize_input=False)
    return (lambda a: factor(a.mT).mT) if case.option("upper") else factor


def _scipy_solve(kit: Toolkit, case: Case) -> Function:
    return sharing(case, kit.each(lambda L, B: kit.scipy.cho_solve((L, not case.option("upper")), B, **UNCHECKED)))


def _cupy_solve(kit: Toolkit, case: Case) -> Function:
    first, second = (0, 2)[:: -1 if case.option("upper") else 1]
    substitute = partial(kit.scipy.solve_triangular, lower=not case.option("upper"))
    return sharing(case, lambda L, B: substitute(L, substitute(L, B, trans=first), trans=second))


def _torch_solve(kit: Toolkit, case: Case) -> Function:
    return sharing(case, lambda L, B: kit.xp.cholesky_solve(B, L, upper=case.option("upper")))


def on_identity(recipe: Recipe) -> Recipe:
    def inverting(kit: Toolkit, case: Case) -> Function:
        solve, identity = recipe(kit, case), kit.xp.eye(case.n, dtype=case.dtype)
        assert solve
        return lambda L: solve(L, kit.xp.broadcast_to(identity, L.shape))

    return inverting


def potrf(on: Any) -> Array:
    """cuSOLVER has the batched routine too. It leaves the other triangle undefined."""
    n, a = on.case.n, on.a
    a.refill()
    if on.case.batch > 1:
        on.cusolver("potrfBatched")(on.triangle, n, a.pointers, n, on.info, on.case.batch)
    else:
        workspace = on.workspace("potrf", on.triangle, n, a.addresses[0], n)
        on.cusolver("potrf")(on.triangle, n, a.addresses[0], n, workspace.data.ptr, workspace.size, on.info)
    return a.array


def potrs(on: Any) -> Array:
    """The batched routine takes one right-hand side."""
    n, a, x = on.case.n, on.a, on.x
    if on.case.batch > 1 and on.nrhs > 1:
        return _substitute_twice(on)
    x.refill()
    if on.case.batch > 1:
        on.cusolver("potrsBatched")(on.triangle, n, 1, a.pointers, n, x.pointers, n, on.info, on.case.batch)
    else:
        on.cusolver("potrs")(on.triangle, n, on.nrhs, a.addresses[0], n, x.addresses[0], n, on.info)
    return x.array


def _substitute_twice(on: Any) -> Array:
    on.x.refill()
    for adjoint in (on.upper, not on.upper):
        trsm(True, on, adjoint=adjoint)
    return on.x.array


def _direct_factor(on: Any) -> Array:
    return (np.triu if on.upper else np.tril)(potrf(on))


WORKLOADS = {
    "cholesky": Workload(
        gl.cholesky,
        lambda data: [positive_definite(data)],
        work(1 / 3, passes=1.5),
        {
            "numpy": lambda kit, case: partial(np.linalg.cholesky, upper=case.option("upper")),
            "scipy": _scipy_factor,
            "cupy": _cupy_factor,
            "jax": _jax_factor,
            "torch": lambda kit, case: partial(kit.xp.linalg.cholesky_ex, upper=case.option("upper")),
            "cusolver": direct(_direct_factor),
        },
        loops="scipy",
        unusual={"upper": True},
        tuned=True,
    ),
    "cholesky_solve": Workload(
        gl.cholesky_solve,
        lambda data: [_factor(data), data.rhs()],
        work(passes=0.5),
        {
            "scipy jax": _scipy_solve,
            "cupy": _cupy_solve,
            "torch": _torch_solve,
            "cublas": direct(_substitute_twice),
            "cusolver": direct(potrs),
        },
        loops="scipy",
        unusual={"upper": True},
        layouts=(*ANY_STRIDES, "broadcast"),
        tuned=True,
    ),
    "cholesky_inverse": Workload(
        gl.cholesky_inverse,
        lambda data: [_factor(data)],
        work(2 / 3, passes=1.5),
        {
            "scipy jax": on_identity(_scipy_solve),
            "cupy": on_identity(_cupy_solve),
            "torch": lambda kit, case: partial(kit.xp.cholesky_inverse, upper=case.option("upper")),
            "cusolver": direct(potrs),
        },
        loops="scipy",
        unusual={"upper": True},
    ),
}
