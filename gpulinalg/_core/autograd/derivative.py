"""Makes both modes of an ``autograd.Function`` of one formula in `Tangent`s."""

import inspect
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gpulinalg._core.autograd.tangents import ZERO, Known, Recorded, Tangent, play_back
from gpulinalg._core.signature import RHS, Signature


class Derivative(NamedTuple):
    """`formula` maps the operands' tangents, which are positional, to those of the leading results.

    Its other parameters name what it needs: options, and operands and results as the signature names them, which are
    saved for it. Right-hand sides that are vectors reach it as matrices.
    """

    formula: Callable[..., Tangent | tuple[Tangent, ...]]
    constants: tuple[str, ...] = ()  # results that are not integers, and still have no derivative
    forward: Callable[..., Any] | None = None  # gets the operator and its arguments, and may call another in its place


def function_of(
    name: str, derivative: Derivative, signature: Signature, operands: Sequence[str], defaults: dict[str, Any]
) -> Any:
    """Its ``apply`` takes what computes the results, the options and the operands.

    It serves one level of ``torch.func`` at a time, from inside the dispatcher, as PyTorch's own derivatives do.
    """
    arrays, labels = [*operands, *signature.results], signature.operands | signature.results
    wanted = inspect.signature(derivative.formula).parameters
    saved = [name for name in wanted if name in arrays]
    positions, constants = ([arrays.index(name) for name in names] for names in (saved, derivative.constants))
    has_rhs = {name for name in arrays if RHS in labels[name]}
    rhs = operands.index(signature.rhs) if signature.rhs else None

    def results_of(ctx: Any, tensors: Sequence[Tensor], tangents: list[Tangent]) -> list[Tangent]:
        options = defaults | ctx.options
        given = {name: options[name] for name in wanted if name in options} | dict(zip(saved, tensors, strict=True))
        is_vector = rhs is not None and (options.get("vector") or len(ctx.shapes[rhs]) == 1)
        axis = -1 if options.get("left", True) else -2
        if rhs is not None and is_vector:
            given |= {name: given[name].unsqueeze(axis) for name in has_rhs.intersection(saved)}
            tangents = [*tangents[:rhs], tangents[rhs].unsqueeze(axis), *tangents[rhs + 1 :]]
        found = derivative.formula(*tangents, **given)
        named = zip(signature.results, found if isinstance(found, tuple) else (found,), strict=False)
        return [tangent.squeeze(axis) if is_vector and name in has_rhs else tangent for name, tangent in named]

    def forward(ctx: Any, compute: Callable[..., Any], options: dict[str, Any], *inputs: Tensor) -> Any:
        output = compute(*inputs, **options)
        tensors = inputs + output if isinstance(output, tuple) else (*inputs, output)
        kept = [tensors[position] for position in positions]
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)
        ctx.mark_non_differentiable(*[tensors[position] for position in constants])
        ctx.set_materialize_grads(False)
        ctx.options, ctx.shapes, ctx.dtypes = options, [x.shape for x in tensors], [x.dtype for x in tensors]
        return output

    @torch.compiler.disable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        tape: list[Recorded] = []
        needs = zip(ctx.needs_input_grad[2:], ctx.shapes, strict=False)
        tangents = [Recorded(tape).shaped(shape) if needed else ZERO for needed, shape in needs]
        for tangent, gradient in zip(results_of(ctx, ctx.saved_tensors, tangents), gradients, strict=False):
            if isinstance(tangent, Recorded) and gradient is not None:
                tangent.receive(gradient)
        play_back(tape)
        found = zip([getattr(tangent, "gradient", None) for tangent in tangents], ctx.dtypes, strict=False)
        # Optimisers refuse a gradient that is only marked as conjugated.
        return None, None, *(x if x is None else x.resolve_conj() if dtype.is_complex else x.real for x, dtype in found)

    def jvp(ctx: Any, _compute: None, _options: None, *given: Tensor | None) -> Any:
        # PyTorch turns forward mode off here, which would make the derivatives of the levels outside zero.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            tangents = results_of(ctx, primals, [ZERO if x is None else Known(x) for x in given])
            like = next(x for x in given if x is not None)
            results: list[Tensor | None] = []
            for position, tangent in zip_longest(range(len(operands), len(arrays)), tangents):
                shape, dtype = ctx.shapes[position], ctx.dtypes[position]
                if position in constants or not (dtype.is_floating_point or dtype.is_complex):
                    results.append(None)
                elif isinstance(tangent, Known):
                    # A copy, since a change of the result in place changes its tangent too.
                    results.append(tangent.value.expand(shape).to(dtype, copy=True))
                else:
                    results.append(like.new_zeros(shape, dtype=dtype))
        return tuple(results)

    methods = {method.__name__: staticmethod(method) for method in (forward, backward, jvp)}
    return type(name, (torch.autograd.function._SingleLevelFunction,), methods)
