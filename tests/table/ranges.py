"""The rows of `linspace` and `logspace`, judged in exact or 50-digit arithmetic."""

import cmath
import decimal
import functools
import itertools
import math
from fractions import Fraction

import numpy as np

import gpulinalg as gl
from tests.table.row import Refusal, Row, Sample

INTEGERS = tuple(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
DTYPES = (*INTEGERS, *map(np.dtype, ["float16", "float32", "float64", "complex64", "complex128"]))

_KINDS = ("number", "host", "device")
_COUNTS = (0, 1, 2, 23)
_BASES = (10.0, 2, 0.5, 1, -3)
_DIGITS = decimal.Context(prec=50, traps=[])


def number(value):
    return value.item() if isinstance(value, np.ndarray | np.generic) else value


def exact_line(start, stop, num, endpoint):
    start, stop = Fraction(start), Fraction(stop)
    return [start + (stop - start) * index / max(num - endpoint, 1) for index in range(num)]


@functools.cache
def exact_power(base, exponent):
    """A Fraction, or None where the power is not real."""
    if exponent.denominator == 1:
        return Fraction(base) ** exponent
    if base < 0:
        return None
    return Fraction(_DIGITS.power(decimal.Decimal(base), _DIGITS.divide(exponent.numerator, exponent.denominator)))


def fits(points, dtype):
    limits = np.iinfo(dtype)
    return all(point is not None and limits.min <= math.floor(point) <= limits.max for point in points)


def _samples(dtype, scope, ends, bases, keep):
    """The full product. A GPU takes it in steps that share no factor with the number of any argument's values."""
    counts = _COUNTS if scope.thorough else (5,)
    calls = [call for call in itertools.product(ends, counts, (True, False), bases) if keep(*call)]
    product = list(itertools.product(calls, itertools.product(_KINDS, repeat=2)))
    if not scope.thorough:
        product = [(calls[0], ("device", "device")), (calls[-1], ("number", "device"))]
    elif scope.device != "cpu":
        product = product[:: 7 if len(bases) == 1 else 23]
    else:  # where "host" and "device" are one
        product = [(call, kinds) for call, kinds in product if "host" not in kinds]
    for (pair, num, endpoint, base), kinds in product:
        args = [value if kind == "number" else np.array(value) for value, kind in zip(pair, kinds, strict=True)]
        options = {"num": num, "endpoint": endpoint, "dtype": dtype} | ({} if base is None else {"base": base})
        options |= {} if "device" in kinds else {"device": scope.device}
        yield Sample(*args, on_host=[at for at, kind in enumerate(kinds) if kind == "host"], **options)


def linspace_samples(dtype, scope):
    ends = [(0, 30), (7, 0), (3, 3), (0.5, 99.25), (2.0, 120.75), (-50, 47), (-3.7, 4)]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        ends += [(limits.min, limits.max), (limits.max, limits.min + 1), (limits.max - 9, limits.max)]
    else:
        limits = np.finfo(dtype)
        huge, tiny = float(limits.max), float(limits.smallest_subnormal)
        ends += [(-huge, huge), (huge, huge / 2), (-3 * tiny, 30 * tiny), (0.1, 1e4)]
    ends += [(1 - 2j, 3), (-1, 0.5j), (2 + 1j, -4 - 7j)] * (dtype.kind == "c")
    return _samples(dtype, scope, ends, [None], lambda pair, *_: dtype.kind != "u" or min(pair) >= 0)


def logspace_samples(dtype, scope):
    ends = [(0, 2), (4, 0), (1, 1), (-2, 2.0), (0.25, 1.75)]
    ends += [(0, 18), (17, 39), (19, 63), (0.1, 18.3)] * (dtype != np.float16) + [(1 - 2j, 3), (-1, 0.5j)] * (
        dtype.kind == "c"
    )

    def keep(pair, num, endpoint, base):
        if dtype.kind in "iu":
            return fits((exact_power(base, exponent) for exponent in exact_line(*pair, num, endpoint)), dtype)
        return abs(base) ** max(map(abs, pair)) < float(np.finfo(dtype).max)

    return _samples(dtype, scope, ends, _BASES, keep)


def _arguments(sample):
    return *map(number, sample.args), sample.options["num"], sample.options["endpoint"]


@functools.lru_cache(maxsize=4096)
def _assert_line(points, dtype, start, stop, num, endpoint):
    exact = exact_line(start, stop, num, endpoint)
    whole = start == math.floor(start) and stop == math.floor(stop)
    slack = 0 if whole and dtype.kind in "iu" else Fraction(max(abs(start), abs(stop))) / 2**51
    if dtype.kind in "iu":
        assert all(
            math.floor(x - slack) <= point <= math.floor(x + slack) for point, x in zip(points, exact, strict=True)
        )
    else:
        limits = np.finfo(dtype)
        half_ulp, tiny = Fraction(float(limits.eps)) / 2, Fraction(float(limits.smallest_subnormal))
        for point, x in zip(points, exact, strict=True):
            assert abs(Fraction(point) - x) <= slack + max(half_ulp * abs(x), tiny / 2)
    rounded = math.floor if dtype.kind in "iu" else dtype.type
    assert num == 0 or points[0] == rounded(start)
    assert num < 2 or not endpoint or points[-1] == rounded(stop)
    assert list(points) == sorted(points, reverse=stop < start)


def assert_linspace(result, start, stop, num, endpoint):
    assert result.shape == (num,)
    _assert_line(tuple(result.real.tolist()), result.real.dtype, start.real, stop.real, num, endpoint)
    if result.dtype.kind == "c":
        _assert_line(tuple(result.imag.tolist()), result.imag.dtype, start.imag, stop.imag, num, endpoint)


@functools.lru_cache(maxsize=4096)
def _assert_powers(points, dtype, start, stop, num, endpoint, base):
    if dtype.kind in "iu":
        for point, exponent in zip(points, exact_line(start, stop, num, endpoint), strict=True):
            power = exact_power(base, exponent)
            slack = 0 if exponent.denominator == 1 and base == int(base) else abs(power) / 2**50
            assert math.floor(power - slack) <= point <= math.floor(power + slack)
        return
    # The exponents of float ranges are doubles.
    real, imag = (
        np.linspace(*pair, num, endpoint).tolist() for pair in [(start.real, stop.real), (start.imag, stop.imag)]
    )
    eps, tiny = float(np.finfo(dtype).eps), float(np.finfo(dtype).smallest_subnormal)
    for point, x, y in zip(points, real, imag, strict=True):
        power = exact_power(base, Fraction(x))
        if dtype.kind == "c" and (y or power is None):
            exponent = complex(x, y) * cmath.log(base)
            assert abs(point - cmath.exp(exponent)) <= (eps + 2**-50 * (1 + abs(exponent))) * abs(point)
        elif power is None:
            assert math.isnan(point)
        elif x == int(x) and abs(x) <= 22 and eps == 2**-52:
            assert point == float(power)
        else:
            assert abs(point - float(power)) <= (eps / 2 + 2**-51) * abs(power) + tiny


def assert_logspace(result, start, stop, num, endpoint, base):
    assert result.shape == (num,)
    _assert_powers(tuple(result.tolist()), result.dtype, start, stop, num, endpoint, base)


def check_linspace(sample, result, backend):
    assert result.dtype == sample.options["dtype"]
    assert_linspace(result, *_arguments(sample))


def check_logspace(sample, result, backend):
    assert result.dtype == sample.options["dtype"]
    assert_logspace(result, *_arguments(sample), sample.options["base"])


def _refusals(device):
    zero = np.array(0.0)
    yield Refusal(Sample(zero, 1, -1), ValueError, "num .*negative; got -1")
    yield Refusal(Sample(zero, 1, 50.0), TypeError, "num .*integer; got 50.0")
    yield Refusal(Sample(zero, 1, endpoint="no"), TypeError, "endpoint .*'no'")
    yield Refusal(Sample(np.zeros(1), 1), gl.ShapeError, r"start .*0-d array; got shape \(1,\)")
    yield Refusal(Sample(zero, [1, 2]), gl.ShapeError, r"stop .*0-d array; got shape \(2,\)")
    yield Refusal(Sample(zero, "1"), gl.DTypeError, "stop has dtype")
    yield Refusal(Sample(zero, 1j, dtype=float), gl.DTypeError, "stop is complex.*float64")
    yield Refusal(Sample(np.array(0j), 1, dtype=int), gl.DTypeError, "start is complex.*int64")
    yield Refusal(Sample(zero, 1, device="gpu"), gl.DeviceError, "device must be .*'gpu'")
    yield Refusal(Sample(zero, 10**400), OverflowError, "stop .*too large", needs_values=True)
    for dtype in bool, object, "M8[s]", np.dtype(float).newbyteorder(), "float65", [("x", "f8")]:
        yield Refusal(Sample(zero, 1, dtype=dtype), gl.DTypeError, "dtype must be")
    if device != "cpu":
        yield Refusal(Sample(0, zero, device="cpu"), gl.DeviceError, 'stop is on cuda:0 but device is "cpu"')
        yield Refusal(Sample(0, zero, device="cuda:1"), gl.DeviceError, 'stop is on cuda:0 but device is "cuda:1"')


def _overflows(device, calls):
    for start, stop, num, dtype, options, match in calls:
        for first in start, np.array(start):
            sample = Sample(first, stop, num, dtype=dtype, device=device, **options)
            yield Refusal(sample, OverflowError, f"{match}.*{np.dtype(dtype)}", needs_values=True)


def linspace_refusals(device):
    yield from _refusals(device)
    calls = [
        (0, 300, 4, "u1", {}, "point 3 is 300"),
        (-1, 5, 1, "u8", {}, "point 0 is -1"),
        (-0.5, 5, 3, "u1", {}, "point 0 is -0.5"),
        (0, 257, 300, "u1", {"endpoint": False}, "point 299"),
        (0, 2**63, 3, "i8", {}, "point 2"),
        (0, -(2**63) - 1, 3, "i8", {}, "point 2"),
        (0, 2**64, 3, "u8", {}, "point 2"),
        (0, 2**64 + 5, 2, "u1", {}, "point 1"),
        (0, 2**200, 3, "i8", {"endpoint": False}, "point 2"),
        (0.5, 2.0**63, 3, "i8", {}, "point 2"),
        (0, math.inf, 3, "i8", {}, "point 2 is inf"),
        (0, math.nan, 3, "i8", {"endpoint": False}, "point 2 is nan"),
    ]
    yield from _overflows(device, calls)


def logspace_refusals(device):
    yield from _refusals(device)
    yield Refusal(Sample(0, 1, base=2j), gl.DTypeError, "base must be real")
    yield Refusal(Sample(0, 1, base=[2, 3]), gl.ShapeError, r"base .*\(2,\)")
    calls = [
        (0, 19, 20, "i8", {}, "point 19 is 1e"),
        (63, 0, 5, "i8", {"base": 2}, "point 0"),
        (0, 64, 2, "u8", {"base": 2}, "point 1"),
        (0, 65, 2, "u8", {"base": 3}, "point 1"),
        (0, 400, 2, "i8", {}, "point 1 is inf"),
        (0, 4, 5, "u1", {"base": -2}, "point 1 is -2"),
        (0, 2, 5, "i8", {"base": -2}, "point 1 is nan"),
        (-1, 1, 3, "i8", {"base": 0}, "point 0 is inf"),
    ]
    yield from _overflows(device, calls)


ROWS = [
    Row(gl.linspace, linspace_samples, check_linspace, linspace_refusals, DTYPES),
    Row(gl.logspace, logspace_samples, check_logspace, logspace_refusals, DTYPES),
]
