"""Import time, working memory, and growth with the batch, on the CPU: ``python -m benchmarks.overheads``."""

import argparse
import dataclasses
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import gpulinalg as gl
from gpulinalg._cli import arguments, cases, workload
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.measure import measure
from gpulinalg._cli.peers import our_call
from gpulinalg._cli.report import duration, environment, progress, table, times

_RESET_PEAK = Path("/proc/self/clear_refs")
_GROWTH = 10


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overheads", description=__doc__)
    arguments.add_selection(parser, workload.names(lambda one: one.is_batched))
    arguments.add_measuring(parser)
    return arguments.run(_report, parser.parse_args(argv), parser)


def _report(args: argparse.Namespace) -> int:
    operations = args.operations or ["solve", "lu_factor", "inv", "cholesky"]
    if args.devices != ["cpu"]:
        raise arguments.UsageError("overheads are measured on the CPU alone")
    grid = [
        Case(name, n, cases.large_batch(n, arguments.elements(args, "cpu"), name), dtype)
        for name in operations
        for dtype in args.dtypes or ["float64"]
        for n in args.sizes or (4, 32, 256)
    ]
    arguments.require_memory(dataclasses.replace(case, batch=_GROWTH * case.batch) for case in grid)
    rows = []
    for case in progress(grid):
        pair = case, dataclasses.replace(case, batch=_GROWTH * case.batch)
        usual, larger = (measure(each, ["auto"], args.rounds).ours / each.batch for each in pair)
        memory = [f"{working_memory(each) / 1e6:.1f} MB" if _RESET_PEAK.exists() else "-" for each in pair]
        rows.append([str(case), *memory, duration(usual), duration(larger), times(larger / usual)])
    larger_batch = f"at {_GROWTH}x the batch"
    alone, base = (import_time(modules, args.rounds) for modules in ("gpulinalg", "numpy, scipy.linalg.lapack"))
    print(
        f"{table(['case', 'working memory', larger_batch, 'time per matrix', larger_batch, 'growth'], rows)}\n\n"
        f"Working memory is the peak beyond operands and results, for all {gl.get_num_threads()} threads (Linux only). "
        "It includes 4 bytes of `info` for each matrix.\n"
        f"Importing gpulinalg, NumPy included, takes {duration(alone)}; NumPy and SciPy's LAPACK take {duration(base)}."
        f"\n\n{environment(args.devices)}"
    )
    return 0


def import_time(modules: str, rounds: int) -> float:
    code = f"from time import perf_counter as now; began = now(); import {modules}; print(now() - began)"
    return min(_in_new_process(code) for _ in range(rounds))


def working_memory(case: Case) -> float:
    """In bytes. A new process, whose allocator gives freed memory back, has none that a call could reuse unseen."""
    code = f"from benchmarks.overheads import Case, peak_of; print(peak_of({case!r}))"
    return _in_new_process(code, MALLOC_MMAP_THRESHOLD_="16384", NUMPY_MADVISE_HUGEPAGE="0")


def peak_of(case: Case) -> int:
    function, options = our_call(case)
    function(*Operands(dataclasses.replace(case, n=2, batch=1)).arguments(np.array), **options)  # loads the code
    operands = Operands(case).arguments(np.array)
    _RESET_PEAK.write_text("5")
    before = _status("VmRSS")
    result = function(*operands, **options)
    results = sum(part.nbytes for part in (result if isinstance(result, tuple) else [result]))
    return max(0, _status("VmHWM") - before - results)


def _status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _in_new_process(code: str, **variables: str) -> float:
    return float(
        subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1], env=os.environ | variables)
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
