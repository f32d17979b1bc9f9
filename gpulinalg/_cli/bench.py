"""Compare gpulinalg's strategies with the installed peers on this machine."""

import argparse
import dataclasses
import itertools
import json
import math
import random
from pathlib import Path

from gpulinalg._cli import arguments, cases, report, workload
from gpulinalg._cli.cases import Case
from gpulinalg._cli.measure import Result, limit, measure
from gpulinalg._cli.workload import workloads
from gpulinalg._core.kernels import STRATEGIES

_SIZES = (2, 4, 8, 16, 32, 64, 128, 256, 512)
_POINTS = (50, 10_000, 10_000_000)
_LARGEST_SAMPLE = 100_000  # about a day's measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count, add = arguments.count, parser.add_argument
    arguments.add_selection(parser, workload.names())
    arguments.add_measuring(parser)
    arguments.add_comparing(parser)
    add("--batches", nargs="+", type=count, metavar="B", help="default: a large batch")
    add("--nrhs", nargs="+", type=count, metavar="K", help="right-hand sides (default: 1)")
    add("--layouts", nargs="+", choices=cases.LAYOUTS, metavar="LAYOUT", help=", ".join(cases.LAYOUTS))
    add("--strategies", nargs="+", choices=STRATEGIES, metavar="NAME", help=", ".join(STRATEGIES))
    add("--plot", type=arguments.new_file, metavar="FILE", help="draw time per matrix against size (PNG, SVG or PDF)")
    add("--sample", type=count, metavar="N", help="draw N random cases, and list the worst first")
    add("--seed", type=int, default=0, metavar="S", help="for --sample")


def main(args: argparse.Namespace) -> int:
    _refuse_unused(args)
    return conclude(args, _compare(args), args.plot)


def conclude(args: argparse.Namespace, results: list[Result], picture: Path | None = None) -> int:
    """Name the machine, write the files that were asked for, and return the exit status."""
    print(f"\n{report.environment(args.devices)}")
    try:
        if args.json:
            _write_json(args.json, results, report.environment(args.devices))
        if picture:
            from gpulinalg._cli import plot

            plot.draw(results, picture, fixed_batches=bool(args.batches))
    except OSError as error:  # such as a full disk
        raise arguments.UsageError(f"the results could not be written: {error}") from error
    wrong = [f"{name} on {result.case}" for result in results for name in result.wrong if name in STRATEGIES]
    if wrong:
        print(f"gpulinalg gave a wrong result: {'; '.join(wrong)}")
    return 1 if wrong else 0


def _refuse_unused(args: argparse.Namespace) -> None:
    for option in ("sizes", "batches", "nrhs", "plot"):
        if args.sample and getattr(args, option):
            raise arguments.UsageError(f"--{option} does not go with --sample")
    if (args.sample or 0) > _LARGEST_SAMPLE:
        raise arguments.UsageError(f"--sample takes at most {_LARGEST_SAMPLE:,} cases; got {args.sample:,}")
    if args.plot:
        if args.plot.suffix not in (".png", ".svg", ".pdf"):
            raise arguments.UsageError(f"--plot needs a name that ends in .png, .svg or .pdf; got {args.plot}")
        arguments.require_package("plot", "matplotlib")


def _compare(args: argparse.Namespace) -> list[Result]:
    strategies = args.strategies or (["auto"] if args.sample else ["looped", "batched", "fused", "auto"])
    names = {device: [*strategies, *arguments.peers(args, device)] for device in args.devices}
    chosen = _sample(args) if args.sample else _grid(args)
    arguments.require_memory(chosen)
    results = [measure(case, names[case.device], args.rounds, args.patience) for case in report.progress(chosen)]
    if args.sample:
        results.sort(key=lambda result: math.inf if math.isnan(result.ratio) else result.ratio)
    print(report.results_table(results, list(itertools.chain(*names.values()))))
    if compared := [result.ratio for result in results if not math.isnan(result.ratio)]:
        print(f"Slower than a peer in {sum(ratio < 1 for ratio in compared)} of {len(compared)} cases.")
    if "auto" in strategies and len(strategies) > 1:
        behind = [str(result.case) for result in results if result.auto_is_behind]
        print(f'"auto" is more than 10% behind another strategy in: {"; ".join(behind) or "no case"}.')
    return results


def _pairs(operations: list[str], layouts: list[str]) -> list[tuple[str, str]]:
    pairs = [(name, layout) for name in operations for layout in layouts if layout in workloads()[name].layouts]
    if not pairs:
        fitting = ", ".join(workload.names(lambda one: layouts[0] in one.layouts))
        raise arguments.UsageError(f"the layout {layouts[0]} is for {fitting}; got {', '.join(operations)}")
    return pairs


def _grid(args: argparse.Namespace) -> list[Case]:
    pairs, grid = _pairs(args.operations or ["solve"], args.layouts or ["contiguous"]), []
    for device, (name, layout), dtype in itertools.product(args.devices, pairs, args.dtypes or ["float64"]):
        if workloads()[name].is_range:
            grid += [Case(name, n, dtype=dtype, device=device) for n in args.sizes or _POINTS]
            continue
        counts = args.nrhs if args.nrhs and workloads()[name].has_nrhs else [1]
        for nrhs, batch, n in itertools.product(counts, args.batches or [None], args.sizes or _SIZES):
            batch = batch or cases.large_batch(n, arguments.elements(args, device), name)
            grid.append(Case(name, n, batch, dtype, nrhs, layout, device=device))
    return grid


def _sample(args: argparse.Namespace) -> list[Case]:
    pairs = _pairs(args.operations or workload.names(), args.layouts or list(cases.LAYOUTS))
    rng, sample = random.Random(args.seed), []
    for name, layout in rng.choices(pairs, [2 if layout == "contiguous" else 1 for _, layout in pairs], k=args.sample):
        device, dtype = rng.choice(args.devices), rng.choice(args.dtypes or cases.DTYPES)
        sample.append(cases.draw(rng, name, dtype, layout, device, arguments.elements(args, device)))
    return sample


def _write_json(path: Path, results: list[Result], environment: str) -> None:
    records = [
        dataclasses.asdict(result)
        | {"ratio": None if math.isnan(result.ratio) else result.ratio, "limit_seconds": limit(result.case)}
        for result in results
    ]
    path.write_text(json.dumps({"environment": environment, "results": records}, indent=1) + "\n", encoding="utf-8")
