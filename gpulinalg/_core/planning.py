"""The steps of a call that are not on the way of a repeated one: checking and planning, and guarding ``out``."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from gpulinalg._core.checks import Checked
from gpulinalg._core.devices import backend
from gpulinalg._core.operands import spec_of, specs_of
from gpulinalg._core.operation import Array, Dispatch, Explanation, Operation, Runner, bind
from gpulinalg._core.optional import require_recent
from gpulinalg._core.overlap import overlap, overlaps_itself, same_view
from gpulinalg._core.spec import Spec


def make_plan(
    operation: Operation, operands: Sequence[Array], options: Sequence[Any], targets: Sequence[Array]
) -> tuple[Checked, Callable[..., tuple[Array, ...]] | None, Runner | None]:
    """The checked call, what allocates its results, and its kernel, unless an operand must be converted first."""
    specs = list(map(spec_of, operands))
    checked, fresh, dispatch = _check(operation, specs, options, list(map(spec_of, targets)))
    converts = any(
        dtype is not None and dtype != operand.dtype for dtype, operand in zip(checked.dtypes, operands, strict=True)
    )
    device = checked.results[0].device
    if device == "cpu" and operation.elastic:
        return checked, None, dispatch.build()
    if device != "cpu":
        require_recent(f"{operation.name}: a GPU", "cupy")
    allocate = backend(device, "arrays").allocator(fresh, specs, waits=checked.status is not None)
    return checked, allocate, None if converts else dispatch.build()


def refuse(
    operation: Operation, operands: Sequence[Array], options: Sequence[Any], targets: Sequence[Array]
) -> NoReturn:
    """Raise the error of a call that an elastic plan turned down."""
    _check(operation, list(map(spec_of, operands)), options, list(map(spec_of, targets)))
    raise AssertionError(f"{operation.name}: the kernel turned down a call that the rule accepts")


def describe(operation: Operation, operands: Sequence[Any], options: Sequence[Any], out: Any) -> Explanation:
    """What `run` would do with these arguments."""
    specs, outs = specs_of(operation, operands, out)
    if any(not isinstance(size, int) for spec in specs for size in getattr(spec, "shape", ())):
        raise TypeError(f"{operation.name}: the strategy depends on the sizes, so explain needs them as numbers")
    return _check(operation, specs, options, outs)[2].explanation


def predict(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The `Spec` of each result of a public function."""
    operation, operands, options, out = bind(function, args, kwargs)
    specs, outs = specs_of(operation, operands, out)
    checked = operation.check(specs, options, outs)
    return operation.pack(outs or checked.results)


def _check(
    operation: Operation, specs: Sequence[Any], options: Sequence[Any], outs: Sequence[Spec]
) -> tuple[Checked, tuple[Spec, ...], Dispatch]:
    checked = operation.check(specs, options, outs)
    fresh = (() if outs else checked.results) + (() if checked.status is None else (checked.status,))
    return checked, fresh, operation.dispatch(checked, [*specs, *outs, *fresh])


def require_writable(operation: Operation, targets: tuple[Array, ...]) -> None:
    for index, target in enumerate(targets):
        if isinstance(target, np.ndarray) and not target.flags.writeable:
            fault = "is read-only"
        elif not target.flags.c_contiguous and overlaps_itself(target):
            fault = "has elements that share memory, as a broadcast view does"
        elif any(overlap(target, other) for other in targets[:index]):
            fault = "shares memory with another part of out"
        else:
            continue
        raise ValueError(f"{operation.name}: {operation.out_names[index]} {fault}, so it cannot hold the result")


def working_operands(checked: Checked, operands: tuple[Array, ...], targets: tuple[Array, ...]) -> tuple[Array, ...]:
    """Copy the operands that have another dtype than the kernel's, or that the results would overwrite too early."""
    working = operands
    for index, (operand, dtype) in enumerate(zip(operands, checked.dtypes, strict=True)):
        if not hasattr(operand, "strides"):  # a Python number
            continue
        if (dtype is not None and dtype != operand.dtype) or any(
            overlap(operand, target) and not (checked.in_place == (index, part) and same_view(operand, target))
            for part, target in enumerate(targets)
        ):
            working = (
                *working[:index],
                _copy(operand, operand.dtype if dtype is None else dtype),
                *working[index + 1 :],
            )
    return working


def _copy(array: Array, dtype: np.dtype[Any]) -> Array:
    """Copy only what is stored: a broadcast stays a broadcast."""
    stored = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    device = "cpu" if isinstance(array, np.ndarray) else "cuda"
    copy = backend(device, "arrays").convert(stored, dtype)
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)
