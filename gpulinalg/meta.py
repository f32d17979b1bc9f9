"""Shapes without data.

Each function has the signature of its namesake in `gpulinalg`, takes arrays or `Spec`s, and returns the `Spec`s of
the results or raises the real call's error. It touches no data and needs no GPU. Sizes may be ints, SymPy
expressions or ``torch.SymInt``.
"""

import inspect
from collections.abc import Callable
from typing import Any

from gpulinalg._api import contract, determinant, factor, invert, ranges
from gpulinalg._api import solve as solving
from gpulinalg._api.binding import bind
from gpulinalg._operands import specs_of
from gpulinalg._spec import Spec

__all__ = [
    "Spec",
    "det",
    "inner",
    "inv",
    "inv_ex",
    "linspace",
    "logspace",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_slogdet",
    "lu_solve",
    "lu_unpack",
    "rcond",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "tensordot",
]


def _without_data(function: Callable[..., Any]) -> Callable[..., Any]:
    def rule(*args: Any, **kwargs: Any) -> Any:
        operation, operands, options, out = bind(function, args, kwargs)
        specs, outs = specs_of(operation, operands, out)
        checked = operation.check(specs, options, outs)
        return operation.pack(outs or checked.results)

    rule.__name__ = rule.__qualname__ = function.__name__
    rule.__doc__ = f"The `Spec` of each result of `gpulinalg.{function.__name__}`."
    rule.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return rule


lu_factor = _without_data(factor.lu_factor)
lu_factor_ex = _without_data(factor.lu_factor_ex)
lu = _without_data(factor.lu)
lu_unpack = _without_data(factor.lu_unpack)
solve = _without_data(solving.solve)
solve_ex = _without_data(solving.solve_ex)
lu_solve = _without_data(solving.lu_solve)
solve_triangular = _without_data(solving.solve_triangular)
inv = _without_data(invert.inv)
inv_ex = _without_data(invert.inv_ex)
rcond = _without_data(invert.rcond)
det = _without_data(determinant.det)
slogdet = _without_data(determinant.slogdet)
lu_slogdet = _without_data(determinant.lu_slogdet)
tensordot = _without_data(contract.tensordot)
inner = _without_data(contract.inner)
linspace = _without_data(ranges.linspace)
logspace = _without_data(ranges.logspace)
