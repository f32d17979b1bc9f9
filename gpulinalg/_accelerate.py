"""Puts the families' kernels in the place of NumPy's own loops."""

import atexit
import functools
import importlib.util
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gpulinalg._core import devices
from gpulinalg._core.checks import require_flags
from gpulinalg._core.forks import importing
from gpulinalg._core.operation import OPERATIONS
from gpulinalg._cpu.numpy_loops import Loop
from gpulinalg._cpu.replacement import Replacement

_MOST_ROWS = 30
_handles: list["Acceleration"] = []


class _Kind(NamedTuple):
    function: str
    dtype: str
    shapes: tuple[tuple[int, ...], ...]
    declined: str  # the reason, if it was


@dataclass
class _Tally:
    calls: int = 0
    members: int = 0
    returned: int = 0
    seconds: float = 0


class Acceleration:
    """What `accelerate` returns. As a context manager, it is undone at the end of the block."""

    def __init__(self, report: bool) -> None:
        self._tallies: dict[_Kind, _Tally] | None = defaultdict(_Tally) if report else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()

    def undo(self) -> None:
        """Give NumPy its own loops back, unless another handle is still in force. Running calls finish as they are."""
        with importing():
            if self in _handles:
                _handles.remove(self)
                _apply()

    def report(self) -> str:
        """A table of each function and size, with its calls, their time, and who served them. The slowest come first.

        It covers the time from ``accelerate(report=True)`` until now, or until `undo`.
        """
        lines = [
            f"NumPy {np.__version__} computes {name} in a way that gpulinalg does not know, so that is left alone."
            for name in _survey()[1]
        ]
        if self._tallies is None:
            return "\n".join([*lines, "Calls are counted only under accelerate(report=True)."])
        return "\n".join([*_table(dict(self._tallies)), *lines])


def accelerate(report: bool = False) -> Acceleration:
    """Make NumPy's own ``@``, ``matmul``, ``matvec``, ``vecdot`` and ``linalg`` run batches through gpulinalg.

    It holds for the whole process, whenever and however those were imported. Types, dtypes, precision, errors and
    warnings stay NumPy's. Results agree with NumPy's to rounding, and eigenvectors and singular vectors up to sign or
    phase. A call that would not gain stays with NumPy.

    Parameters
    ----------
    report : bool
        Count and time every call, for ``report()``. That adds a few microseconds to each.

    Returns
    -------
    Acceleration
        A context manager, with ``undo()`` and ``report()``.
    """
    try:
        require_flags(report=report)
    except TypeError as error:
        raise TypeError(f"accelerate: {error}") from None
    handle = Acceleration(report)
    with importing():
        _handles.append(handle)
        _apply()
    return handle


def _apply() -> None:
    watched = any(handle._tallies is not None for handle in _handles)
    for loop, dtype, replacement in _survey()[0]:
        if _handles and (loop.run or watched):
            replacement.install(loop.worth, functools.partial(_count, loop.function, dtype) if watched else None)
        else:
            replacement.remove()


@atexit.register
def _undo_all() -> None:
    """Finalisers may still multiply when our modules are gone."""
    for handle in _handles[:]:
        handle.undo()


@functools.cache
def _survey() -> tuple[list[tuple[Loop, str, Replacement]], list[str]]:
    """The loops of this NumPy that we know, and the functions of which we know none."""
    replacements, loops = [], _loops()
    for loop in loops:
        gufunc = _gufunc(loop)
        for types in gufunc.types if gufunc else ():
            dtypes = tuple(map(np.dtype, types.replace("->", "")))
            if types[0] in loop.dtypes:
                replacement = Replacement(gufunc, dtypes, loop.run, loop.shortcut and loop.shortcut(dtypes[0]))
                replacements.append((loop, dtypes[0].name, replacement))
    wanted = {loop.function for loop in loops if loop.run and _is_public(loop.function.split()[0])}
    return replacements, sorted(wanted - {loop.function for loop, *_ in replacements})


def _loops() -> list[Loop]:
    modules = dict.fromkeys(f"gpulinalg._ops.{operation.family}.numpy_loops" for operation in OPERATIONS.values())
    return [loop for module in modules if importlib.util.find_spec(module) for loop in devices.load(module).LOOPS]


def _gufunc(loop: Loop) -> Any:
    """Those behind numpy.linalg are private, so one counts only if it has the name and the signature that we know."""
    gufunc = getattr(np, loop.gufunc, None) or getattr(getattr(np.linalg, "_umath_linalg", None), loop.gufunc, None)
    return gufunc if isinstance(gufunc, np.ufunc) and str(gufunc.signature).replace(" ", "") == loop.signature else None


def _is_public(function: str) -> bool:
    return hasattr(np, function) or hasattr(np.linalg, function)


def _count(function: str, dtype: str, shapes: Any, declined: str, members: int, returned: int, seconds: float) -> None:
    for handle in _handles:
        if handle._tallies is not None:
            tally = handle._tallies[_Kind(function, dtype, shapes, declined)]
            tally.calls += 1
            tally.members += members
            tally.returned += returned
            tally.seconds += seconds


def _table(tallies: dict[_Kind, _Tally]) -> list[str]:
    if not tallies:
        return ["NumPy's products and numpy.linalg were not called."]
    ranked = sorted(tallies.items(), key=lambda item: -item[1].seconds)
    rows = [("function", "dtype", "sizes", "calls", "matrices", "ms", "served by")]
    for kind, tally in ranked[:_MOST_ROWS]:
        sizes = ", ".join("x".join(map(str, shape)) for shape in kind.shapes if shape)
        server = f"NumPy: {kind.declined}" if kind.declined else "gpulinalg"
        if tally.returned and not kind.declined:
            server += f", but for {tally.returned:,} that are singular or not finite"
        counts = f"{tally.calls:,}", f"{tally.members:,}", f"{tally.seconds * 1e3:,.2f}"
        rows.append((kind.function, kind.dtype, sizes, *counts, server))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map("{:{}{}}".format, row, "<<<>>><", widths)).rstrip() for row in rows]
    if rest := ranked[_MOST_ROWS:]:
        lines.append(f"and {len(rest):,} more, which took {sum(tally.seconds for _, tally in rest) * 1e3:,.2f} ms")
    return lines
