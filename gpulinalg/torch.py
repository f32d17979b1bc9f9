"""The batched functions as PyTorch operators, for autograd, ``torch.func`` and ``torch.compile``.

Each takes tensors and the options of its namesake in `gpulinalg`, apart from ``out``, and has derivatives of any order
in both modes. The operators themselves are in ``torch.ops.gpulinalg``.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from gpulinalg._core.checks import require_flags
from gpulinalg._core.operation import OPERATIONS, Operation
from gpulinalg._core.optional import require_recent
from gpulinalg._core.planning import predict

require_recent(__name__, "torch")

from gpulinalg._core.autograd import Operator  # noqa: E402  (an older PyTorch would fail in there)

__all__ = [name for name, operation in OPERATIONS.items() if operation.signature]

_HALVES = (torch.bfloat16, torch.float16)


def _public(operation: Operation) -> Callable[..., Any]:
    """Register the row's operator, and return the function that takes and returns what the row's own does."""
    assert operation.signature
    name, plain, result_type = operation.name, operation.function, operation.result_type
    derivative = importlib.import_module(f"gpulinalg._ops.{operation.family}.derivatives").DERIVATIVES[name]
    operator = Operator(plain, partial(predict, plain), operation.signature, derivative)
    forward = partial(derivative.forward, operator) if derivative.forward else operator
    parameters = operator.parameters.parameters
    positional = [name for name, one in parameters.items() if one.kind is not one.KEYWORD_ONLY]
    required = parameters.keys() - operator.defaults
    # Arguments of these types need no closer look, which would take as long as a small call.
    usual = {name: one.annotation for name, one in parameters.items() if one.annotation in (bool, str, float | None)}
    usual |= dict.fromkeys(operator.operands, torch.Tensor)

    def function(*args: torch.Tensor, **kwargs: Any) -> Any:
        given = {**dict(zip(positional[: len(args)], args, strict=False)), **kwargs}
        if not torch.compiler.is_compiling() and not (
            len(given) == len(args) + len(kwargs)
            and required <= given.keys()
            and all(isinstance(value, usual.get(name, ())) for name, value in given.items())
        ):
            _require_arguments(operator, args, kwargs)
            given = operation.normalise(given)
        operands = [_autocast(given.pop(operand)) for operand in operator.operands]
        results = forward(*operands, **given)
        return results if isinstance(results, torch.Tensor) else result_type(*results)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`gpulinalg.{name}` as a differentiable PyTorch operator."
    function.__signature__ = operator.parameters  # type: ignore[attr-defined]
    return function


def _autocast(operand: torch.Tensor) -> torch.Tensor:
    if operand.dtype in _HALVES and not operand.is_meta and torch.is_autocast_enabled(operand.device.type):
        return operand.float()
    return operand


def _require_arguments(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """PyTorch would convert some wrong values, and refuse others in words of its own."""
    try:
        for name, value in operator.parameters.bind(*args, **kwargs).arguments.items():
            if name in operator.operands:
                if not isinstance(value, torch.Tensor):
                    raise TypeError(f"{name} must be a tensor; got {type(value).__name__}")
            elif operator.parameters.parameters[name].annotation is bool:
                require_flags(**{name: value})
            elif operator.parameters.parameters[name].annotation is str and not isinstance(value, str):
                raise TypeError(f"{name} must be a string; got {value!r}")
    except TypeError as error:
        raise TypeError(f"{operator.name}: {error}") from None


def _make_serialisable(result_type: type) -> None:
    """For ``torch.export.save``, and for ``torch.load`` with its default, ``weights_only=True``."""
    torch.utils._pytree._register_namedtuple(result_type, serialized_type_name=f"gpulinalg.{result_type.__name__}")
    torch.serialization.add_safe_globals([result_type])


globals().update({name: _public(OPERATIONS[name]) for name in __all__})
for _result_type in {OPERATIONS[name].result_type for name in __all__} - {None}:
    _make_serialisable(_result_type)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
