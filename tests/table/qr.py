"""The row of QR."""

import itertools

import numpy as np

import gpulinalg as gl
from tests.support.backends import Backend
from tests.support.matrices import general
from tests.support.orthogonal import assert_qr
from tests.support.residuals import assert_small, norm, roundoff, wide
from tests.table import refusals
from tests.table.linalg import with_broadcast_view
from tests.table.row import Refusal, Row, Sample

NO_BATCHED_ROUTINE = (Backend("cuda", "batched"),)


def any_shapes(scope):
    """Tall, square and wide, around the widths of blocks of columns, and at the limits of the own kernels."""
    if not scope.thorough:
        return [(3, 7, 3, 3), (2, 3, 7, 4), (5, 3, 6), *([(2, 3, 18, 18)] if scope.device == "cpu" else [])]
    shapes = [(37, 3, 3), (2, 1, 3, 5, 2), (2, 6), (3, 1, 1), (5, 17, 9), (2, 9, 20), (2, 32, 32)]
    if scope.device == "cpu":
        shapes += [(37, n, n) for n in (2, 4, 5, 7, 8, 9, 16)] + [(19, 1, 5), (19, 5, 1), (17, 65, 7), (9, 7, 65)]
        shapes += [(9, 33, 33), (3, 256, 16), (3, 16, 256), (3, 70, 33), (33, 70), (130, 130)]
    return [*shapes, (0, 3, 2), (2, 0, 3, 3), (3, 0, 0), (2, 0, 3), (2, 3, 0)]


def qr_samples(dtype, scope):
    modes = itertools.islice(itertools.cycle(["reduced", "complete", "reduced", "r"]), "fdFD".index(dtype.char), None)
    samples = (Sample(general(shape, dtype), mode=next(modes)) for shape in any_shapes(scope))
    return with_broadcast_view(samples, 2)


def check_qr(sample, result, backend):
    (A,), mode = sample.args, sample.options.get("mode", "reduced")
    *batch, m, n = A.shape
    k = m if mode == "complete" else min(m, n)
    if mode != "r":
        assert (result.Q.shape, result.R.shape) == ((*batch, m, k), (*batch, k, n))
        assert_qr(A, *result)
        return
    assert (result.shape, result.dtype) == ((*batch, k, n), A.dtype)
    assert not np.tril(result, -1).any()
    A, R = wide(A), wide(result)
    assert_small(norm(R.conj().mT @ R - A.conj().mT @ A), m * norm(A) * norm(A.mT) * roundoff(result.dtype))


def common_refusals(function, device, *operands):
    yield from refusals.of(function, device)
    if device != "cpu":
        yield Refusal(Sample(*operands, strategy="batched"), gl.StrategyError, "no batched QR")


def qr_refusals(device):
    yield from common_refusals(gl.qr, device, np.eye(3))
    for mode in ("raw", "R", None, ["r"]):
        yield Refusal(Sample(np.eye(3), mode=mode), ValueError, "mode .*'reduced', 'complete', 'r'; got")


ROWS = [Row(gl.qr, qr_samples, check_qr, qr_refusals, unserved=NO_BATCHED_ROUTINE)]
