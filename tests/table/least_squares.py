"""The rows of least squares and the pseudo-inverse."""

import itertools

import numpy as np

import gpulinalg as gl
from tests.support.matrices import gaussian, with_condition
from tests.support.pseudoinverses import assert_least_squares, assert_pseudoinverse
from tests.table.linalg import with_broadcast_view
from tests.table.qr import NO_BATCHED_ROUTINE, any_shapes, common_refusals
from tests.table.row import Refusal, Row, Sample


def matrices(shape, dtype):
    """Every third member lacks a row or a column."""
    A = with_condition(shape, dtype, 10) if all(shape) else np.zeros(shape, dtype)
    if A.size:
        members = A.reshape(-1, *shape[-2:])
        (members if shape[-2] < shape[-1] else members.mT)[1::3, 0] = 0
    return A


def lstsq_samples(dtype, scope):
    counts = itertools.cycle((1, 5, None, 2, 17, 1, 0) if scope.thorough else (2, None, 11))
    counts = itertools.islice(counts, "fdFD".index(dtype.char), None)
    systems = [(A, A[:-2], next(counts)) for A in any_shapes(scope)] + [((2, 1, 4, 3), (5,), 2)]
    for A in [(4, 3), (3, 4)] if scope.thorough else []:
        systems += [(A, (37,), None), (A, (2, 3), 9), ((3, *A), (), None), ((3, *A), (2, 1), 2), (A, (0,), 2)]
        systems += [(A, (3,), 0), (A, (), 300)]
    samples = (
        Sample(matrices(A, dtype), gaussian((*batch, A[-2]), dtype, 1), vector=bool(batch))
        if nrhs is None
        else Sample(matrices(A, dtype), gaussian((*batch, A[-2], nrhs), dtype, 1))
        for A, batch, nrhs in systems
    )
    return with_broadcast_view(samples, 2)


def pinv_samples(dtype, scope):
    return with_broadcast_view((Sample(matrices(shape, dtype)) for shape in any_shapes(scope)), 2)


def check_lstsq(sample, result, backend):
    (A, B), (X, residuals, rank) = sample.args, result
    if sample.options.get("vector") or B.ndim == 1:
        B, X, residuals = B[..., None], X[..., None], residuals[..., None]
    assert_least_squares(A, B, X, residuals, rank)


def refusals_of(function):
    def refused(device):
        operands = [np.eye(3)] * (2 if function is gl.lstsq else 1)
        yield from common_refusals(function, device, *operands)
        for rtol, error in [(-1, ValueError), (np.nan, ValueError), (1j, TypeError), (np.ones(2), TypeError)]:
            yield Refusal(Sample(*operands, rtol=rtol), error, "rtol must be")

    return refused


def _row(function, samples, check):
    return Row(function, samples, check, refusals_of(function), unserved=NO_BATCHED_ROUTINE)


ROWS = [
    _row(gl.lstsq, lstsq_samples, check_lstsq),
    _row(gl.pinv, pinv_samples, lambda sample, X, backend: assert_pseudoinverse(sample.args[0], X)),
]
