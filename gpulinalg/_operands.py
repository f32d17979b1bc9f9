"""Turns what the user passed into plain NumPy or CuPy arrays."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulinalg._errors import DTypeError, ShapeError
from gpulinalg._foreign import Library, library_of
from gpulinalg._operation import Array, Operation
from gpulinalg._spec import Spec

_NUMBERS = (bool, int, float, complex)


def adopt(
    operation: Operation, operands: Sequence[Any], outs: Sequence[Any]
) -> tuple[tuple[Array, ...], tuple[Array, ...], Callable[[Array], Any] | None]:
    """Return the operands and targets as plain arrays, and what hands each result or target back, if anything must."""
    cupy_array = getattr(sys.modules.get("cupy"), "ndarray", None)
    for value in (*operands, *outs):
        if type(value) is not cupy_array:
            break
    else:
        return tuple(operands), tuple(outs), None

    arrays, targets, lenders = [], [], {}
    for name, value in zip(operation.operands, operands, strict=True):
        if library := library_of(value):
            lenders[library] = name
        arrays.append(library.borrow(f"{operation.name}: {name}", value) if library else _plain(operation, name, value))
    for name, value in zip(operation.out_names, outs, strict=False) if outs else ():
        if library := library_of(value):
            lenders[library] = name
            targets.append(library.borrow_target(f"{operation.name}: {name}", value))
        else:
            targets.append(_as_target(operation, name, value))
    if not lenders:
        return tuple(arrays), tuple(targets), None
    lender = _only(operation, lenders)
    return tuple(arrays), tuple(targets), lender.release if outs else lender.wrap


def specs_of(operation: Operation, operands: Sequence[Any], out: Any) -> tuple[list[Any], list[Spec]]:
    """The `Spec`s of the operands and the targets, each of which may be one already."""

    def described(convert: Callable[..., Any], names: Sequence[str], values: Sequence[Any]) -> list[Any]:
        return [
            value if isinstance(value, Spec) else spec_of(convert(operation, name, value))
            for name, value in zip(names, values, strict=False)
        ]

    outs = operation.split_out(out)
    return described(_as_operand, operation.operands, operands), described(_as_target, operation.out_names, outs)


def _as_operand(operation: Operation, name: str, value: Any) -> Array | Spec:
    """What `spec_of` takes. Another library's array is only described, so its data is not touched."""
    library = library_of(value)
    return library.spec(f"{operation.name}: {name}", value) if library else _plain(operation, name, value)


def _as_target(operation: Operation, name: str, value: Any) -> Array | Spec:
    if not isinstance(value, np.ndarray) and not _is_cupy(value) and not library_of(value):
        raise TypeError(f"{operation.name}: {name} must be an array to write into; got {type(value).__name__}")
    return _as_operand(operation, name, value)


def spec_of(array: Array | Spec) -> Any:
    """The `Spec` of a plain array, or the type of a Python number."""
    if isinstance(array, Spec):
        return array
    if type(array) in _NUMBERS:
        return type(array)
    device = "cpu" if isinstance(array, np.ndarray) else f"cuda:{array.device.id}"
    return Spec(array.shape, array.dtype, device, array.strides)


def _only(operation: Operation, lenders: dict[Library, str]) -> Library:
    if len(lenders) > 1:
        given = " but ".join(f"{name} is {library.noun}" for library, name in lenders.items())
        raise TypeError(f"{operation.name}: {given}. Convert one of them with the other library's from_dlpack.")
    return next(iter(lenders))


def _plain(operation: Operation, name: str, value: Any) -> Array:
    if type(value) is np.ndarray or _is_cupy(value) or (operation.keeps_numbers and type(value) in _NUMBERS):
        return value
    _refuse_lossy(f"{operation.name}: {name}", name, value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"{operation.name}: {name} is not a rectangular array: {error}") from None


def _is_cupy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _refuse_lossy(who: str, name: str, value: Any) -> None:
    """Refuse what `numpy.asarray` would strip of its meaning, or compute, at any depth of a list."""
    if isinstance(value, list | tuple):
        # A row of plain numbers is not searched: `numpy.asarray` itself turns a masked scalar into NaN and warns.
        if value and type(value[0]) not in _NUMBERS:
            for item in value:
                _refuse_lossy(who, name, item)
    elif isinstance(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise DTypeError(f"{who} is a masked array, whose mask would be lost. Pass {name}.filled().")
    elif hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:  # xarray has the method always
        raise TypeError(f"{who} is a Dask array, which would be computed whole. Use gpulinalg.dask, or compute it.")
    elif hasattr(value, "nnz"):
        raise DTypeError(f"{who} is sparse, and only dense arrays are served. Pass {name}.toarray().")
    elif library := library_of(value):
        library.borrow(who, value)
