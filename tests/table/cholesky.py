"""The rows of Cholesky, and of `solve` and `inv` through it. What must not be read is NaN."""

from functools import partial

import gpulinalg as gl
from tests.support import hermitian, residuals
from tests.support.hermitian import only_what_is_read, positive_definite
from tests.support.matrices import gaussian
from tests.table import refusals, shapes
from tests.table.linalg import EITHER, with_broadcast_view, with_info
from tests.table.row import Row, Sample


def matrices(shape, dtype, upper=False):
    return only_what_is_read(positive_definite(shape, dtype), upper)


def factors(shape, dtype, upper):
    return hermitian.one_triangle(hermitian.lapack_factor(positive_definite(shape, dtype), upper), upper)


def square_samples(make, dtype, scope):
    turns = enumerate(shapes.square(dtype, scope), "fdFD".index(dtype.char))
    uppers = ((shape, turn % 3 == 1) for turn, shape in turns)
    return with_broadcast_view((Sample(make(shape, dtype, upper), upper=upper) for shape, upper in uppers), 2)


def cholesky_solve_samples(dtype, scope):
    samples = []
    for A, B, options in shapes.systems(dtype, scope, left=[True], check_errors=EITHER, upper=EITHER):
        del options["left"]
        samples.append(Sample(factors(A, dtype, options["upper"]), gaussian(B, dtype, 1), **options))
    return with_broadcast_view(samples, 2)


def solve_samples(dtype, scope):
    samples = (
        Sample(matrices(A, dtype), gaussian(B, dtype, 1), assume_a="pos", **options)
        for A, B, options in shapes.systems(dtype, scope)
    )
    return with_broadcast_view(samples, 2)


def inv_samples(dtype, scope):
    samples = (Sample(matrices(shape, dtype), assume_a="pos") for shape in shapes.square(dtype, scope))
    return with_broadcast_view(samples, 2)


def check_cholesky(sample, factor, backend):
    hermitian.assert_factor(sample.args[0], factor, sample.options.get("upper", False))


def check_solution(whole, sample, X, backend):
    """`whole` makes the matrix of the first operand."""
    (first, B), options = sample.args, sample.options
    assert X.dtype == first.dtype
    A = whole(first, options.get("upper", False))
    residuals.assert_solves(A, B, X, left=options.get("left", True), vector=options.get("vector", False))


def check_inverse(whole, sample, inverse, backend):
    (first,) = sample.args
    assert inverse.dtype == first.dtype
    residuals.assert_inverse(whole(first, sample.options.get("upper", False)), inverse)


def _on_factors(function, samples, check):
    return Row(
        function,
        samples,
        partial(check, hermitian.multiply_out),
        partial(refusals.of, function),
        batch_changes_bits=True,
    )


def _factoring(function, samples, check, **fixed):
    failure = gl.NotPositiveDefiniteError, "is not positive definite.*order 2"
    refused = partial(refusals.of, function, failure=failure, **fixed)
    return Row(function, samples, check, refused, batch_changes_bits=True, variant=fixed.get("assume_a", ""))


_check_solve, _check_inv = (partial(check, hermitian.hermitian) for check in (check_solution, check_inverse))

ROWS = [
    _factoring(gl.cholesky, partial(square_samples, matrices), check_cholesky),
    _factoring(gl.cholesky_ex, partial(square_samples, matrices), with_info(check_cholesky, "L")),
    _on_factors(gl.cholesky_solve, cholesky_solve_samples, check_solution),
    _on_factors(gl.cholesky_inverse, partial(square_samples, factors), check_inverse),
    _factoring(gl.solve, solve_samples, _check_solve, assume_a="pos"),
    _factoring(gl.solve_ex, solve_samples, with_info(_check_solve, "result"), assume_a="pos"),
    _factoring(gl.inv, inv_samples, _check_inv, assume_a="pos"),
    _factoring(gl.inv_ex, inv_samples, with_info(_check_inv, "inverse"), assume_a="pos"),
]
