"""The batched functions as PyTorch operators, for autograd, ``torch.vmap`` and ``torch.compile``.

Each takes tensors and the options of its namesake in `gpulinalg`, apart from ``out``. Its docstring says whether it has
gradients; a backward pass through one that has none raises. The operators themselves are in ``torch.ops.gpulinalg``.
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


def _public(operation: Operation) -> Callable[..., Any]:
    """Register the row's operator, and return the function that takes and returns what the row's own does."""
    assert operation.signature
    name, plain, result_type = operation.name, operation.function, operation.result_type
    gradient = importlib.import_module(f"gpulinalg._ops.{operation.family}.derivatives").GRADIENTS.get(name)
    operator = Operator(plain, partial(predict, plain), operation.signature, gradient)
    forward = gradient.forward if gradient and gradient.forward else Operator.__call__
    defaults, names = operator.defaults, list(operator.parameters.parameters)

    def function(*args: torch.Tensor, **kwargs: Any) -> Any:
        options = {**defaults, **dict(zip(names, args, strict=False)), **kwargs}
        if not torch.compiler.is_compiling():
            _require_arguments(operator, args, kwargs)
            options = operation.normalise(options)
        operands = [options.pop(operand) for operand in operator.operands]
        results = forward(operator, *operands, **options)
        return results if isinstance(results, torch.Tensor) else result_type(*results)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`gpulinalg.{name}` as a PyTorch operator, with{'' if gradient else 'out'} gradients."
    function.__signature__ = operator.parameters  # type: ignore[attr-defined]
    return function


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


globals().update({name: _public(OPERATIONS[name]) for name in __all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
