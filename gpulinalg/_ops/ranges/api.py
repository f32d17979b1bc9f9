"""Evenly spaced numbers, and powers with evenly spaced exponents."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import DTypeLike

from gpulinalg._core.checks import Checked
from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.route import run
from gpulinalg._core.spec import device_label
from gpulinalg._ops.ranges import rules
from gpulinalg._ops.ranges.plan import gpu_meant_by, plan

_OPTIONS = ("num", "endpoint", "dtype", "device", "current_gpu")


def _normalise(function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    num = rules.as_count(function, arguments["num"], symbolic=True)
    device = device_label(arguments["device"])
    return {**arguments, "num": num, "device": device, "current_gpu": gpu_meant_by(device)}


def _row(name: str, operands: tuple[str, ...], rule: Callable[..., Checked]) -> Operation:
    normalise = partial(_normalise, name)
    return Operation(name, operands, _OPTIONS, rule, plan, keeps_numbers=True, elastic=True, normalise=normalise)


_LINSPACE = _row("linspace", ("start", "stop"), rules.linspace)
_LOGSPACE = _row("logspace", ("start", "stop", "base"), rules.logspace)


@_LINSPACE.defines
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    *,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    device: Any = None,
    out: Array | None = None,
) -> Array:
    """Evenly spaced numbers from `start` to `stop`.

    Floats hit both endpoints exactly, are monotonic, and do not overflow between finite endpoints. Integers are
    rounded down, and are exact between whole endpoints.

    Parameters
    ----------
    start : number or 0-d array
        The first point.
    stop : number or 0-d array
        The other endpoint. Either may lie on a GPU, and is then read there.
    num : int
        The number of points. With 1, the only point is `start`.
    endpoint : bool
        Whether `stop` is the last point, or the one that would follow it.
    dtype : dtype, optional
        Any integer, float or complex type. The default is NumPy's: that of the endpoints, and float64 for integers.
    device : str or device, optional
        ``"cpu"``, ``"cuda"``, ``"cuda:N"``, or a device of CuPy or PyTorch. The default is a GPU endpoint's device, and
        else the CPU. ``"cuda"`` is the GPU of an endpoint, and else the current one.
    out : array, optional
        Where to write the result.

    Returns
    -------
    points : array of shape (num,)
        On `device`.

    Raises
    ------
    OverflowError
        If a point does not fit an integer `dtype`. With a GPU endpoint, this check waits for the GPU.
    """
    num = num if type(num) is int else rules.as_count("linspace", num)
    device = None if device is None else device_label(device)
    return run(_LINSPACE, (start, stop), (num, endpoint, dtype, device, device and gpu_meant_by(device)), out)


@_LOGSPACE.defines
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    *,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DTypeLike | None = None,
    device: Any = None,
    out: Array | None = None,
) -> Array:
    """Powers of `base` whose exponents are evenly spaced from `start` to `stop`.

    Floats are ``base ** linspace(start, stop, ...)``, and are monotonic for a positive base. Integers are rounded
    down, and whole powers of a whole base are exact.

    Parameters
    ----------
    start : number or 0-d array
        The first exponent.
    stop : number or 0-d array
        The last exponent. Either may lie on a GPU, and is then read there.
    num : int
        The number of points. With 1, the only point is ``base ** start``.
    endpoint : bool
        Whether ``base ** stop`` is the last point, or the one that would follow it.
    base : real number or 0-d array
        Fractional powers of a negative base are NaN, unless `dtype` is complex.
    dtype : dtype, optional
        Any integer, float or complex type. The default is NumPy's: that of the endpoints, and float64 for integers.
    device : str or device, optional
        ``"cpu"``, ``"cuda"``, ``"cuda:N"``, or a device of CuPy or PyTorch. The default is a GPU endpoint's device, and
        else the CPU. ``"cuda"`` is the GPU of an endpoint, and else the current one.
    out : array, optional
        Where to write the result.

    Returns
    -------
    points : array of shape (num,)
        On `device`.

    Raises
    ------
    OverflowError
        If a point does not fit an integer `dtype`. With a GPU endpoint, this check waits for the GPU.
    """
    num = num if type(num) is int else rules.as_count("logspace", num)
    device = None if device is None else device_label(device)
    return run(_LOGSPACE, (start, stop, base), (num, endpoint, dtype, device, device and gpu_meant_by(device)), out)
