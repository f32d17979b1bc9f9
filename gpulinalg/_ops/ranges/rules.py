"""The rules of `linspace` and `logspace`. An operand is a `Spec`, or the type of a Python number."""

import operator
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.checks import Checked, common_device, is_served, promoted, require_flags, require_numeric
from gpulinalg._core.errors import DeviceError, DTypeError, ShapeError
from gpulinalg._core.sizes import Size, as_size
from gpulinalg._core.spec import Spec, device_name

# The first point that does not fit, counted from 1, or else 0; and its value.
_MISFIT = (2,), np.float64


class Range(NamedTuple):
    function: str
    endpoint: bool
    dtype: np.dtype[Any]

    @property
    def of_powers(self) -> bool:
        return self.function == "logspace"

    def overflow(self, index: int, value: float) -> OverflowError:
        limits = np.iinfo(self.dtype)
        return OverflowError(
            f"{self.function}: point {index} is {value:.6g}, but dtype {self.dtype} holds only {limits.min} to "
            f"{limits.max}. Pass a wider dtype, or other endpoints."
        )


def as_count(function: str, num: Any, *, symbolic: bool = False) -> Size:
    """An int, so that ``2.0`` does not find the plan of ``2``."""
    try:
        return as_size(num) if symbolic else operator.index(num)
    except ShapeError:  # negative, which is for the rule to say
        return operator.index(num)
    except TypeError:
        raise TypeError(f"{function}: num must be an integer; got {num!r}") from None


def linspace(start: Any, stop: Any, **options: Any) -> Checked:
    return _range("linspace", {"start": start, "stop": stop}, **options)


def logspace(start: Any, stop: Any, base: Any, **options: Any) -> Checked:
    return _range("logspace", {"start": start, "stop": stop, "base": base}, **options)


def _range(
    function: str, operands: dict[str, Any], *, num: Size, endpoint: bool, dtype: Any, device: Any, current_gpu: int
) -> Checked:
    require_flags(endpoint=endpoint)
    if isinstance(num, int) and num < 0:
        raise ValueError(f"num counts the points, so it cannot be negative; got {num}")
    arrays = {name: spec for name, spec in operands.items() if isinstance(spec, Spec)}
    for name, spec in arrays.items():
        require_numeric(name, spec.dtype)
        if spec.shape:
            raise ShapeError(f"{name} must be a number or a 0-d array; got shape {spec.shape}")
    result = Spec((num,), _dtype(operands, dtype), _device(arrays, device, current_gpu))
    unseen = result.dtype.kind in "iu" and any(spec.device != "cpu" for spec in arrays.values())
    status = Spec(*_MISFIT, result.device) if unseen else None
    return Checked((result,), (None,) * len(operands), Range(function, bool(endpoint), result.dtype), status)


def _dtype(operands: dict[str, Any], asked: Any) -> np.dtype[Any]:
    # To NumPy, a Python number is weak and its type is not.
    kinds = {name: spec.dtype if isinstance(spec, Spec) else spec() for name, spec in operands.items()}
    complexes = [name for name, kind in kinds.items() if np.result_type(kind).kind == "c"]
    if "base" in complexes:
        raise DTypeError("base must be real; got a complex number")
    if asked is None:
        dtype = np.result_type(kinds["start"], kinds["stop"])
        return promoted(dtype if dtype.kind in "fc" else np.float64, kinds.get("base", 1.0))
    try:
        dtype = np.dtype(asked)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if not is_served(dtype) or dtype.kind == "b" or not dtype.isnative:
        raise DTypeError(
            "dtype must be one of NumPy's integer, float or complex types, of at most double precision and in "
            f"native byte order; got {asked!r}"
        )
    if complexes and dtype.kind != "c":
        raise DTypeError(f"{complexes[0]} is complex, so dtype must be complex64 or complex128; got {dtype}")
    return promoted(dtype)


def _device(arrays: dict[str, Spec], asked: Any, current_gpu: int) -> str:
    held = common_device(arrays)
    if asked is None:
        return held
    any_gpu = str(asked) == "cuda"
    device = f"cuda:{current_gpu}" if any_gpu else device_name(asked)
    if held == "cpu":
        return device
    if device != held and not any_gpu:
        name = next(name for name, spec in arrays.items() if spec.device == held)
        raise DeviceError(f'{name} is on {held} but device is "{device}". Leave device out, or move {name}.')
    return held
