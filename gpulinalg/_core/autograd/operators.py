"""Makes a ``torch.library`` operator of a function, its shape rule and its derivative."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from gpulinalg._core.autograd.derivative import Derivative, function_of
from gpulinalg._core.devices import backend
from gpulinalg._core.errors import DeviceError
from gpulinalg._core.foreign.torch import host_view, tensor_layout
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._core.signature import RHS, Signature
from gpulinalg._core.spec import Spec

# At some size, dtype or option each operator waits, calls cuBLAS or takes temporaries from CuPy, and a tag holds for
# all its calls. Before PyTorch 2.8 there is no such tag, and capturing one of those calls raises.
_NOT_FOR_COMPILED_GRAPHS = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()
_LIBRARY = torch.library.Library("gpulinalg", "DEF")
_USUAL_DTYPES = frozenset({torch.float32, torch.float64, torch.complex64, torch.complex128, torch.int32})
_PLAIN_TENSOR, _PLAIN_THREAD = (
    reduce(or_, [torch.DispatchKeySet(getattr(torch.DispatchKey, key)) for key in keys]).raw_repr()
    for keys in (["CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView"], ["BackendSelect", "ADInplaceOrView"])
)
_POOL = backend("cpu", "pool")
backend("cpu", "threads").borrow_from(torch._C.__file__)

OPERATORS: dict[str, "Operator"] = {}


class Operator:
    """The parameters of `kernel` that the signature names are the tensors. The operator takes the others by keyword."""

    def __init__(
        self, kernel: Callable[..., Any], rule: Callable[..., Any], signature: Signature, derivative: Derivative
    ) -> None:
        self.name, self._kernel, self._rule, self._signature = kernel.__name__, kernel, rule, signature
        parameters = [parameter for name, parameter in inspect.signature(kernel).parameters.items() if name != "out"]
        names = [one.name for one in parameters]
        self.parameters = inspect.Signature(parameters)
        self.operands = [name for name in names if name in signature.operands]
        self.leading = names[: names.index(self.operands[0])]  # options that come before the tensors
        self.defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        self._takes_arrays = self.name in OPERATIONS
        self._function = function_of(self.name, derivative, signature, self.operands, self.defaults)

        options = [_declare(one) for one in parameters if one.name not in self.operands]
        declared = [f"Tensor {name}" for name in self.operands] + (["*", *options] if options else [])
        returns = "Tensor" if len(signature.results) == 1 else f"({', '.join(['Tensor'] * len(signature.results))})"
        tags = (torch.Tag.pt2_compliant_tag, *_NOT_FOR_COMPILED_GRAPHS)
        _LIBRARY.define(f"{self.name}({', '.join(declared)}) -> {returns}", tags=tags)
        self.op = getattr(torch.ops.gpulinalg, self.name).default
        _LIBRARY.impl(self.op, torch.compiler.disable(self._run), "CompositeExplicitAutograd")
        _LIBRARY.impl(self.op, torch.compiler.disable(self._run_on_host), "CPU")
        _LIBRARY.impl(self.op, torch.compiler.disable(self._differentiate), "Autograd", with_keyset=True)
        torch.library.register_fake(self.op, self._fake, lib=_LIBRARY)
        torch.library.register_vmap(self.op, self._vmap, lib=_LIBRARY)
        if f"{self.name}_ex" in OPERATIONS:  # it raises, so a compiler must keep it even if its result is not used
            torch.fx.node.has_side_effect(self.op)
        OPERATORS[self.name] = self

    def __call__(self, *operands: Tensor, **options: Any) -> Any:
        """As `op`, but past the dispatcher where that has nothing to do: it would double the time of a small call."""
        if torch.compiler.is_compiling() or not _are_plain(operands):
            return self.op(*operands, **options)
        if forward_ad._current_level >= 0 or (torch.is_grad_enabled() and any(x.requires_grad for x in operands)):
            return self._function.apply(self._run_on_host, options, *operands)
        return self._run_on_host(*operands, **options)

    def _call(self, function: Callable[..., Any], operands: Sequence[Any], options: dict[str, Any]) -> Any:
        if not self.leading:
            return function(*operands, **options)
        others = {name: value for name, value in options.items() if name not in self.leading}
        return function(*(options[name] for name in self.leading), *operands, **others)

    def _run(self, *operands: Tensor, **options: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(False):  # below autograd, asking a tensor for its tangent fails
            results = self._call(self._kernel, [operand.detach() for operand in operands], options)
        return tuple(results) if isinstance(results, tuple) else results

    def _run_on_host(self, *operands: Tensor, **options: Any) -> Any:
        """Of the checks that the plain functions make of a tensor, only that of its dtype is left."""
        if not (self._takes_arrays and _USUAL_DTYPES.issuperset([operand.dtype for operand in operands])):
            return self._run(*operands, **options)
        results = _POOL.with_borrowed_threads(self._call, self._kernel, list(map(host_view, operands)), options)
        return tuple(map(torch.from_numpy, results)) if isinstance(results, tuple) else torch.from_numpy(results)

    def _differentiate(self, keys: Any, *operands: Tensor, **options: Any) -> Any:
        """``register_autograd`` would fail under ``torch.func.grad``, and drop forward-mode tangents silently."""
        if _are_plain(operands):
            return self._function.apply(self._run_on_host, options, *operands)
        with enable_single_level_autograd_function():
            modes = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()
            return self._function.apply(partial(self._redispatch, keys, *modes), options, *operands)

    def _redispatch(self, keys: Any, reverse: bool, forward: bool, /, *operands: Tensor, **options: Any) -> Any:
        """A Function turns both modes off, but the outer levels of ``torch.func`` need them."""
        with (
            torch.set_grad_enabled(reverse),
            forward_ad._set_fwd_grad_enabled(forward),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return self.op.redispatch(keys & torch._C._after_autograd_keyset, *operands, **options)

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


def _are_plain(operands: Sequence[Tensor]) -> bool:
    """Whether they are ordinary CPU tensors, outside any mode, trace or transform."""
    return (
        torch._C._dispatch_tls_local_include_set().raw_repr() == _PLAIN_THREAD
        and not torch.overrides.has_torch_function(operands)
        and all(torch._C._dispatch_keys(operand).raw_repr() == _PLAIN_TENSOR for operand in operands)
    )


def blank(spec: Spec, like: Tensor) -> Tensor:
    return like.new_empty_strided(**tensor_layout(spec))


def _parts(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _declare(option: inspect.Parameter) -> str:
    default = "" if option.default is option.empty else f"={option.default!r}"
    kind = {Sequence[int]: "int[]", float | None: "float?"}.get(option.annotation) or option.annotation.__name__
    return f"{kind} {option.name}{default}"
