"""Hermitian eigenproblems."""

import importlib
from collections.abc import Callable
from functools import partial

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.recipes import UNCHECKED, linalg
from gpulinalg._cli.workload import Function, Recipe, Toolkit, Workload, is_close, work
from gpulinalg._core.operation import Array


def _hermitian(data: Operands) -> list[Array]:
    """Random eigenvalues that stay 1 / n apart, so that the vectors can be compared."""
    case, n = data.case, data.case.n
    Q = np.linalg.qr(data.noise(case.matrices, case.shape)).Q
    values = (2 * np.arange(n) + 1 + data.noise(case.matrices, (1, n)).real / 2) / n - 1
    members = ((Q * values) @ Q.conj().mT).astype(case.dtype)
    return [data.batch_of((members + members.conj().mT) / 2)]


def _agrees(case: Case, got: Array, wanted: Array) -> bool:
    """Vectors may differ in phase, and by the rounding error over the gap."""
    if got.ndim < 2 + (case.batch > 1):
        return is_close(case, got, wanted)
    overlaps = (wanted.conj() * got).sum(axis=-2, keepdims=True)
    return is_close(case, got, wanted * np.exp(1j * np.angle(overlaps)), terms=2 * case.n)


def _scipy(name: str, kit: Toolkit, case: Case) -> Function:
    return kit.each(partial(getattr(kit.scipy, name), driver="evd", **UNCHECKED))


def _jax(name: str, kit: Toolkit, case: Case) -> Function:
    """Without first averaging the two triangles."""
    eigh = partial(importlib.import_module("jax.numpy").linalg.eigh, symmetrize_input=False)
    return eigh if name == "eigh" else lambda A: eigh(A)[0]


def _workload(function: Function, cost: Callable[[Case], tuple[float, float]]) -> Workload:
    name = function.__name__
    peers: dict[str, Recipe] = {"scipy": partial(_scipy, name), "jax": partial(_jax, name)}
    peers["numpy cupy torch"] = linalg(name)
    return Workload(function, _hermitian, cost, peers, loops="scipy", agrees=_agrees, tuned=True)


# The least is the reduction to tridiagonal form, and the product of its reflectors with the vectors.
WORKLOADS = {"eigh": _workload(gl.eigh, work(10 / 3, 1.5)), "eigvalsh": _workload(gl.eigvalsh, work(4 / 3, 0.5))}
