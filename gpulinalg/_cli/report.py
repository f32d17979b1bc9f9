"""Text that the commands print."""

import math
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import TypeVar

import gpulinalg as gl
from gpulinalg._cli.measure import Result
from gpulinalg._core.tuning import machine

Item = TypeVar("Item")


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    for unit, size in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return "-" if math.isnan(ratio) else f"{ratio:.{2 if ratio < 2 else 1}f}x"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        f"| {' | '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])} |"
        for row in (header, rule, *rows)
    )


def cell(result: Result, name: str) -> str:
    if name not in result.seconds:
        return "-"
    return "~" * (name in result.extrapolated) + duration(result.seconds[name]) + " WRONG" * (name in result.wrong)


def results_table(results: Sequence[Result], names: Sequence[str]) -> str:
    names = [name for name in dict.fromkeys(names) if any(name in result.seconds for result in results)]
    rows = [[str(r.case), *(cell(r, name) for name in names), times(r.ratio), r.kernel] for r in results]
    notes = "Times are for one call. The ratio is the fastest peer's time over gpulinalg's."
    if any(result.extrapolated for result in results):
        notes += " ~ is scaled from part of the batch."
    return f"{table(['case', *names, 'ratio', 'auto runs'], rows)}\n\n{notes}"


def environment(devices: Sequence[str]) -> str:
    """The hardware, and the versions of the libraries that have been loaded."""
    versions = [f"{name} {metadata.version(name)}" for name in ("numpy", "scipy")]
    loaded = [name for name in ("torch", "jax", "numba", "cupy") if name in sys.modules]
    versions += [f"{name} {sys.modules[name].__version__}" for name in loaded]
    return f"{'; '.join(map(machine, devices))}. gpulinalg {gl.__version__}, {', '.join(versions)}."


def progress(items: Sequence[Item], label: str = "") -> Iterator[Item]:
    """Count on stderr: on one line in a terminal, and else a line for each item."""
    erase, end = ("\r\x1b[K", "") if sys.stderr.isatty() else ("", "\n")
    for index, item in enumerate(items, 1):
        print(f"{erase}[{index}/{len(items)}] {label}{item}", end=end, file=sys.stderr, flush=True)
        yield item
    print(erase, end="", file=sys.stderr, flush=True)
