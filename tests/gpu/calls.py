"""A call of every kind at one size, judged by the operation table's checks."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import Backend
from tests.support.cases import naming
from tests.support.matrices import gaussian, general, needing_no_pivots, triangular
from tests.table import ROWS, cholesky
from tests.table.row import Sample

AUTO, LOOPED, BATCHED, FUSED = (Backend("cuda", name) for name in ("auto", "looped", "batched", "fused"))
each_strategy = pytest.mark.parametrize("backend", [LOOPED, BATCHED, FUSED], ids=str)

_CHECKS = {(row.function, row.variant): row.check for row in ROWS}


def main_calls(n, dtype, batch):
    """One for each kind of result, and for each kind of matrix that is given."""
    A, many = general((batch, n, n), dtype), n + 35
    b, B = gaussian((batch, n, 1), dtype, 1), gaussian((batch, n, 3), dtype, 1)
    positive = cholesky.matrices(A.shape, dtype)
    return [
        (gl.lu_factor_ex, Sample(A)),
        (gl.solve_ex, Sample(A, b)),
        (gl.solve, Sample(A[0], gaussian((2, n, many), dtype, 1))),
        (gl.lu_solve, Sample(*residuals.lapack_factors(A), B, adjoint=True)),
        (gl.solve_triangular, Sample(triangular(A.shape, dtype, upper=True), B, upper=True)),
        (gl.inv_ex, Sample(A)),
        (gl.slogdet, Sample(A)),
        (gl.cholesky_ex, Sample(positive)),
        (gl.solve_ex, Sample(positive, b, assume_a="pos")),
        (gl.cholesky_solve, Sample(cholesky.factors(A.shape, dtype, upper=True), B, upper=True)),
        (gl.inv_ex, Sample(positive, assume_a="pos")),
    ]


def other_calls(n, dtype, batch):
    A, short = general((batch, n, n), dtype), n // 2 + 1
    factors, rows = residuals.lapack_factors(A), gaussian((batch, 2, n), dtype, 1)
    unit_lower = triangular(A.shape, dtype, upper=False, unitriangular=True)
    positive = cholesky.matrices(A.shape, dtype)
    return [
        (gl.lu_factor, Sample(general((batch, n, short), dtype))),
        (gl.lu_factor, Sample(general((batch, short, n), dtype))),
        (gl.lu_factor, Sample(needing_no_pivots(A.shape, dtype), pivot=False)),
        (gl.lu, Sample(A, p_indices=n % 2 == 1)),
        (gl.lu_unpack, Sample(*factors, p_indices=n % 2 == 0)),
        (gl.solve, Sample(A, rows, left=False)),
        (gl.solve, Sample(A[:2], gaussian((2, n, n + 35), dtype, 1))),
        (gl.lu_solve, Sample(*factors, rows, left=False, adjoint=True)),
        (gl.solve_triangular, Sample(unit_lower, rows.mT, upper=False, unitriangular=True)),
        (gl.lu_slogdet, Sample(*factors)),
        (gl.det, Sample(A)),
        (gl.rcond, Sample(A)),
        (gl.cholesky, Sample(cholesky.matrices(A.shape, dtype, upper=True), upper=True)),
        (gl.solve, Sample(positive, rows, left=False, assume_a="pos")),
        (gl.solve, Sample(positive[:2], gaussian((2, n, n + 35), dtype, 1), assume_a="pos")),
        (gl.cholesky_inverse, Sample(cholesky.factors(A.shape, dtype, upper=n % 2 == 0), upper=n % 2 == 0)),
    ]


def contractions():
    """Through the own kernel, cuBLAS, working copies and partial sums, and their results."""
    whole, long = np.arange(12).reshape(3, 4), np.arange(40_000)
    pairs = [(whole, whole), (1.0 * whole, 1.0 * whole), (whole, 1.0 * whole), (long, long)]
    return [(pair, np.inner(*pair)) for pair in pairs]


def checked_result(backend, function, sample):
    with naming(function, sample):
        result = backend.run(function, *sample.args, **sample.options)
        _CHECKS[function, sample.options.get("assume_a", "")](sample, result, backend)
    return result


def device_array_at(address, count, dtype):
    import cupy

    memory = cupy.cuda.UnownedMemory(address, count * np.dtype(dtype).itemsize, None)
    return cupy.ndarray(count, dtype, cupy.cuda.MemoryPointer(memory, 0))
