"""Small well-conditioned operands for each linear-algebra function."""

import numpy as np

import gpulinalg as gl
from gpulinalg._core.operation import OPERATIONS

LINALG = [name for name, operation in OPERATIONS.items() if operation.signature]
LINALG.remove("solve_banded")  # its first argument is no array; tests/ops/banded has it
SOLVES = [name for name in LINALG if OPERATIONS[name].signature.rhs]


def normal(shape, dtype=np.float64, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def matrices(batch, n, dtype=np.float64):
    """Far from singular, as are their triangles, and in need of row swaps."""
    A = normal((*batch, n, n), dtype, seed=1) / n + 2 * np.eye(n, dtype=dtype)
    A[..., -1, 0] += 3
    return A


def call(name, batch=(5,), n=3, dtype=np.float64, rhs=None):
    """The operands and options of one call."""
    A = matrices(batch, n, dtype)
    if OPERATIONS[name].family == "cholesky":
        A = A @ A.conj().mT
    factor = {"LU": gl.lu_factor, "L": gl.cholesky}.get(OPERATIONS[name].operands[0])
    operands = list(parts(factor(A))) if factor else [A]
    if name == "solve_tridiagonal":
        operands = [np.diagonal(A, offset, -2, -1).copy() for offset in (-1, 0, 1)]
    if name in SOLVES:
        operands.append(normal((*batch, n, 2) if rhs is None else rhs, dtype))
    if OPERATIONS[name].family == "products":
        core = (n, 2) if name == "matmul" else (n,)
        operands = [A[..., 0] if name == "vecdot" else A, normal((*batch, *core), dtype)]
    return operands, {"upper": False} if name == "solve_triangular" else {}


def parts(results):
    return results if isinstance(results, tuple) else (results,)


def assert_same(results, expected):
    for result, wanted in zip(parts(results), parts(expected), strict=True):
        tolerance = 100 * np.finfo(wanted.dtype).eps if wanted.dtype.kind in "fc" else 0
        np.testing.assert_allclose(np.asarray(result), np.asarray(wanted), tolerance, tolerance, strict=True)
