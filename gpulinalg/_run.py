"""The one route of every call: adopt the operands, look up the checked plan, allocate, run, report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulinalg._cpu.ndarrays import all_plain, layouts
from gpulinalg._devices import backend
from gpulinalg._operands import adopt, spec_of
from gpulinalg._operation import Array, Explanation, Kernel, Operation
from gpulinalg._overlap import overlap, overlaps_itself, same_view
from gpulinalg._rules.common import Checked
from gpulinalg._spec import Spec

_MAX_PLANS = 1024


@dataclass(frozen=True, slots=True)
class _Plan:
    """All that follows from the layouts of the arrays and the options."""

    checked: Checked
    device: str
    allocate: Callable[[], tuple[Array, ...]]  # the results that `out` does not supply, then the status
    kernel: Kernel | None  # None where an operand must be converted first, which changes its layout


_plans: dict[tuple[Any, ...], _Plan] = {}
forget_plans = _plans.clear


def run(operation: Operation, operands: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    outs = targets = () if out is None else operation.split_out(out)
    restore = None
    if not all_plain(operands + outs, operation.keeps_numbers and not outs):
        operands, targets, restore = adopt(operation, operands, outs)
    given = operands
    plan = _plan(operation, operands, options, targets)
    if targets or plan.kernel is None:
        _require_writable(operation, targets)
        operands = _working_operands(plan, given, targets)
        if operands is not given:
            plan = _plan(operation, operands, options, targets)
    results = targets + plan.allocate()
    if plan.kernel(*operands, *results):  # type: ignore[misc]
        named = dict(zip(operation.operands, given, strict=True))
        operation.raise_failure(operation.name, named, results[-1])  # type: ignore[misc]
    if outs:
        results = outs
    elif plan.checked.status is not None:
        results = results[:-1]
    return operation.pack(results if restore is None or outs else [restore(result) for result in results])


def describe(operation: Operation, operands: Sequence[Any], options: Sequence[Any], out: Any) -> Explanation:
    """What `run` would do with these arguments."""
    arrays, targets, _ = adopt(operation, operands, operation.split_out(out))
    specs, outs = list(map(spec_of, arrays)), list(map(spec_of, targets))
    checked = operation.check(specs, options, outs)
    return operation.dispatch(checked, [*specs, *outs, *_to_allocate(checked, outs)]).explanation


def _plan(
    operation: Operation, operands: tuple[Array, ...], options: tuple[Any, ...], targets: tuple[Array, ...]
) -> _Plan:
    key = (operation, layouts(operands + targets), options)
    try:
        return _plans[key]
    except (KeyError, TypeError):  # an option that cannot be hashed is the rule's to refuse
        pass
    specs, outs = list(map(spec_of, operands)), list(map(spec_of, targets))
    checked = operation.check(specs, options, outs)
    device, fresh = checked.results[0].device, _to_allocate(checked, outs)
    dispatch = operation.dispatch(checked, [*specs, *outs, *fresh])
    converts = any(dtype is not None and dtype != spec.dtype for dtype, spec in zip(checked.dtypes, specs, strict=True))
    plan = _Plan(checked, device, backend(device, "arrays").allocator(fresh), None if converts else dispatch.build())
    if len(_plans) >= _MAX_PLANS:
        forget_plans()
    _plans[key] = plan
    return plan


def _to_allocate(checked: Checked, outs: Sequence[Spec]) -> tuple[Spec, ...]:
    return (() if outs else checked.results) + (() if checked.status is None else (checked.status,))


def _require_writable(operation: Operation, targets: tuple[Array, ...]) -> None:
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


def _working_operands(plan: _Plan, operands: tuple[Array, ...], targets: tuple[Array, ...]) -> tuple[Array, ...]:
    """Copy the operands that have another dtype than the kernel's, or that the results would overwrite too early."""
    working = operands
    for index, (operand, dtype) in enumerate(zip(operands, plan.checked.dtypes, strict=True)):
        if not hasattr(operand, "strides"):  # a Python number
            continue
        if (dtype is not None and dtype != operand.dtype) or any(
            overlap(operand, target) and not (plan.checked.in_place == (index, part) and same_view(operand, target))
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
