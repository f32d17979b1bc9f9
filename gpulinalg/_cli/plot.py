"""Draws time per matrix against size, with a panel for each kind of case."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gpulinalg._cli import report
from gpulinalg._cli.measure import Result, limit
from gpulinalg._core.kernels import STRATEGIES

_COLOURS = {
    "auto": "#d62728",
    "fused": "#ff9d4d",
    "batched": "#c49c94",
    "looped": "#8c564b",
    "numpy": "#1f77b4",
    "scipy": "#17becf",
    "torch": "#9467bd",
    "jax": "#2ca02c",
    "cupy": "#1f77b4",
    "cublas": "#17becf",
    "cusolver": "#bcbd22",
}


def draw(results: Sequence[Result], path: Path, fixed_batches: bool) -> None:
    panels: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.case.n):
        case = dataclasses.replace(result.case, n=0, batch=result.case.batch if fixed_batches else 0)
        panels.setdefault(str(case).replace(" n=0", "").replace("batch=0", "large batch"), []).append(result)
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(1.5 + 6.5 * columns, 5 * rows), layout="constrained")
    for index, (title, panel) in enumerate(panels.items(), 1):
        _draw_panel(figure.add_subplot(rows, columns, index, title=title), panel)
    figure.supxlabel(report.environment(sorted({result.case.device for result in results})), fontsize="x-small")
    figure.savefig(path, dpi=130)


def _draw_panel(axes: Any, results: Sequence[Result]) -> None:
    for name, colour in _COLOURS.items():
        points = [(r.case.n, 1e6 * r.seconds[name] / r.case.batch) for r in results if name in r.seconds]
        if points:
            style = {"marker": "o", "linewidth": 2.5, "zorder": 3} if name == "auto" else {"marker": "."}
            label = f'gpulinalg "{name}"' if name in STRATEGIES else name
            axes.plot(*zip(*points, strict=True), "-" if name in STRATEGIES else "--", c=colour, label=label, **style)
    sizes = [result.case.n for result in results]
    floor = [1e6 * limit(result.case) / result.case.batch for result in results]
    axes.plot(sizes, floor, ":", c="black", label="limit: copy bandwidth or GEMM rate")
    for below, above in itertools.pairwise(results):
        if below.kernel != above.kernel:
            crossover, where = math.sqrt(below.case.n * above.case.n), axes.get_xaxis_transform()
            axes.axvline(crossover, c="grey", linewidth=0.8)
            for text, side in ((f"{below.kernel}  ", "right"), (f"  {above.kernel}", "left")):
                axes.text(crossover, 0.02, text, transform=where, ha=side, fontsize="x-small", c="dimgrey")
    is_range = results[0].case.workload.is_range
    axes.set(xscale="log", yscale="log", xlabel="points" if is_range else "n")
    axes.set_ylabel(f"microseconds per {'call' if is_range else 'matrix'} (lower is better)")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small", loc="upper left")
