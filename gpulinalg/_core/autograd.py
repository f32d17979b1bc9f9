"""Makes a ``torch.library`` operator of a function, its shape rule and its gradient.

Only `gpulinalg.torch` and the families' `derivatives` import this. Gradients follow PyTorch's convention for complex
numbers, and call the operators, so they have gradients too.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpulinalg._core.errors import DeviceError
from gpulinalg._core.foreign.torch import tensor_layout
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._core.signature import RHS, Signature
from gpulinalg._core.spec import Spec

# At some size, dtype or option each operator waits, calls cuBLAS or takes temporaries from CuPy, and a tag holds for
# all its calls. Before PyTorch 2.8 there is no such tag, and capturing one of those calls raises.
_NOT_FOR_COMPILED_GRAPHS = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
_FUNCTIONS: dict[str, Any] = {}  # each operator's ``autograd.Function``

OPERATORS: dict[str, "Operator"] = {}


class Gradient(NamedTuple):
    backward: Callable[..., tuple[Tensor | None, ...]]  # gets the context, then a gradient for each result
    saves: tuple[str, ...]  # operands and results, as the signature names them
    forward: Callable[..., Any] | None = None  # gets the operator and its arguments, and may call another in its place


class Operator:
    """The parameters of `kernel` that the signature names are the tensors. The operator takes the others by keyword."""

    def __init__(
        self,
        kernel: Callable[..., Any],
        rule: Callable[..., Any],
        signature: Signature,
        gradient: Gradient | None = None,
        lacks: str = "",
    ) -> None:
        """`lacks` says what the user misses where there is no gradient."""
        self.name, self._kernel, self._rule, self._gradient = kernel.__name__, kernel, rule, gradient
        self._signature, self._lacks = signature, lacks or f"{self.name} has no gradient"
        parameters = [parameter for name, parameter in inspect.signature(kernel).parameters.items() if name != "out"]
        names = [one.name for one in parameters]
        self.parameters = inspect.Signature(parameters)
        self.operands = [name for name in names if name in signature.operands]
        self.leading = names[: names.index(self.operands[0])]  # options that come before the tensors
        self.defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        options, results = (
            [_declare(one) for one in parameters if one.name not in self.operands],
            len(signature.results),
        )
        declared = [f"Tensor {name}" for name in self.operands] + (["*", *options] if options else [])
        returns = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
        schema = f"({', '.join(declared)}) -> {returns}"
        definition = torch.library.custom_op(
            f"gpulinalg::{self.name}", self._run, mutates_args=(), schema=schema, **_NOT_FOR_COMPILED_GRAPHS
        )
        definition.register_fake(self._fake)
        definition.register_vmap(self._vmap)
        definition.register_autograd(self._backward, setup_context=self._setup)
        self.op = getattr(torch.ops.gpulinalg, self.name).default
        _FUNCTIONS[self.name], OPERATORS[self.name] = self._differentiable(), self

    def __call__(self, *operands: Tensor, **options: Any) -> Any:
        return _apply(self.name, options, *operands)

    def _call(self, function: Callable[..., Any], operands: Sequence[Tensor], options: dict[str, Any]) -> Any:
        others = {name: value for name, value in options.items() if name not in self.leading}
        return function(*(options[name] for name in self.leading), *operands, **others)

    def _run(self, *operands: Tensor, **options: Any) -> Any:
        results = self._call(self._kernel, [operand.detach() for operand in operands], options)
        return tuple(results) if isinstance(results, tuple) else results

    def _fake(self, *operands: Tensor, **options: Any) -> Any:
        if not operands[0].is_meta and any(operand.is_meta for operand in operands):
            caller, first = options.get("caller", self.name), self.operands[0]
            raise DeviceError(f"{caller}: {first} is on {operands[0].device} but another operand is on meta")
        specs = self._call(self._rule, operands, options)
        if isinstance(specs, Spec):
            return blank(specs, operands[0])
        return tuple(blank(spec, operands[0]) for spec in specs)

    def _vmap(self, info: Any, dims: Sequence[int | None], *operands: Tensor, **options: Any) -> Any:
        """The mapped axis becomes the first batch axis. An operand without it broadcasts, and is factored once."""
        operands = tuple(x if dim is None else x.movedim(dim, 0) for x, dim in zip(operands, dims, strict=False))
        mapped = dict(zip(self.operands, (dim is not None for dim in dims), strict=False))
        shapes = {name: x.shape[mapped[name] :] for name, x in zip(self.operands, operands, strict=True)}
        members = [
            torch.empty(shape, dtype=x.dtype, device="meta") for shape, x in zip(shapes.values(), operands, strict=True)
        ]
        wanted = _parts(self._call(self._rule, members, options))
        ndims, rhs = {name: len(shape) for name, shape in shapes.items()}, self._signature.rhs
        for name, axis in self._signature.lacking_axes(ndims, options).items():
            operands = tuple(x.unsqueeze(axis) if one == name else x for one, x in zip(ndims, operands, strict=True))
            ndims[name] += 1
        if self._signature.is_vector(ndims, options):
            options["vector"] = True
        labels = self._signature.resolved(ndims, options)
        ranks = {name: ndim - len(labels[name]) for name, ndim in ndims.items()}
        aligned = [
            x[(slice(None), *[None] * (max(ranks.values()) - ranks[name]))] if mapped[name] else x
            for name, x in zip(self.operands, operands, strict=True)
        ]
        results = _parts(self.op(*aligned, **options))
        # Info and kept factors do not depend on the right-hand sides.
        matrix_varies = any(is_mapped for name, is_mapped in mapped.items() if name != rhs)
        varies = [matrix_varies or RHS in axes or name == "rank" for name, axes in self._signature.results.items()]
        results = tuple(
            result.reshape(info.batch_size, *spec.shape) if vary else result
            for result, spec, vary in zip(results, wanted, varies, strict=True)
        )
        return (results[0], 0) if len(results) == 1 else (results, tuple(0 if vary else None for vary in varies))

    def _setup(self, ctx: Any, inputs: Sequence[Tensor], output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.options = self.defaults | (keyword_only_inputs or {})
        ctx.operands = [(x.shape, x.is_complex()) for x in inputs]
        ctx.set_materialize_grads(self.name in OPERATIONS)  # the others keep factors, whose zeros would be large
        if self._gradient:
            tensors = dict(zip([*self.operands, *self._signature.results], (*inputs, *_parts(output)), strict=True))
            ctx.save_for_backward(*(tensors[name] for name in self._gradient.saves))

    def _backward(self, ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if self._gradient is None:
            others = ", ".join(name for name in OPERATIONS if name in OPERATORS and OPERATORS[name]._gradient)
            raise NotImplementedError(f"gpulinalg.torch.{self._lacks}. Detach its operands, or use {others}.")
        if grads[0] is None:
            return (None,) * len(ctx.operands)
        return tuple(
            None if grad is None else (grad if is_complex else grad.real).sum_to_size(shape)
            for grad, (shape, is_complex) in zip(self._gradient.backward(ctx, *grads), ctx.operands, strict=True)
        )

    def _differentiable(self) -> Any:
        """A registered gradient alone fails under ``torch.func.grad``, and drops forward-mode tangents silently."""
        operator = self

        class Function(torch.autograd.Function):
            generate_vmap_rule = True

            @staticmethod
            def forward(options: dict[str, Any], *operands: Tensor) -> Any:
                return operator.op(*operands, **options)

            @staticmethod
            def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
                operator._setup(ctx, inputs[1:], output, inputs[0])

            @staticmethod
            def backward(ctx: Any, *grads: Tensor) -> Any:
                return None, *operator._backward(ctx, *grads)

            @staticmethod
            def jvp(ctx: Any, *tangents: Tensor) -> Any:
                raise NotImplementedError(
                    f"gpulinalg.torch.{operator.name} has no forward-mode derivative. Use backward, grad or jacrev."
                )

        return Function


@torch.compiler.allow_in_graph  # Dynamo cannot trace a Function that has a jvp; the stage after it can
def _apply(name: str, options: dict[str, Any], *operands: Tensor) -> Any:
    """It is no method or closure, because Dynamo 2.6 and 2.7 trace those regardless."""
    return _FUNCTIONS[name].apply(options, *operands)


def blank(spec: Spec, like: Tensor) -> Tensor:
    return like.new_empty_strided(**tensor_layout(spec))


def _parts(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _declare(option: inspect.Parameter) -> str:
    default = "" if option.default is option.empty else f"={option.default!r}"
    kind = {Sequence[int]: "int[]", float | None: "float?"}.get(option.annotation) or option.annotation.__name__
    return f"{kind} {option.name}{default}"
