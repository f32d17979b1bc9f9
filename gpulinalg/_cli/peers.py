"""How each library runs a case: gpulinalg under each strategy, and the peers at their best."""

import functools
import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpulinalg as gl
from gpulinalg._core.operation import Array
from gpulinalg._problem import STRATEGIES
from gpulinalg._cli.cases import LINALG, RANGES, SOLVES, Case

Function = Callable[..., Any]
PEERS = {"cpu": ("numpy", "scipy", "torch", "jax"), "cuda": ("cublas", "cusolver", "cupy", "torch", "jax")}
_ENDPOINTS = 0.25, 1.5


class Library(NamedTuple):
    function: Callable[[Case], Function | None]  # None where the library has nothing for the case
    adopt: Callable[[Array], Array]  # a copy in the library's own array type
    fetch: Callable[[Array], Array] = np.asarray
    first_pivot: int = 1
    loops: tuple[str, ...] = ()  # the operations for which it calls once for each matrix from Python
    waits: bool = False  # a call returns only when its work is done, so it is timed by the host's clock


def kind(device: str) -> str:
    return device.partition(":")[0]


@functools.cache
def library(name: str, device: str) -> Library | None:
    """A peer or one of our strategies; None if it is not installed or cannot use the device."""
    if name in STRATEGIES:
        return ours(device, name)
    if name in ("torch", "jax"):
        return (_torch if name == "torch" else _jax)(device) if importlib.util.find_spec(name) else None
    if device == "cpu":
        if name == "scipy":
            looping = ("lu_factor", "lu_solve", "solve_triangular", "lu")
            return Library(_scipy, np.array, first_pivot=0, loops=looping, waits=True)
        return Library(partial(_numpy_like, np), np.array, waits=True)

    import cupy

    if name in ("cublas", "cusolver"):
        from gpulinalg._cli import vendor

        loops = LINALG if name == "cusolver" else ()
        return Library(partial(vendor.function, name == "cublas"), cupy.array, cupy.asnumpy, loops=loops)
    return Library(_cupy, cupy.array, cupy.asnumpy, first_pivot=0, loops=("lu_factor", "lu_solve"))


def ours(device: str, strategy: str = "auto") -> Library:
    if device == "cpu":
        return Library(partial(_gpulinalg, strategy), np.array, waits=True)
    import cupy

    return Library(partial(_gpulinalg, strategy), cupy.array, cupy.asnumpy)


def our_call(case: Case, strategy: str = "auto") -> tuple[Function, dict[str, Any]]:
    """The public function and its options: the defaults, or the form that neither waits for a GPU nor raises."""
    name, options = case.operation, dict(case.options)
    if name == "tensordot":
        options.setdefault("axes", 1)
    if name == "solve_triangular":
        options.setdefault("upper", False)
    if strategy != "auto":
        options["strategy"] = strategy
    if case.device != "cpu" or case.members != "healthy":
        if name in ("solve", "lu_factor", "inv"):
            name += "_ex"
        elif name in ("lu_solve", "solve_triangular", "lu_unpack", "lu_slogdet"):
            options["check_errors"] = False
    return getattr(gl, name), options


def _gpulinalg(strategy: str, case: Case) -> Function | None:
    if strategy != "auto" and case.operation not in LINALG:
        return None
    function, options = our_call(case, strategy)
    if case.operation in RANGES:
        return partial(function, *_ENDPOINTS, case.n, dtype=case.dtype, device=case.device)
    return partial(function, **options)


def _numpy_like(xp: Any, case: Case) -> Function | None:
    name = case.operation
    if name in RANGES:
        return partial(getattr(xp, name), *_ENDPOINTS, case.n, dtype=case.dtype)
    if name == "solve":
        return _any_solve(case, lambda a, b, trans: xp.linalg.solve(a.swapaxes(-1, -2) if trans else a, b))
    if name in ("inv", "det", "slogdet"):
        return getattr(xp.linalg, name)
    if name == "tensordot":
        return partial(xp.tensordot, axes=case.options.get("axes", 1))
    if name == "rcond" and xp.__name__ != "cupy":  # CuPy's takes no batch
        return lambda a: 1 / xp.linalg.cond(a, 1).real
    return xp.inner if name == "inner" else None


def _scipy_like(linalg: Any, case: Case, each: Callable[[Function], Function] = lambda f: f) -> Function | None:
    """`each` makes a function of one matrix take the case's batch."""
    name, fast = case.operation, {"check_finite": False}
    if name in ("lu_factor", "lu"):
        return each(partial(getattr(linalg, name), **fast))
    if name == "lu_solve":
        return _any_solve(
            case, lambda *arrays, trans: each(lambda *a: linalg.lu_solve(a[:2], a[2], trans, **fast))(*arrays)
        )
    if name == "solve_triangular":
        triangle = {"lower": not case.options.get("upper"), "unit_diagonal": "unitriangular" in case.options}
        return _any_solve(
            case, lambda a, b, trans: each(partial(linalg.solve_triangular, trans=trans, **triangle, **fast))(a, b)
        )
    return None


def _any_solve(case: Case, solve: Function) -> Function:
    """Serve `left`, `adjoint` and a shared matrix with a solver that takes LAPACK's `trans`."""
    adjoint = case.options.get("adjoint", False)

    def from_the_right(*arrays: Array) -> Array:
        sides = arrays[-1].swapaxes(-1, -2)
        if adjoint:
            return solve(*arrays[:-1], sides.conj(), trans=0).conj().swapaxes(-1, -2)
        return solve(*arrays[:-1], sides, trans=1).swapaxes(-1, -2)

    return _sharing(case, partial(solve, trans=2 * adjoint) if case.options.get("left", True) else from_the_right)


def _sharing(case: Case, solve: Function) -> Function:
    """With one A for every B, a library does best on one long row of right-hand sides."""

    def joined(*arrays: Array) -> Array:
        sides = arrays[-1]
        if not case.options.get("left", True):
            return solve(*arrays[:-1], sides.reshape(-1, case.n)).reshape(sides.shape)
        columns = solve(*arrays[:-1], sides.swapaxes(0, 1).reshape(case.n, -1))
        return columns.reshape(case.n, case.batch, case.nrhs).swapaxes(0, 1)

    return joined if case.layout == "broadcast" and case.batch > 1 else solve


def _looping(xp: Any, function: Function) -> Function:
    def loop(*arrays: Array) -> Any:
        if arrays[0].ndim == 2:
            return function(*arrays)
        results = list(map(function, *arrays))
        return tuple(map(xp.stack, zip(*results, strict=True))) if isinstance(results[0], tuple) else xp.stack(results)

    return loop


def _scipy(case: Case) -> Function | None:
    import scipy.linalg

    if case.operation in ("solve", "inv") and case.batch > 1 and np.lib.NumpyVersion(scipy.__version__) < "1.17.0":
        return None  # it has no compiled loop over the batch
    if case.operation == "solve":
        solve = partial(scipy.linalg.solve, assume_a="gen", check_finite=False)
        return _any_solve(case, lambda a, b, trans: solve(a.mT if trans else a, b))
    if case.operation in ("inv", "det"):
        return partial(getattr(scipy.linalg, case.operation), check_finite=False)
    return _scipy_like(scipy.linalg, case, partial(_looping, np))


def _cupy(case: Case) -> Function | None:
    import cupy
    import cupyx.scipy.linalg

    if case.operation == "solve_triangular":
        return _scipy_like(cupyx.scipy.linalg, case)
    if case.operation in ("lu_factor", "lu_solve"):
        return _scipy_like(cupyx.scipy.linalg, case, partial(_looping, cupy))
    return _numpy_like(cupy, case)


def _jax(device: str) -> Library | None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it leaves the others no GPU memory
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # the others do not use TF32 either
    if device != "cpu" and jax.default_backend() != "gpu":
        return None
    place = jax.devices("cpu")[0] if device == "cpu" else jax.devices()[int(device.partition(":")[2])]

    def function(case: Case) -> Function | None:
        def each(function: Function) -> Function:
            return lambda *arrays: (function if arrays[0].ndim == 2 else jax.vmap(function))(*arrays)

        if case.operation in RANGES:  # constant endpoints would let the compiler work out the range in advance
            endpoints = jax.device_put(np.array(_ENDPOINTS, case.dtype), place)
            points = jax.jit(lambda ends: getattr(jax.numpy, case.operation)(*ends, case.n, dtype=case.dtype))
            return lambda: points(endpoints).block_until_ready()
        plain = _numpy_like(jax.numpy, case) or _scipy_like(jax.scipy.linalg, case, each)
        if plain is None:
            return None
        jitted = jax.jit(plain)
        return lambda *arrays: jax.block_until_ready(jitted(*arrays))

    return Library(function, partial(jax.device_put, device=place), first_pivot=0, waits=True)


def _torch(device: str) -> Library | None:
    import torch

    if device != "cpu" and not torch.cuda.is_available():
        return None
    linalg = torch.linalg

    def function(case: Case) -> Function | None:
        name, option = case.operation, case.options.get
        left, adjoint = option("left", True), option("adjoint", False)
        if name in RANGES:
            return partial(getattr(torch, name), *_ENDPOINTS, case.n, dtype=getattr(torch, case.dtype), device=device)
        triangular = partial(
            linalg.solve_triangular,
            upper=option("upper", False) != adjoint,
            left=left,
            unitriangular=option("unitriangular", False),
        )
        chosen = {
            "solve": lambda a, b: linalg.solve_ex(a, b, left=left)[0],
            "lu_solve": partial(linalg.lu_solve, left=left, adjoint=adjoint),
            "solve_triangular": (lambda a, b: triangular(a.mH, b)) if adjoint else triangular,
            "lu_factor": partial(linalg.lu_factor_ex, pivot=device == "cpu" or option("pivot", True)),
            "inv": linalg.inv_ex,
            "lu_unpack": torch.lu_unpack,
            "rcond": lambda a: 1 / linalg.cond(a, 1),
            "tensordot": partial(torch.tensordot, dims=option("axes", 1)),
            "inner": torch.inner,
        }.get(name, getattr(linalg, name, None))
        return _sharing(case, chosen) if chosen and name in SOLVES else chosen

    return Library(function, partial(torch.tensor, device=device), lambda x: x.numpy(force=True), waits=device == "cpu")
