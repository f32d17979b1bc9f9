"""Links each public function to its `Operation`, so that `meta` and `explain` can take the same arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from gpulinalg import _strategy
from gpulinalg._failures import raise_failure
from gpulinalg._operation import Operation
from gpulinalg._rules.common import Checked

Function = TypeVar("Function", bound=Callable[..., Any])
Binder = Callable[[dict[str, Any]], dict[str, Any]]

_operations: dict[Callable[..., Any], tuple[Operation, Binder]] = {}
_signature = functools.cache(inspect.signature)


def runs(operation: Operation, normalise: Binder = dict) -> Callable[[Function], Function]:
    """Record a function's operation. `normalise` repeats what the function does to its arguments before `run`."""

    def record(function: Function) -> Function:
        _operations[function] = operation, normalise
        return function

    return record


def bind(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Operation, list[Any], list[Any], Any]:
    """The operation, operands, options and `out` that this call would hand to `run`."""
    if function not in _operations:
        raise TypeError(f"expected a function of gpulinalg, such as gpulinalg.solve; got {function!r}")
    operation, normalise = _operations[function]
    bound = _signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    values = normalise(bound.arguments)
    operands, options = ([values[name] for name in names] for names in (operation.operands, operation.options))
    return operation, operands, options, values["out"]


def linalg_operation(rule: Callable[..., Checked], operands: str, options: str, result_type: Any = None) -> Operation:
    names = tuple(operands.split()), (*options.split(), "strategy")
    return Operation(rule.__name__, *names, rule, _strategy.plan, raise_failure, result_type)
