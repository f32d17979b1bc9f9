"""Turns what the user passed into plain NumPy or CuPy arrays."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulinalg._errors import DTypeError, ShapeError
from gpulinalg._operation import Array, Operation
from gpulinalg._spec import Spec

_NUMBERS = (bool, int, float, complex)


def adopt(
    operation: Operation, operands: Sequence[Any], outs: Sequence[Any]
) -> tuple[tuple[Array, ...], tuple[Array, ...], Callable[[Array], Any] | None]:
    """Return the operands and targets as plain arrays, and what gives a result the caller's own type, if any."""
    arrays = tuple(as_operand(operation, name, value) for name, value in zip(operation.operands, operands, strict=True))
    targets = tuple(as_target(operation, name, value) for name, value in zip(operation.out_names, outs, strict=False))
    return arrays, targets, None


def as_operand(operation: Operation, name: str, value: Any) -> Array:
    if type(value) is np.ndarray or _is_cupy(value) or (operation.keeps_numbers and type(value) in _NUMBERS):
        return value
    _refuse_lossy(operation, name, value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"{operation.name}: {name} is not a rectangular array: {error}") from None


def as_target(operation: Operation, name: str, value: Any) -> Array:
    if not isinstance(value, np.ndarray) and not _is_cupy(value):
        raise TypeError(f"{operation.name}: {name} must be an array to write into; got {type(value).__name__}")
    return as_operand(operation, name, value)


def spec_of(array: Array) -> Any:
    """The `Spec` of a plain array, or the type of a Python number."""
    if type(array) in _NUMBERS:
        return type(array)
    device = "cpu" if isinstance(array, np.ndarray) else f"cuda:{array.device.id}"
    return Spec(array.shape, array.dtype, device, array.strides)


def _is_cupy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _refuse_lossy(operation: Operation, name: str, value: Any) -> None:
    if _holds_masked(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise DTypeError(f"{operation.name}: {name} is a masked array, whose mask would be lost. Pass {name}.filled().")
    if hasattr(value, "nnz"):
        raise DTypeError(
            f"{operation.name}: {name} is sparse, and only dense arrays are served. Pass {name}.toarray()."
        )


def _holds_masked(value: Any, masked: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, masked)
    # A row of plain numbers is not searched: `numpy.asarray` itself turns a masked scalar into NaN and warns.
    return bool(value) and type(value[0]) not in _NUMBERS and any(_holds_masked(item, masked) for item in value)
