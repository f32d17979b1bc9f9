"""The rows of `tensordot` and `inner`."""

from functools import partial

import numpy as np
import scipy.sparse

import gpulinalg as gl
from tests.support.backends import FLOATS
from tests.table.row import Refusal, Row, Sample

DTYPES = (*map(np.dtype, ["bool", "int8", "uint16", "int32", "int64", "float16"]), *FLOATS)

_FEW = [
    ((3, 4, 5), (4, 3, 2), ([1, 0], [0, 1])),
    ((3, 20, 9), (20, 7), (1, 0)),
    ((2, 1, 3), (3, 4), ([1, -1], [1, 0])),
]
_MORE = [
    ((3, 4, 5), (4, 5, 2), 2),
    ((6,), (6,), 1),
    ((3, 4), (3, 4), 2),
    ((5, 6), (6,), 1),
    ((6,), (6, 5), 1),
    ((2, 3), (4,), 0),
    ((2, 3), (4,), ([], [])),
    ((), (), 0),
    ((), (3, 2), 0),
    ((4, 3), (5, 4), (-2, -1)),
    ((4, 3), (3, 4), ([0, 1], [1, 0])),
    ((4, 30, 12), (4, 20, 12), ([0, 2], [0, 2])),
    ((2, 3, 2, 3, 2, 3), (3, 2, 3, 2, 3), ([1, 3], [2, 4])),
    ((4, 1), (5, 3), 1),
    ((4, 5), (1, 3), 1),
    ((2, 1, 5), (4, 1, 3), 2),
    ((4, 1), (1, 3), 1),
    ((3, 0), (0, 4), 1),
    ((3, 0), (1, 4), 1),
    ((3, 2, 0), (2, 0), 2),
    ((0, 3), (3, 4), 1),
    ((2, 700), (700,), 1),
]
_LARGE = [
    ((70, 90), (90, 80), 1),
    ((9, 60, 70), (60, 50), (1, 0)),
    ((40, 70, 30), (40, 50, 30), ([0, 2], [0, 2])),
    ((3, 5), (5, 2500), 1),
]


def values(shape, dtype, seed):
    """Integers fill their whole range, so that their products wrap."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.2)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return np.asarray(rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.kind == "c" else 0), dtype)


def tensordot_samples(dtype, scope):
    shapes = _FEW + _MORE * scope.thorough + _LARGE * (scope.thorough and scope.device == "cpu")
    for a, b, axes in shapes:
        yield Sample(values(a, dtype, 0), values(b, dtype, 1), axes=axes)
    if scope.thorough:
        for shape in (1, 4, 5), (3, 1, 5), (1, 1, 1):
            yield Sample(np.broadcast_to(values(shape, dtype, 0), (3, 4, 5)), values((4, 2), dtype, 1), axes=(1, 0))
        yield Sample(np.broadcast_to(values((9, 1), dtype, 0), (9, 40)), values((40,), dtype, 1), axes=1)


def inner_samples(dtype, scope):
    shapes = [((2, 3, 7), (4, 7)), ((9,), (9,)), ((), (3, 5))]
    if scope.thorough:
        shapes += [((3, 5), ()), ((), ()), ((4, 6), (6,)), ((6,), (2, 2, 6)), ((3, 1), (2, 1)), ((0,), (0,))]
        shapes += [((0, 3), (2, 3)), ((), (0,))]
    for a, b in shapes:
        yield Sample(values(a, dtype, 0), values(b, dtype, 1))
    if scope.thorough:
        yield Sample(values((), dtype, 0), values((3, 2), dtype, 1), on_host=[0])
        for other in ("uint8", "float32") if scope.device == "cpu" or dtype in FLOATS else ():
            yield Sample(values((3, 4), dtype, 0), values((2, 4), other, 1))


def paired_axes(a, b, axes):
    if isinstance(axes, int):
        return range(a.ndim - axes, a.ndim), range(axes)
    return [[int(axis) % operand.ndim for axis in np.ravel(side)] for operand, side in zip((a, b), axes, strict=True)]


def sum_of_products(a, b, axes):
    """`einsum` broadcasts an axis of size 1, and without `optimize` calls no BLAS."""
    of_a, of_b = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(*paired_axes(a, b, axes), strict=True):
        of_b[j] = i
    kept = [label for label in of_a + of_b if (label in of_a) != (label in of_b)]
    return np.einsum(a, of_a, b, of_b, kept)


def assert_contraction(result, a, b, axes):
    assert_sums(result, a, b, partial(sum_of_products, axes=axes))


def assert_sums(result, a, b, multiply):
    """`multiply` is the reference, and gets operands of one dtype."""
    dtype = np.result_type(a, b)
    a, b = a.astype(dtype), b.astype(dtype)
    if dtype.kind in "biu":
        np.testing.assert_array_equal(result, multiply(a, b), strict=True)
        return
    a, b = (operand.astype(np.promote_types(dtype, np.float64)) for operand in (a, b))
    expected = multiply(a, b)
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    # Rounding errors in a sum grow with the sizes of its terms. float16 is summed in float32, and rounded once.
    terms, limits = multiply(abs(a), abs(b)), np.finfo(dtype)
    allowed = 8 * np.finfo(np.promote_types(dtype, np.float32)).eps * terms + limits.eps * abs(expected)
    assert (abs(result - expected) <= allowed + limits.smallest_subnormal).all()


def check_tensordot(sample, result, backend):
    assert_contraction(result, *sample.args, sample.options["axes"])


def check_inner(sample, result, backend):
    a, b = sample.args
    assert_contraction(result, a, b, (-1, -1) if a.ndim and b.ndim else 0)


def operand_refusals(device):
    good = np.ones((3, 3))
    if device != "cpu":
        yield Refusal(Sample(good, good, on_host=[1]), gl.DeviceError, "a is on cuda.*b is on cpu")
        return
    yield Refusal(Sample(good.astype(object), good), gl.DTypeError, "a has dtype object")
    yield Refusal(Sample(good, good.astype(str)), gl.DTypeError, "b has dtype")
    yield Refusal(Sample(good, np.ma.masked_equal(good, 0)), TypeError, "b .*masked")
    yield Refusal(Sample(scipy.sparse.eye_array(3), good), TypeError, "a .*sparse")


def tensordot_refusals(device):
    yield from operand_refusals(device)
    call = partial(Sample, np.ones((2, 3)), np.ones((3, 3, 2)))
    yield Refusal(call(axes=-1), ValueError, "axes .*negative; got -1")
    yield Refusal(call(axes=3), gl.ShapeError, r"axes=3 .*\(2, 3\)")
    yield Refusal(call(axes=2), gl.ShapeError, r"axis 0 of a and axis 0 of b .*\(2, 3\).*\(3, 3, 2\)")
    yield Refusal(call(axes=([1, -1], [0, 1])), ValueError, "each axis of a at most once")
    yield Refusal(call(axes=([0, 1], [2, -1])), ValueError, "each axis of b at most once")
    yield Refusal(call(axes=([0, 1], [2])), gl.ShapeError, "as many axes")
    yield Refusal(call(axes=(2, 0)), gl.ShapeError, "axis 2 of a")
    yield Refusal(call(axes=(0, -4)), gl.ShapeError, "axis -4 of b")
    yield Refusal(call(axes=(1, 0, 0)), ValueError, r"axes .*\(1, 0, 0\)")
    for axes in 1.0, (1.0, 0), None, ([[1]], [[0]]):
        yield Refusal(call(axes=axes), TypeError, "axes must be")


def inner_refusals(device):
    yield from operand_refusals(device)
    for shape in (3, 2), (2, 1):
        yield Refusal(Sample(np.ones((2, 3)), np.ones(shape)), gl.ShapeError, r"b must have shape \(..., 3\)")


ROWS = [
    Row(gl.tensordot, tensordot_samples, check_tensordot, tensordot_refusals, DTYPES),
    Row(gl.inner, inner_samples, check_inner, inner_refusals, DTYPES),
]
