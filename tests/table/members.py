"""The rows of `matmul`, `matvec` and `vecdot`."""

from functools import partial

import numpy as np

import gpulinalg as gl
from tests.table.contract import DTYPES, assert_sums, values
from tests.table.row import Refusal, Row, Sample

# The shapes of A and B once any adjoint is taken, and whether each is.
_FEW = [((37, 3, 3), (37, 3, 2), 0, 1), ((2, 1, 9, 20), (3, 20, 17), 1, 0)]
_MORE = [
    ((5, 4), (4, 6), 0, 0),
    ((4,), (7, 4, 2), 1, 0),
    ((7, 2, 4), (4,), 0, 1),
    ((4,), (4,), 1, 1),
    ((70, 2, 2), (2, 2), 0, 1),
    ((6, 6), (70, 6, 6), 1, 1),
    ((3, 6, 200), (3, 200, 6), 0, 1),
    ((3, 6, 300), (3, 300, 6), 1, 0),
    ((2, 3, 5, 1), (3, 1, 4), 0, 0),
    ((2, 3, 0), (2, 0, 4), 0, 1),
    ((0, 3, 2), (2, 4), 0, 0),
    ((2, 0, 3), (1, 3, 4), 1, 0),
]
_LARGE = [((2, 130, 140), (2, 140, 135), *adjoints) for adjoints in [(0, 0), (1, 0), (0, 1)]]


def adjoint(array):
    """In memory of its own."""
    return np.array((array.mT if array.ndim > 1 else array).conj(), order="C", dtype=array.dtype)


def matmul_samples(dtype, scope):
    shapes = _FEW + _MORE * scope.thorough + _LARGE * (scope.thorough and scope.device == "cpu" and dtype.kind in "fc")
    for a, b, adjoint_a, adjoint_b in shapes:
        A, B = values(a, dtype, 0), values(b, dtype, 1)
        options = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
        yield Sample(adjoint(A) if adjoint_a else A, adjoint(B) if adjoint_b else B, **options)
    if scope.thorough:
        A = np.broadcast_to(values((3, 4), dtype, 0), (5, 3, 4))
        yield Sample(A, A, adjoint_b=True)
        for other in ("uint8", "complex64") if scope.device == "cpu" or dtype == "float64" else ():
            yield Sample(values((5, 4, 3), other, 0), values((5, 4, 2), dtype, 1), adjoint_a=True)


def matvec_samples(dtype, scope):
    shapes = [((37, 3, 3), (37, 3)), ((3, 9, 20), (4, 3, 20))]
    if scope.thorough:
        shapes += [((4, 4), (4, 4)), ((2, 5), (5,)), ((7, 2, 41), (41,)), ((2, 3, 0), (0,)), ((3, 2), (0, 2))]
    for a, x in shapes:
        yield Sample(values(a, dtype, 0), values(x, dtype, 1))


def vecdot_samples(dtype, scope):
    shapes = [((37, 3), (37, 3)), ((4, 1, 41), (3, 41))]
    if scope.thorough:
        shapes += [((5,), (5,)), ((9,), (6, 9)), ((6, 9), (9,)), ((2, 5000), (2, 5000)), ((3, 0), (0,)), ((0, 2), (2,))]
    for a, b in shapes:
        yield Sample(values(a, dtype, 0), values(b, dtype, 1))


def assert_product(result, A, B, adjoint_a=False, adjoint_b=False):
    assert_sums(result, adjoint(A) if adjoint_a else A, adjoint(B) if adjoint_b else B, np.matmul)


def check_matmul(sample, result, backend):
    assert_product(result, *sample.args, **sample.options)


def check_matvec(sample, result, backend):
    assert_sums(result, *sample.args, lambda A, x: (A @ x[..., None])[..., 0])


def check_vecdot(sample, result, backend):
    assert_sums(result, *sample.args, np.vecdot)


def operand_refusals(device, first, second):
    good = np.ones((3, 3))
    yield Refusal(Sample(np.ones(()), good), gl.ShapeError, rf"{first} must be a .*; got \(\)")
    yield Refusal(Sample(good, np.ones(())), gl.ShapeError, rf"{second} must .*; got \(\)")
    yield Refusal(
        Sample(np.ones((2, 3, 3, 3)), np.ones((4, 4, 3, 3))), gl.ShapeError, f"axes of {second} must broadcast"
    )
    if device != "cpu":
        yield Refusal(Sample(good, good, on_host=[1]), gl.DeviceError, f"{first} is on cuda.*{second} is on cpu")
        return
    yield Refusal(Sample(good.astype(object), good), gl.DTypeError, f"{first} has dtype object")
    yield Refusal(Sample(good, good.astype(str)), gl.DTypeError, f"{second} has dtype")
    yield Refusal(Sample(good, np.ma.masked_equal(good, 0)), TypeError, f"{second} .*masked")


def matmul_refusals(device):
    yield from operand_refusals(device, "A", "B")
    call = partial(Sample, np.ones((5, 2, 3)))
    yield Refusal(call(np.ones((5, 3))), gl.ShapeError, r"B must have shape \(3,\) or \(..., 3, n\).*use matvec")
    yield Refusal(call(np.ones((1, 4))), gl.ShapeError, r"got \(1, 4\)\.$")
    yield Refusal(call(np.ones((3, 4)), adjoint_a=True), gl.ShapeError, r"adjoint_a=True, so .*\(..., 2, n\)")
    yield Refusal(call(np.ones((3, 4)), adjoint_b=True), gl.ShapeError, r"\(..., n, 3\), with adjoint_b=True")
    for flag in "T", 2, None, [1]:
        yield Refusal(Sample(np.eye(2), np.eye(2), adjoint_a=flag), TypeError, "adjoint_a must be True or False")
        yield Refusal(Sample(np.eye(2), np.eye(2), adjoint_b=flag), TypeError, "adjoint_b must be True or False")


def matvec_refusals(device):
    yield from operand_refusals(device, "A", "x")
    yield Refusal(Sample(np.ones(3), np.ones(3)), gl.ShapeError, r"A must be a matrix.*got \(3,\)")
    yield Refusal(
        Sample(np.ones((2, 3)), np.ones((3, 1))), gl.ShapeError, r"x must have shape \(..., 3\); got \(3, 1\)"
    )


def vecdot_refusals(device):
    yield from operand_refusals(device, "a", "b")
    yield Refusal(
        Sample(np.ones((2, 3)), np.ones((2, 1))), gl.ShapeError, r"b must have shape \(..., 3\); got \(2, 1\)"
    )


ROWS = [
    Row(gl.matmul, matmul_samples, check_matmul, matmul_refusals, DTYPES),
    Row(gl.matvec, matvec_samples, check_matvec, matvec_refusals, DTYPES),
    Row(gl.vecdot, vecdot_samples, check_vecdot, vecdot_refusals, DTYPES),
]
