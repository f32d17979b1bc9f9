"""Lazy forms for Dask arrays, for batches beyond one machine's memory.

Each batched function is here, and takes the options of its namesake in `gpulinalg`, apart from ``out``. The operands
are Dask arrays of NumPy or CuPy chunks, or plain arrays. Batch axes keep their non-empty chunks, and a matrix axis is
merged into one. Shapes, dtypes and devices are checked at once; an error over values is raised on computing.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from gpulinalg._core.errors import FailedMemberError, ShapeError
from gpulinalg._core.operands import adopt, spec_of
from gpulinalg._core.operation import OPERATIONS, Array, Operation, bind
from gpulinalg._core.optional import require_recent
from gpulinalg._core.planning import predict
from gpulinalg._core.spec import Spec
from gpulinalg._cpu import threads

require_recent(__name__, "dask")

__all__ = [name for name, operation in OPERATIONS.items() if operation.signature]


def _lazy(function: Callable[..., Any]) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters
    signature = inspect.Signature([parameter for name, parameter in parameters.items() if name != "out"])

    def lazy(*args: Any, **kwargs: Any) -> Any:
        signature.bind(*args, **kwargs)
        operation, operands, values, _ = bind(function, args, kwargs)
        options = dict(zip(operation.options, values, strict=True))
        return operation.pack(_build(operation, _as_dask(operation, operands), options))

    lazy.__name__ = lazy.__qualname__ = function.__name__
    lazy.__doc__ = f"`gpulinalg.{function.__name__}` on each chunk of the batch, lazily."
    lazy.__signature__ = signature  # type: ignore[attr-defined]
    return lazy


def _as_dask(operation: Operation, operands: Sequence[Any]) -> dict[str, da.Array]:
    """An empty chunk stands in for each Dask array, so that masked and sparse ones are refused before they run."""
    samples = [meta_from_array(value) if isinstance(value, da.Array) else value for value in operands]
    arrays = {}
    for name, value, plain in zip(operation.operands, operands, adopt(operation, samples, ())[0], strict=True):
        arrays[name] = value if isinstance(value, da.Array) else da.from_array(plain, asarray=False)
        if np.isnan(arrays[name].size):
            raise ShapeError(f"{operation.name}: {name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
        arrays[name] = _without_empty_chunks(arrays[name])
    return arrays


def _without_empty_chunks(array: da.Array) -> da.Array:
    """Dask broadcasts by the number of chunks, so an axis of size 0 or 1 must have one. Filters leave it more."""
    for axis, sizes in enumerate(array.chunks):
        kept = [index for index, size in enumerate(sizes) if size] or [0]
        if len(kept) < len(sizes):
            array = array.blocks[(*[slice(None)] * axis, kept)]
    return array


def _build(operation: Operation, arrays: dict[str, da.Array], options: dict[str, Any]) -> list[da.Array]:
    signature = operation.signature
    assert signature
    samples = [meta_from_array(array, ndim=1) for array in arrays.values()]
    specs = [Spec(x.shape, x.dtype, spec_of(sample).device) for x, sample in zip(arrays.values(), samples, strict=True)]
    results = predict(operation.function, **dict(zip(arrays, specs, strict=True)), **options)
    results = results if operation.result_type else (results,)

    # Batch axes are labelled from the right, as they broadcast, by negative numbers.
    batches, labels = {}, signature.resolved({name: array.ndim for name, array in arrays.items()}, options)
    labelled: list[Any] = []  # an array, then its labels, and so on
    for name, array in arrays.items():
        core = len(labels[name])
        batches[name] = array.shape[: array.ndim - core]
        merged = array.rechunk(dict.fromkeys(range(array.ndim - core, array.ndim), -1))
        labelled += [merged, (*range(core - array.ndim, 0), *(len(labelled) + axis for axis in range(core)))]
    chunks, unified = da.unify_chunks(*labelled)
    labelled[::2] = unified
    axes = tuple(range(-max(map(len, batches.values())), 0))
    matrices = np.broadcast_shapes(*(batch for name, batch in batches.items() if name != signature.rhs))
    own = [axis for axis in range(-len(matrices), 0) if matrices[axis] != 1]
    for axis in own:
        labelled += [da.from_array(np.cumsum([0, *chunks[axis][:-1]]), chunks=1), (axis,)]

    work = functools.partial(_run_chunk, operation.name, options, own)
    sizes = {axis: chunks[axis] for axis in axes}
    blockwise = functools.partial(da.blockwise, align_arrays=False, adjust_chunks=sizes, token=operation.name)
    if operation.result_type is None:
        (spec,) = results
        member = dict(enumerate(spec.shape[len(axes) :], -2 * spec.ndim))  # under labels that no operand has
        sample = np.empty_like(samples[0], spec.dtype, shape=(0,) * spec.ndim)
        return [blockwise(work, (*axes, *member), *labelled, new_axes=member, meta=sample)]
    packed = blockwise(work, axes, *labelled, meta=np.empty((0,) * len(axes)))
    return [
        _unpack_info(packed, part, spec, samples[0], own) if name == "info" else _unpack(packed, part, spec, samples[0])
        for part, (name, spec) in enumerate(zip(signature.results, results, strict=True))
    ]


def _unpack(packed: da.Array, part: int, spec: Spec, like: Array) -> da.Array:
    core = dict(enumerate(spec.shape[packed.ndim :], packed.ndim))
    sample = np.empty_like(like, spec.dtype, shape=(0,) * spec.ndim)
    axes = tuple(range(spec.ndim))
    return da.blockwise(_part, axes, packed, axes[: packed.ndim], new_axes=core, meta=sample, part=part, ndim=spec.ndim)


def _unpack_info(packed: da.Array, part: int, spec: Spec, like: Array, own: list[int]) -> da.Array:
    """Along an axis over which the matrices broadcast, every chunk holds the same `info`, so the first is taken."""
    axes = tuple(range(-packed.ndim, 0))
    shared = {axis: 1 for axis in axes if axis not in own}
    sample = np.empty_like(like, spec.dtype, shape=(0,) * packed.ndim)
    info = da.blockwise(_part, axes, packed, axes, adjust_chunks=shared, meta=sample, part=part, ndim=packed.ndim)
    return info[tuple(0 if axis < -spec.ndim else slice(1 if axis in shared else None) for axis in axes)]


def _part(results: tuple[Array, ...], part: int, ndim: int) -> Array:
    return results[part][(*[None] * (ndim - results[part].ndim), ...)]


def _run_chunk(name: str, options: dict[str, Any], own: list[int], *arguments: Any) -> Any:
    """After the operands comes the chunk's start in the whole array, along each of the `own` axes."""
    operation = OPERATIONS[name]
    count = len(operation.operands)
    operands, starts = map(_only_chunk, arguments[:count]), [start.item() for start in arguments[count:]]
    try:
        with threads.alone():
            results = operation.function(**dict(zip(operation.operands, operands, strict=True)), **options)
    except FailedMemberError as error:
        raise _in_whole_array(error, dict(zip(own, starts, strict=True))) from None
    except ValueError as error:
        error.add_note(f"Indices count from the chunk whose first member is {starts}.")
        raise
    return tuple(results) if isinstance(results, tuple) else results


def _only_chunk(nested: Any) -> Array:
    """Dask gives a list for each axis of a member. Its own way to join those would copy the chunk."""
    return _only_chunk(nested[0]) if isinstance(nested, list) else nested


def _in_whole_array(error: FailedMemberError, starts: dict[int, int]) -> FailedMemberError:
    index = list(error.index)
    for axis, start in starts.items():
        index[axis] += start
    message = str(error).replace(str(list(error.index)), str(index), 1).replace("members failed", "in its chunk failed")
    return type(error)(message, error.info, tuple(index))


globals().update({name: _lazy(OPERATIONS[name].function) for name in __all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...
