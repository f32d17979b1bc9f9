"""The rows of the functions that factor or solve."""

from functools import partial

import numpy as np

import gpulinalg as gl
from tests.support import residuals
from tests.support.matrices import gaussian, general, needing_no_pivots, triangular
from tests.table import refusals, shapes
from tests.table.row import Row, Sample

EITHER = (True, False)


def matrices(shape, dtype, pivot=True):
    return (general if pivot else needing_no_pivots)(shape, dtype)


def repeated(array, core):
    """The first member, as a broadcast view of the whole batch's shape."""
    return np.broadcast_to(array[(slice(1),) * (array.ndim - core)], array.shape)


def with_broadcast_view(samples, *cores):
    """The samples, and the first of them again with each of its leading operands as a broadcast view."""
    first, *_ = samples = list(samples)
    views = [repeated(arg, core) for arg, core in zip(first.args, cores, strict=False)]
    return [*samples, first.replaced([*views, *first.args[len(views) :]])]


def square_samples(dtype, scope):
    return with_broadcast_view((Sample(general(shape, dtype)) for shape in shapes.square(dtype, scope)), 2)


def factor_samples(dtype, scope, unpacked=False):
    samples = []
    for turn, shape in enumerate(shapes.any_matrix(dtype, scope)):
        for pivot in EITHER if turn % 3 == 0 and scope.thorough else [scope.thorough or turn != 1]:
            options = {"p_indices": len(samples) % 2 == 1} if unpacked else {}
            samples.append(Sample(matrices(shape, dtype, pivot), pivot=pivot, **options))
    return with_broadcast_view(samples, 2)


def given_factors(shape, dtype):
    return residuals.lapack_factors(general(shape, dtype))


def lu_unpack_samples(dtype, scope):
    return [
        Sample(*given_factors(shape, dtype), p_indices=turn % 2 == 1, check_errors=turn % 3 != 1)
        for turn, shape in enumerate(shapes.any_matrix(dtype, scope))
    ]


def lu_slogdet_samples(dtype, scope):
    samples = (
        Sample(*given_factors(shape, dtype), check_errors=turn % 3 != 1)
        for turn, shape in enumerate(shapes.square(dtype, scope))
    )
    return with_broadcast_view(samples, 2)


def solve_samples(dtype, scope):
    samples = (
        Sample(matrices(A, dtype, options["pivot"]), gaussian(B, dtype, 1), **options)
        for A, B, options in shapes.systems(dtype, scope, pivot=EITHER)
    )
    return with_broadcast_view(samples, 2)


def lu_solve_samples(dtype, scope):
    samples = (
        Sample(*given_factors(A, dtype), gaussian(B, dtype, 1), **options)
        for A, B, options in shapes.systems(dtype, scope, check_errors=EITHER, adjoint=EITHER)
    )
    return with_broadcast_view(samples, 2, 1)


def triangular_samples(dtype, scope):
    samples = (
        Sample(triangular(A, dtype, **_pick(options, "upper", "unitriangular")), gaussian(B, dtype, 1), **options)
        for A, B, options in shapes.systems(dtype, scope, unitriangular=EITHER, upper=EITHER, adjoint=EITHER)
    )
    return with_broadcast_view(samples, 2)


def _pick(options, *names):
    return {name: options[name] for name in names if name in options}


def check_lu_factor(sample, result, backend):
    (A,) = sample.args
    assert result.LU.dtype == A.dtype
    residuals.assert_factors(A, result.LU, result.pivots)
    if not sample.options.get("pivot", True):
        assert (result.pivots == np.arange(1, min(A.shape[-2:]) + 1)).all()
    elif backend.pivots_like_lapack or A.dtype.kind == "f":
        residuals.assert_lapack_pivots(A, result.pivots)


def _permutation_matrix(P, dtype, p_indices):
    m = P.shape[-1]
    if p_indices:
        assert P.dtype == np.int32
        assert (np.sort(P) == np.arange(m)).all()
        return np.eye(m)[P]
    assert P.dtype == dtype
    assert ((P == 0) | (P == 1)).all()
    assert (P.sum(axis=-1) == 1).all()
    assert (P.sum(axis=-2) == 1).all()
    return P.real


def check_lu(sample, result, backend):
    (A,), (P, L, U) = sample.args, result
    m, n = A.shape[-2:]
    k = min(m, n)
    P = _permutation_matrix(P, A.dtype, sample.options.get("p_indices"))
    assert (L.shape[-2:], U.shape[-2:], L.dtype, U.dtype) == ((m, k), (k, n), A.dtype, A.dtype)
    assert (np.triu(L) == np.eye(m, k)).all()
    assert not np.tril(U, -1).any()
    residuals.assert_product(A, P @ (residuals.wide(L) @ U), A.dtype)
    if sample.options.get("pivot", True):
        largest = 2**0.5 if A.dtype.kind == "c" else 1  # complex pivots are ranked by |re| + |im|
        assert (abs(L) <= largest * (1 + 8 * residuals.roundoff(A.dtype))).all()
    else:
        assert (np.eye(m) == P).all()


def check_lu_unpack(sample, result, backend):
    LU, pivots = sample.args
    rows, L, U = residuals.unpack(LU, pivots)
    P = _permutation_matrix(result.P, LU.dtype, sample.options.get("p_indices"))
    assert np.array_equal(P, np.eye(LU.shape[-2])[rows].mT)
    np.testing.assert_array_equal(result.L, L, strict=True)
    np.testing.assert_array_equal(result.U, U, strict=True)


def _check_solution(A, sample, X):
    assert X.dtype == sample.args[0].dtype
    residuals.assert_solves(A, sample.args[-1], X, **_pick(sample.options, "left", "adjoint", "vector"))


def check_solve(sample, X, backend):
    _check_solution(sample.args[0], sample, X)


def check_lu_solve(sample, X, backend):
    _check_solution(residuals.multiply_out(*sample.args[:2]), sample, X)


def check_solve_triangular(sample, X, backend):
    _check_solution(residuals.triangle(sample.args[0], **_pick(sample.options, "upper", "unitriangular")), sample, X)


def check_inv(sample, inverse, backend):
    assert inverse.dtype == sample.args[0].dtype
    residuals.assert_inverse(sample.args[0], inverse)


def check_det(sample, det, backend):
    assert det.dtype == sample.args[0].dtype
    residuals.assert_det(sample.args[0], det)


def check_slogdet(sample, result, backend):
    A = sample.args[0]
    assert (result.sign.dtype, result.logabsdet.dtype) == (A.dtype, A.real.dtype)
    residuals.assert_slogdet(A if len(sample.args) == 1 else residuals.multiply_out(*sample.args), *result)


def check_rcond(sample, rcond, backend):
    assert rcond.dtype == sample.args[0].real.dtype
    residuals.assert_rcond(sample.args[0], rcond)


def with_info(check, field=None):
    """The check of an `_ex` form, whose other results are the plain form's."""

    def check_ex(sample, result, backend):
        np.testing.assert_array_equal(result.info, np.zeros(sample.args[0].shape[:-2], np.int32), strict=True)
        check(sample, result if field is None else getattr(result, field), backend)

    return check_ex


def _row(function, samples, check):
    return Row(function, samples, check, partial(refusals.of, function))


ROWS = [
    _row(gl.lu_factor, factor_samples, check_lu_factor),
    _row(gl.lu_factor_ex, factor_samples, with_info(check_lu_factor)),
    _row(gl.lu, partial(factor_samples, unpacked=True), check_lu),
    _row(gl.lu_unpack, lu_unpack_samples, check_lu_unpack),
    _row(gl.lu_solve, lu_solve_samples, check_lu_solve),
    _row(gl.lu_slogdet, lu_slogdet_samples, check_slogdet),
    _row(gl.solve, solve_samples, check_solve),
    _row(gl.solve_ex, solve_samples, with_info(check_solve, "result")),
    _row(gl.solve_triangular, triangular_samples, check_solve_triangular),
    _row(gl.inv, square_samples, check_inv),
    _row(gl.inv_ex, square_samples, with_info(check_inv, "inverse")),
    _row(gl.det, square_samples, check_det),
    _row(gl.slogdet, square_samples, check_slogdet),
    _row(gl.rcond, square_samples, check_rcond),
]
