"""How each library runs a case: gpulinalg under each strategy, and the peers at their best."""

import functools
import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.workload import Function, Toolkit
from gpulinalg._core.kernels import STRATEGIES
from gpulinalg._core.operation import OPERATIONS, Array

PEERS = {
    "cpu": ("numpy", "scipy", "torch", "jax", "numba"),
    "cuda": ("cublas", "cusolver", "cusparse", "cupy", "torch", "jax"),
}
OWN_LOOPS = "numba"  # no library, so it counts only where a goal names it


class Entrant(NamedTuple):
    """A peer, or gpulinalg under one strategy."""

    ways: Callable[[Case], list[Function]]  # none where it has nothing for the case
    adopt: Callable[[Array], Array]  # into its own array type
    fetch: Callable[[Array], Array] = np.asarray
    first_pivot: int = 1
    waits: bool = False  # a call returns only when its work is done, so it is timed by the host's clock


def kind(device: str) -> str:
    return device.partition(":")[0]


@functools.cache
def entrant(name: str, device: str) -> Entrant | None:
    """None if it is not installed or cannot use the device."""
    if name in STRATEGIES:
        return ours(device, name)
    if name in ("torch", "jax"):
        return (_torch if name == "torch" else _jax)(device) if importlib.util.find_spec(name) else None
    if name == "numba":
        return Entrant(partial(_ways_by_import, name, name), np.asarray, waits=True)
    if device == "cpu":
        import scipy.linalg

        kit = Toolkit(np, scipy.linalg, partial(_looping, np))
        return Entrant(partial(_ways, name, kit), np.asarray, first_pivot=0, waits=True)

    import cupy
    import cupyx.scipy.linalg

    if name == "cupy":
        kit = Toolkit(cupy, cupyx.scipy.linalg, partial(_looping, cupy))
        return Entrant(partial(_ways, name, kit), cupy.array, cupy.asnumpy, first_pivot=0)

    if name == "cusparse":
        return Entrant(partial(_ways_by_import, name, "cupy_backends.cuda.libs.cusparse"), cupy.array, cupy.asnumpy)

    from gpulinalg._cli.vendor import Direct

    return Entrant(partial(_ways, name, Toolkit(Direct)), cupy.array, cupy.asnumpy)


def ours(device: str, strategy: str = "auto") -> Entrant:
    if device == "cpu":
        return Entrant(partial(_our_ways, strategy), np.asarray, waits=True)
    import cupy

    return Entrant(partial(_our_ways, strategy), cupy.array, cupy.asnumpy)


def our_call(case: Case, strategy: str = "auto") -> tuple[Function, dict[str, Any]]:
    """The public function and its options: the defaults, or the form that neither waits for a GPU nor raises."""
    row, options = case.workload.row, case.workload.options(case) | case.options
    if strategy != "auto":
        options["strategy"] = strategy
    if case.device != "cpu" or case.members != "healthy":
        if "check_errors" in row.options:
            options["check_errors"] = False
        row = OPERATIONS.get(f"{row.name}_ex", row)
    return getattr(gl, row.name), options


def _our_ways(strategy: str, case: Case) -> list[Function]:
    if strategy != "auto" and not case.workload.is_batched:
        return []
    function, options = our_call(case, strategy)
    return [partial(function, **options)]


def _ways(peer: str, kit: Toolkit, case: Case) -> list[Function]:
    return [way for recipe in case.workload.recipes(peer) if (way := recipe(kit, case))]


def _ways_by_import(peer: str, module: str, case: Case) -> list[Function]:
    """For a peer that few workloads have, and that may be missing."""
    if not case.workload.recipes(peer):
        return []
    try:
        return _ways(peer, Toolkit(importlib.import_module(module)), case)
    except ImportError:
        return []


def _looping(xp: Any, function: Function) -> Function:
    def loop(*arrays: Array) -> Any:
        if arrays[0].ndim == 2:
            return function(*arrays)
        results = list(map(function, *arrays))
        return tuple(map(xp.stack, zip(*results, strict=True))) if isinstance(results[0], tuple) else xp.stack(results)

    return loop


def _jax(device: str) -> Entrant | None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it leaves the others no GPU memory
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # the others do not use TF32 either
    if device != "cpu" and jax.default_backend() != "gpu":
        return None
    place = jax.devices("cpu")[0] if device == "cpu" else jax.devices()[int(device.partition(":")[2])]

    def each(function: Function) -> Function:
        return lambda *arrays: (function if arrays[0].ndim == 2 else jax.vmap(function))(*arrays)

    def jitted(case: Case, way: Function) -> Function:
        if isinstance(way, partial) and way.args:  # constants would let the compiler work out the result in advance
            numbers = jax.device_put(np.array(way.args, case.dtype), place)
            unbound = jax.jit(lambda numbers: way.func(*numbers, **way.keywords))
            return lambda: unbound(numbers).block_until_ready()
        compiled = jax.jit(way)
        return lambda *arrays: jax.block_until_ready(compiled(*arrays))

    def ways(case: Case) -> list[Function]:
        return [jitted(case, way) for way in _ways("jax", Toolkit(jax.numpy, jax.scipy.linalg, each), case)]

    def adopt(array: Array) -> Array:
        return jax.device_put(
            array if isinstance(array, np.ndarray) else jax.numpy.array(array), place
        ).block_until_ready()

    return Entrant(ways, adopt, first_pivot=0, waits=True)


def _torch(device: str) -> Entrant | None:
    import torch

    if device != "cpu" and not torch.cuda.is_available():
        return None
    ways, adopt = partial(_ways, "torch", Toolkit(torch)), partial(torch.as_tensor, device=device)
    return Entrant(ways, adopt, lambda x: x.numpy(force=True), waits=device == "cpu")
