"""The rows of the singular value decomposition."""

from functools import partial

import gpulinalg as gl
from tests.support.matrices import gaussian
from tests.support.singular_values import assert_svd, assert_values
from tests.table import refusals, shapes
from tests.table.linalg import with_broadcast_view
from tests.table.row import Row, Sample


def _matrices(dtype, scope):
    """Beyond the lanes' sizes all is LAPACK's, and the largest samples would only take time."""
    return [gaussian(shape, dtype) for shape in shapes.any_matrix(dtype, scope) if min(shape[-2:]) <= 65]


def svd_samples(dtype, scope):
    turns = enumerate(_matrices(dtype, scope), "fdFD".index(dtype.char))
    samples = (Sample(A, full_matrices=turn % 3 == 1 and max(A.shape[-2:]) <= 128) for turn, A in turns)
    return with_broadcast_view(samples, 2)


def svdvals_samples(dtype, scope):
    return with_broadcast_view(map(Sample, _matrices(dtype, scope)), 2)


def check_svd(sample, result, backend):
    assert_svd(sample.args[0], result, sample.options["full_matrices"])


def check_svdvals(sample, S, backend):
    assert_values(sample.args[0], S)


ROWS = [
    Row(gl.svd, svd_samples, check_svd, partial(refusals.of, gl.svd)),
    Row(gl.svdvals, svdvals_samples, check_svdvals, partial(refusals.of, gl.svdvals)),
]
