"""What a rule returns, and the checks that every family of rules needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from gpulinalg._core.errors import DeviceError, DTypeError, ShapeError
from gpulinalg._core.sizes import same_shape
from gpulinalg._core.spec import Spec

# By class: another library's dtype may have the character and the kind of one of NumPy's.
_SERVED = frozenset(type(np.dtype(code)) for code in "?bBhHiIlLqQefdFD")


@dataclass(frozen=True)
class Checked:
    """A call that passed its rule."""

    results: tuple[Spec, ...]
    dtypes: tuple[np.dtype[Any] | None, ...]  # what each operand is converted to first; None leaves it alone
    problem: Any  # what the family's planner needs besides the layouts
    status: Spec | None = None  # one more array for the kernel to fill, which the caller does not get
    in_place: tuple[int, int] | None = None  # an operand and a result that may be the very same view


def is_served(dtype: np.dtype[Any]) -> bool:
    return type(dtype) in _SERVED


def promoted(*kinds: Any) -> np.dtype[Any]:
    """`numpy.result_type` without metadata, which a plan's key ignores, and which would so reach other calls."""
    return np.dtype(np.result_type(*kinds).type)


def require_numeric(name: str, dtype: np.dtype[Any]) -> None:
    if not is_served(dtype):
        raise DTypeError(
            f"{name} has dtype {dtype}, which cannot be converted without loss. "
            "It must hold NumPy's own booleans, integers, or real or complex floats of at most double precision."
        )


def require_flags(**flags: object) -> None:
    """Refuse such values as ``upper="L"``, which would count as true."""
    for name, flag in flags.items():
        if not isinstance(flag, Number | np.bool_) or flag not in (0, 1):
            raise TypeError(f"{name} must be True or False; got {flag!r}")


def common_device(operands: Mapping[str, Spec]) -> str:
    """The device that all operands lie on. Scalars on the CPU go with any."""
    placed = [(name, spec.device) for name, spec in operands.items() if spec.shape or spec.device != "cpu"]
    first, device = placed[0] if placed else ("", "cpu")
    for name, other in placed:
        if other != device:
            raise DeviceError(f"{first} is on {device} but {name} is on {other}. Move one of them to the other device.")
    return device


def require_out(name: str, given: Spec, wanted: Spec) -> None:
    if given.device != wanted.device:
        raise DeviceError(f"{name} is on {given.device} but the result is on {wanted.device}")
    if given.dtype != wanted.dtype:
        raise DTypeError(f"{name} must have dtype {wanted.dtype}; got {given.dtype}")
    if not same_shape(given.shape, wanted.shape):
        raise ShapeError(f"{name} must have shape {wanted.shape}; got {given.shape}")
