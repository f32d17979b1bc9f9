"""The table of operators, their gradients, and the public functions that call them.

The gradients follow PyTorch's convention for complex numbers, and call the operators, so they have gradients too.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import gpulinalg as gl
from gpulinalg import meta
from gpulinalg._core.checks import require_flags
from gpulinalg.torch import _kernels
from gpulinalg.torch._cofactors import cofactors
from gpulinalg.torch._operator import Gradient, Operator

# Up to this size, factoring again beats storing the factors and reading them back: benchmarks/test_torch_autograd.py.
MAX_REFACTORED = 24
MAX_SOLVED_INVERSE = 32  # up to this size, two solves beat PyTorch's two batched products
_FAR = 2**31  # past every diagonal
_ALL = (-_FAR, _FAR)


def _solve_backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    A, X, *factors = ctx.saved_tensors
    left, pivot, strategy = (ctx.options[name] for name in ("left", "pivot", "strategy"))

    def solve_adjoint(sides: Tensor) -> Tensor:
        if factors and not torch.is_grad_enabled():  # the factors have no gradient of their own
            return OPERATORS["lu_solve"](
                *factors, sides, left=left, adjoint=True, check_errors=False, strategy=strategy
            )
        # From the other side, so that A is factored with the pivots of the forward pass.
        return _solve(A, sides.mH, left=not left, pivot=pivot, strategy=strategy).mH

    return _system_gradients(ctx, X, grad, solve_adjoint)


def _solve_triangular_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (A, X), options = ctx.saved_tensors, ctx.options
    flipped = {**options, "adjoint": not options["adjoint"], "vector": False, "check_errors": False}
    unit = int(options["unitriangular"])
    diagonals = (unit, _FAR) if options["upper"] else (-_FAR, -unit)
    return _system_gradients(ctx, X, grad, lambda sides: OPERATORS["solve_triangular"](A, sides, **flipped), diagonals)


def _system_gradients(
    ctx: Any, X: Tensor, grad: Tensor, solve_adjoint: Callable[[Tensor], Tensor], diagonals: tuple[int, int] = _ALL
) -> tuple[Tensor | None, Tensor]:
    (A_shape, _), (B_shape, _) = ctx.operands
    left = ctx.options["left"]
    vector, axis = ctx.options["vector"] or len(B_shape) == 1, -1 if left else -2
    if vector:
        X, grad = X.unsqueeze(axis), grad.unsqueeze(axis)
    grad_B, grad_A = solve_adjoint(grad), None
    if ctx.needs_input_grad[-2]:
        columns, rows = (grad_B, X) if left else (X.mH, grad_B.mH)
        if ctx.options.get("adjoint"):
            columns, rows = rows, columns
        grad_A = _summed_outer(-columns, rows.conj(), A_shape, diagonals)
    return grad_A, grad_B.squeeze(axis) if vector else grad_B


def _summed_outer(U: Tensor, V: Tensor, shape: torch.Size, diagonals: tuple[int, int]) -> Tensor:
    """``U @ V.mT``, summed to `shape`. The batch axes that a matrix was broadcast over join the product's sum."""
    batch = (1,) * (U.ndim - len(shape)) + shape[:-2]
    shared = [axis for axis, size in enumerate(batch) if size == 1 and U.shape[axis] != 1]
    if shared:
        last = list(range(-len(shared), 0))
        U, V = (factor.movedim(shared, last).flatten(last[0] - 1) for factor in (U, V))
    return _product(U, V.mT, diagonals).reshape(shape)


def _inv_backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor]:
    A, inverse = ctx.saved_tensors
    if A.shape[-1] > MAX_SOLVED_INVERSE:
        return (-(inverse.mH @ grad @ inverse.mH),)
    strategy = ctx.options["strategy"]
    negated = _solve(A.mH, _solve(A.mH, grad, strategy=strategy), left=False, strategy=strategy)
    return (-negated if torch.is_grad_enabled() else negated.neg_(),)


def _det_backward(ctx: Any, grad: Tensor) -> tuple[Tensor]:
    (A,) = ctx.saved_tensors
    return (_scaled(_COFACTORS(A, **ctx.options).conj(), grad),)


def _slogdet_backward(ctx: Any, grad_sign: Tensor, grad: Tensor) -> tuple[Tensor]:
    A, sign = ctx.saved_tensors
    if A.is_complex():
        grad = torch.complex(grad, (grad_sign * sign.conj()).imag)
    return (_scaled(OPERATORS["inv_ex"](A.mH, **ctx.options)[0], grad),)


def _solve(A: Tensor, B: Tensor, *, left: bool = True, pivot: bool = True, strategy: str) -> Tensor:
    return OPERATORS["solve_ex"](A, B, left=left, pivot=pivot, vector=False, strategy=strategy)[0]


def _product(U: Tensor, V: Tensor, diagonals: tuple[int, int] = _ALL) -> Tensor:
    """``U @ V`` on a range of diagonals. Our operator has no gradient, and would keep a compiler from fusing."""
    lowest, highest = diagonals
    if U.shape[-1] == 1 and U.is_cpu and not (torch.is_grad_enabled() or torch.compiler.is_compiling()):
        return _OUTER(U, V, lowest=lowest, highest=highest)
    product = U * V if U.shape[-1] == 1 else U @ V
    if diagonals == _ALL:
        return product
    return product.triu(lowest) if highest == _FAR else product.tril(highest)


def _scaled(matrices: Tensor, factors: Tensor) -> Tensor:
    return _product(factors[..., None, None], matrices.flatten(-2)[..., None, :]).reshape(matrices.shape)


def _matrix_and_result(operands: Any, results: Any) -> tuple[Tensor, ...]:
    return operands[0], results[0], *results[2:]  # and the factors, where they are kept


_GRADIENTS = {
    "solve": Gradient(_matrix_and_result, _solve_backward),
    "solve_ex": Gradient(_matrix_and_result, _solve_backward),
    "solve_triangular": Gradient(_matrix_and_result, _solve_triangular_backward),
    "inv": Gradient(_matrix_and_result, _inv_backward),
    "inv_ex": Gradient(_matrix_and_result, _inv_backward),
    "det": Gradient(lambda operands, _: operands, _det_backward),
    "slogdet": Gradient(_matrix_and_result, _slogdet_backward),
}
_SOLVE_KEEPING_FACTORS = Operator(
    _kernels.solve_keeping_factors, _kernels.solve_keeping_factors_rule, 4, _GRADIENTS["solve"]
)
_OUTER = Operator(_kernels.outer, _kernels.outer_rule, 1)
_COFACTORS = Operator(cofactors, meta.inv, 1)
OPERATORS: dict[str, Operator] = {}


def public(name: str) -> Callable[..., Any]:
    """Register the operator of a function of gpulinalg, and return the function that takes and returns the same."""
    plain = getattr(gl, name)
    result_type = inspect.signature(plain).return_annotation
    results = len(getattr(result_type, "_fields", "X"))
    operator = OPERATORS[name] = Operator(plain, getattr(meta, name), results, _GRADIENTS.get(name))
    operand_names = operator.operands
    defaults = {option: value for option, value in plain.__kwdefaults__.items() if option != "out"}

    def function(*args: Tensor, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling():
            _require_arguments(operator, args, kwargs)
        options = {**defaults, **kwargs}
        operands = (*args, *[options.pop(operand) for operand in operand_names[len(args) :]])
        if name in ("solve", "solve_ex") and _keeps_factors(*operands):
            parts = _SOLVE_KEEPING_FACTORS(*operands, caller=name, **{"check_errors": True, **options})
            return parts[0] if results == 1 else result_type(*parts[:results])
        parts = operator(*operands, **options)
        return parts if results == 1 else result_type(*parts)

    function.__name__ = function.__qualname__ = name
    function.__module__ = __package__
    function.__doc__ = f"`gpulinalg.{name}` as a PyTorch operator, with{'' if name in _GRADIENTS else 'out'} gradients."
    function.__signature__ = operator.signature  # type: ignore[attr-defined]
    return function


def _keeps_factors(A: Tensor, B: Tensor) -> bool:
    needed = torch.is_grad_enabled() and (A.requires_grad or B.requires_grad)
    return needed and A.ndim >= 2 and A.shape[-1] > MAX_REFACTORED


def _require_arguments(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    try:
        given = operator.signature.bind(*args, **kwargs).arguments
        for name in operator.operands:
            if not isinstance(given[name], Tensor):
                raise TypeError(f"{name} must be a tensor; got {type(given[name]).__name__}")
        require_flags(**{name: given[name] for name in given.keys() - {*operator.operands, "strategy"}})
    except TypeError as error:
        raise TypeError(f"{operator.name}: {error}") from None
