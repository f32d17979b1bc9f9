"""Shapes without data.

Each function has the signature of its namesake in `gpulinalg`, takes arrays or `Spec` objects, and returns the `Spec`
of each result or raises the real call's error. It touches no data and needs no GPU. Sizes may be ints, SymPy
expressions or ``torch.SymInt``.
"""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpulinalg._core.operation import OPERATIONS
from gpulinalg._core.planning import predict
from gpulinalg._core.spec import Spec

__all__ = ["Spec", *OPERATIONS.keys()]


def _without_data(function: Callable[..., Any]) -> Callable[..., Any]:
    def rule(*args: Any, **kwargs: Any) -> Any:
        return predict(function, *args, **kwargs)

    rule.__name__ = rule.__qualname__ = function.__name__
    rule.__doc__ = f"The `Spec` of each result of `gpulinalg.{function.__name__}`."
    rule.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return rule


globals().update({name: _without_data(operation.function) for name, operation in OPERATIONS.items()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
