"""Turns what the user passed into plain NumPy or CuPy arrays."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulinalg._core.errors import DeviceError, ShapeError
from gpulinalg._core.foreign import library_of
from gpulinalg._core.foreign.library import Library, is_cupy, plain_spec
from gpulinalg._core.lossy import refuse_lossy
from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.spec import Spec

_NUMBERS = (bool, int, float, complex)


def adopt(
    operation: Operation, operands: Sequence[Any], outs: Sequence[Any]
) -> tuple[tuple[Array, ...], tuple[Array, ...], Library | None]:
    """Return the operands and targets as plain arrays, and the other library that lent some, if one did."""
    arrays, targets, lenders = [], [], {}
    for name, value in zip(operation.operands, operands, strict=True):
        who = f"{operation.name}: {name}"
        if library := _lender(who, value):
            lenders[name] = library
        arrays.append(library.borrow(who, value) if library else _plain(operation, who, value))
    for name, value in zip(operation.out_names, outs, strict=False) if outs else ():
        who = f"{operation.name}: {name}"
        if library := _lender(who, value):
            lenders[name] = library
        targets.append(library.borrow_target(who, value) if library else _plain_target(operation, who, value))
    return tuple(arrays), tuple(targets), _only(operation, lenders) if lenders else None


def specs_of(operation: Operation, operands: Sequence[Any], out: Any) -> tuple[list[Any], list[Spec]]:
    """The `Spec`s of the operands and the targets, each of which may be one already."""

    def described(plain: Callable[..., Any], name: str, value: Any) -> Any:
        if isinstance(value, Spec):
            return value
        who = f"{operation.name}: {name}"
        library = _lender(who, value)
        return library.spec(who, value) if library else spec_of(plain(operation, who, value))

    outs = operation.split_out(out)
    return (
        [described(_plain, *pair) for pair in zip(operation.operands, operands, strict=True)],
        [described(_plain_target, *pair) for pair in zip(operation.out_names, outs, strict=False)],
    )


def spec_of(array: Array) -> Any:
    """The `Spec` of a plain array, or the type of a Python number."""
    return type(array) if type(array) in _NUMBERS else plain_spec(array)


def _lender(who: str, value: Any) -> Library | None:
    if type(value) is not getattr(sys.modules.get("torch"), "Tensor", None):  # only its subclasses carry anything
        refuse_lossy(who, value)
    return library_of(value)


def _only(operation: Operation, lenders: dict[str, Library]) -> Library:
    (first, lender), *others = lenders.items()
    for name, other in others:
        if other.noun != lender.noun:
            raise TypeError(
                f"{operation.name}: {first} is {lender.noun} but {name} is {other.noun}. "
                "Convert one of them with the other library's from_dlpack."
            )
        if other.place != lender.place:
            raise DeviceError(
                f"{operation.name}: {first} is on {lender.place} but {name} is on {other.place}. "
                "Move one of them to the other device."
            )
    return lender


def _plain(operation: Operation, who: str, value: Any) -> Array:
    if type(value) is np.ndarray or is_cupy(value) or (operation.keeps_numbers and type(value) in _NUMBERS):
        return value
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ShapeError(f"{who} is not a rectangular array: {error}") from None
    if array is not value:
        refuse_lossy(who, array)  # a file's variable may show its mask only once it is read
    return np.asarray(array)


def _plain_target(operation: Operation, who: str, value: Any) -> Array:
    if not isinstance(value, np.ndarray) and not is_cupy(value):
        raise TypeError(f"{who} must be an array to write into; got {type(value).__name__}")
    return _plain(operation, who, value)
