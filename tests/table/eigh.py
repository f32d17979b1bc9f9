"""The rows of `eigh` and `eigvalsh`. What must not be read is NaN."""

from functools import partial

import numpy as np

import gpulinalg as gl
from tests.support import eigenpairs
from tests.support.hermitian import only_what_is_read
from tests.support.matrices import gaussian
from tests.table import refusals, shapes
from tests.table.linalg import with_broadcast_view
from tests.table.row import Refusal, Row, Sample


def samples(dtype, scope):
    turns = enumerate(shapes.square(dtype, scope), "fdFD".index(dtype.char))
    uppers = ((shape, turn % 3 == 1) for turn, shape in turns)
    return with_broadcast_view(
        (Sample(only_what_is_read(gaussian(shape, dtype), upper), UPLO="LU"[upper]) for shape, upper in uppers), 2
    )


def check_eigh(sample, result, backend):
    eigenpairs.assert_eigenpairs(sample.args[0], *result, sample.options.get("UPLO", "L"))


def check_eigvalsh(sample, values, backend):
    eigenpairs.assert_eigenvalues(sample.args[0], values, sample.options.get("UPLO", "L"))


def refused(function, device):
    yield from refusals.of(function, device)
    for unknown in ("lower", "", None, True):
        yield Refusal(Sample(np.eye(3), UPLO=unknown), ValueError, f"UPLO .*'L' or 'U'.*{unknown!r}")


ROWS = [
    Row(gl.eigh, samples, check_eigh, partial(refused, gl.eigh)),
    Row(gl.eigvalsh, samples, check_eigvalsh, partial(refused, gl.eigvalsh)),
]
