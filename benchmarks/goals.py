"""The project's speed goals, measured and printed as Markdown: ``python -m benchmarks.goals``.

A goal is met within 10%. A point of a large batch also counts as met at 80% of the machine's limit. For batches that
leave the cache, in minutes: ``--elements 2e7 --coarse --patience 0.2 --rounds 1``.
"""

import argparse
import bisect
import dataclasses
import itertools
import math
import statistics
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpulinalg._cli import arguments, bench, report, workload
from gpulinalg._cli.cases import DTYPES, Case, large_batch
from gpulinalg._cli.measure import Result, copy_bandwidth, gemm_rate, limit, measure
from gpulinalg._cli.peers import OWN_LOOPS, PEERS, kind

_SLACK, _NEAR_THE_LIMIT = 0.9, 0.8
_SIZES = {"cpu": (2, 5, 8, 13, 32, 48, 128, 160, 400), "cuda": (2, 5, 8, 13, 32, 48, 128, 256, 1024)}
_NUMBA_GOALS = (4, 3)  # for `solve`, in the first bands
_ONE_LARGE = {"cpu": 1024, "cuda": 4096}
_ORTHOGONAL_SIZES, _ONE_LARGE_ORTHOGONAL = _SIZES["cpu"][:-1], 520  # larger ones take seconds on the CPU
_LINE_LENGTHS = (16, 64, 256, 1024, 4096)
_COARSE_SIZES, _COARSE_LINE_LENGTHS = (3, 6, 17, 65, 250), (64, 1024)  # the geometric middles of bands, or of halves
_LINE_GOALS = {  # against the fastest of some peers
    "cpu": [("solve_tridiagonal", "scipy jax", 4), ("solve_tridiagonal", "numba", 1.5), ("solve_banded", "scipy", 4)],
    "cuda": [("solve_tridiagonal", "cusparse jax", 2)],
}
# On a GPU, these are held to the peers and not to its bandwidth.
_ORTHOGONAL = ("qr", "lstsq", "eigh", "eigvalsh", "svd", "svdvals", "pinv")
_BAND_ENDS = {"cpu": (8, 32, 128, 512, math.inf), "cuda": (32, 128, 1024, math.inf)}
_GOALS = {  # for each band of sizes
    "cpu": {
        "solve solve_pos": (16, 7, 4, 2.5, 1),
        "lu_factor": (7, 4, 3, 2, 1),
        "lu_solve solve_triangular cholesky_solve inv det slogdet": (8, 4, 3, 2, 1),
        "cholesky": (10, 5, 3, 2, 1),
        "qr lstsq": (12, 6, 3, 1.5, 1),
        "eigh eigvalsh svd svdvals pinv": (12, 4, 2, 1, 1),
        "matmul matvec": (3, 1.5, 1, 1, 1),
    },
    "cuda": {
        "lu_factor": (2, 2, 1.5, 1),
        "solve solve_pos lu_solve solve_triangular inv cholesky cholesky_solve": (2, 2, 1, 1),
        "qr lstsq eigh eigvalsh svd svdvals pinv": (2, 1, 1, 1),
        "matmul": (1, 1, 1, 1),
    },
}


def _goals(device: str) -> dict[str, tuple[float, ...]]:
    return {name: goals for names, goals in _GOALS[kind(device)].items() for name in names.split()}


class Point(NamedTuple):
    case: Case
    goal: float
    against: str | None = None  # one peer, "healthy" members, or the machine's "limit"; else the fastest peer


_REPORTED = [
    Point(Case("inv", 3, 1_000_000), 2),
    Point(Case("det", 3, 1_000_000), 2),
    Point(Case("solve", 4, 229_376, "complex64", 8), 2),
    Point(Case("qr", 3, 270_000, "float32"), 2),
    Point(Case("lstsq", 64, 64, "float32"), 2),
    Point(Case("slogdet", 16, 65_536, "float32"), 2),
    Point(Case("lu_solve", 40, 5_000), 2),
    Point(Case("solve_triangular", 64, 1_024, "float32", 64, options={"unitriangular": True}), 2),
    Point(Case("solve", 80, 257, "complex128", 8), 2),
    Point(Case("solve", 256, 1_024, nrhs=2, layout="broadcast"), 2),
    Point(Case("eigh", 2, 262_144, "float32"), 2),
    Point(Case("svd", 3, 1_000, "float32", rows=60), 2),
    Point(Case("solve_tridiagonal", 200, 10_000), 2),
]
_RANGES_AND_CONTRACTIONS = [
    *(Point(Case(name, n), goal) for name in ("linspace", "logspace") for n, goal in ((50, 1), (10**7, 2))),
    *(Point(Case(name, n, nrhs=n), 1, "numpy") for name in ("tensordot", "inner") for n in (8, 1024)),
    Point(Case("tensordot", 128, 256, nrhs=8, options={"axes": ((-2,), (0,))}), 2, "numpy"),  # NumPy copies `a`
]
_SHARED = [("matmul", "broadcast", "adjoint_a"), ("matmul_shared", "contiguous", "adjoint_b")]
_PRODUCTS = [  # of filters, equalisers and finite-element codes
    *(
        Case(name, n, 10_000, layout=layout, options=options)
        for n, (name, layout, adjoint) in itertools.product((2, 6), _SHARED)
        for options in ({}, {adjoint: True})
    ),
    *(
        Case("matmul_gram", n, batch, nrhs=terms, options=options)
        for batch, n, terms in [(1_025, 6, 200), (257, 80, 500)]
        for options in ({}, {"adjoint_a": True})
    ),
    Case("matvec_shared", 64, 4_096, nrhs=3),
    *(Case(name, n, 100_000, layout="interleaved") for name in ("matmul", "matvec") for n in (3, 8)),
]


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.goals", description=__doc__)
    arguments.add_selection(parser, workload.names())
    arguments.add_measuring(parser)
    arguments.add_comparing(parser)
    parser.add_argument("--coarse", action="store_true", help="take fewer sizes, from the middle of each band")
    return arguments.run(lambda args: bench.conclude(args, _measure(args)), parser.parse_args(argv), parser)


def _measure(args: argparse.Namespace) -> list[Result]:
    results = []
    for device in args.devices:
        results += _bands(args, device) + _lines(args, device)
        for title, points in _single_points(device, arguments.elements(args, device)).items():
            results += _points(args, device, title, points)
        rates = [f"{gemm_rate(device, dtype) / 1e9:.0f} in {dtype}" for dtype in args.dtypes or DTYPES]
        copies = [f"{copy_bandwidth(device) / 1e9:.0f}"]
        if device == "cpu":
            copies += [f"{copy_bandwidth(device, size * 1e6) / 1e9:.0f} from {size} MB" for size in (64, 128)]
        print(
            "A goal is met within 10%. * counts as met at 80% of the machine's limit, which comes from its copy "
            f"bandwidth in GB/s: {', '.join(copies)}; and its GEMM rate in GFLOP/s: {', '.join(rates)}."
        )
    return results


def verdict(points: Sequence[tuple[float, float]], goal: float) -> str:
    """The geometric mean of the points, each a ratio and its share of the machine's limit, and how it stands."""
    if any(math.isnan(ratio) for ratio, _ in points):
        return "no peer"
    mean = statistics.geometric_mean(ratio for ratio, _ in points)
    credited = [max(ratio, goal) if share >= _NEAR_THE_LIMIT else ratio for ratio, share in points]
    mark = "" if mean >= _SLACK * goal else " *" if statistics.geometric_mean(credited) >= _SLACK * goal else " MISSED"
    return report.times(mean) + mark


def _bands(args: argparse.Namespace, device: str) -> list[Result]:
    hardware, dtypes = kind(device), args.dtypes or DTYPES
    operations = {name: goals for name, goals in _goals(device).items() if name in (args.operations or [name])}
    grid = [
        Case(name, *shape, dtype, device=device)
        for name in operations
        for dtype in dtypes
        for shape in _shapes(args, device, name)
    ]
    arguments.require_memory(grid)
    results = [_race(args, case, arguments.peers(args, device)) for case in report.progress(grid)]
    rows = []
    for name, (band, (below, most)) in itertools.product(
        operations, enumerate(itertools.pairwise((0, *_BAND_ENDS[hardware])))
    ):
        goal, sizes = operations[name][band], f"n {below + 1}-{most}" if most < math.inf else f"n from {below + 1}"
        inside = [r for r in results if r.case.operation == name and below < r.case.n <= most]
        if inside:
            libraries = [peer for peer in PEERS[hardware] if peer != OWN_LOOPS]
            rows.append(_row(f"{name}, {sizes}", goal, [_among(r, libraries) for r in inside], dtypes))
        if inside and all(OWN_LOOPS in r.seconds for r in inside):
            loops = [_among(r, [OWN_LOOPS]) for r in inside]
            rows.append(_row(f"{name}, {sizes}, against {OWN_LOOPS}", _NUMBA_GOALS[band], loops, dtypes))
    if rows:
        print(f"### Large batches on {device}\n")
        shapes = sorted({(case.n, case.batch == 1) for case in grid})
        sizes = ", ".join(f"{n} (one matrix)" if alone else str(n) for n, alone in shapes)
        print(f"The fastest peer's time over gpulinalg's: geometric means over n = {sizes}.\n")
        print(report.table(["work", "goal", *dtypes, "lowest point"], rows), end="\n\n", flush=True)
    return results


def _shapes(args: argparse.Namespace, device: str, operation: str) -> list[tuple[int, int]]:
    """Sizes and batches."""
    sizes, alone = _SIZES[kind(device)], _ONE_LARGE[kind(device)]
    if device == "cpu" and operation in _ORTHOGONAL:
        sizes, alone = _ORTHOGONAL_SIZES, _ONE_LARGE_ORTHOGONAL
    sizes = args.sizes or (_COARSE_SIZES if args.coarse else sizes)
    return [(n, large_batch(n, arguments.elements(args, device))) for n in sizes] + ([] if args.sizes else [(alone, 1)])


def _race(args: argparse.Namespace, case: Case, peers: Sequence[str]) -> Result:
    return measure(case, ["auto", *peers], args.rounds, args.patience)


def _lines(args: argparse.Namespace, device: str) -> list[Result]:
    """Tridiagonal and banded systems along the last axis of a grid, and along the first."""
    goals = [goal for goal in _LINE_GOALS[kind(device)] if goal[0] in (args.operations or goal)]
    sizes = args.sizes or (_COARSE_LINE_LENGTHS if args.coarse else _LINE_LENGTHS)
    dtypes, layouts = args.dtypes or DTYPES, ("contiguous", "transposed")
    grid = [
        Case(name, n, large_batch(n, arguments.elements(args, device), name), dtype, layout=layout, device=device)
        for name, layout, dtype, n in itertools.product(
            dict.fromkeys(goal[0] for goal in goals), layouts, dtypes, sizes
        )
    ]
    arguments.require_memory(grid)
    results = [_race(args, case, arguments.peers(args, device)) for case in report.progress(grid)]
    rows = []
    for (name, peers, goal), layout in itertools.product(goals, layouts):
        inside = [_among(r, peers.split()) for r in results if (r.case.operation, r.case.layout) == (name, layout)]
        rows.append(_row(f"{name}, {layout}, against {' or '.join(peers.split())}", goal, inside, dtypes))
    if rows:
        print(f"### Lines of a grid on {device}\n")
        print(f"The peer's time over gpulinalg's: geometric means over n = {', '.join(map(str, sizes))}.\n")
        print(report.table(["work", "goal", *dtypes, "lowest point"], rows), end="\n\n", flush=True)
    return results


def _among(result: Result, peers: Sequence[str]) -> Result:
    kept = {name: seconds for name, seconds in result.seconds.items() if name in ("auto", *peers)}
    return dataclasses.replace(result, seconds=kept)


def _row(work: str, goal: float, results: Sequence[Result], dtypes: Sequence[str]) -> list[str]:
    by_dtype = [[(r.ratio, _share(r)) for r in results if r.case.dtype == dtype] for dtype in dtypes]
    worst = min(results, key=lambda result: result.ratio)
    lowest = f"{report.times(worst.ratio)} ({worst.case.dtype}, n={worst.case.n})"
    return [work, f"{goal:g}x", *(verdict(points, goal) for points in by_dtype), lowest]


def _single_points(device: str, elements: int) -> dict[str, list[Point]]:
    def large(operation: str, n: int, members: str = "healthy") -> Case:
        return Case(operation, n, large_batch(n, elements), members=members)

    products = [dataclasses.replace(case, dtype=dtype) for dtype in ("float64", "complex128") for case in _PRODUCTS]
    sections = {"Work that users report": _REPORTED, "Products": [Point(case, 1) for case in products]}
    sections["Tall matrices"] = list(_tall_points(device, elements))
    if device != "cpu":
        streamed = [name for name in _goals(device) if name not in _ORTHOGONAL]
        return sections | {
            "One small call": [Point(Case("solve", 4), 1, "torch")],
            "Bandwidth": [Point(large(name, n), 0.7, "limit") for name in streamed for n in (4, 8)],
            "The smallest members": [Point(large(name, n), 5) for name in _ORTHOGONAL for n in (3, 8)],
        }
    kinds = itertools.product(("solve", "lu_factor", "inv", "det", "cholesky"), (8, 100))
    return sections | {
        "One small call": [Point(Case(name, 4), 1, "numpy") for name in ("solve", "cholesky", "matmul", "matvec")],
        "One long system": [Point(Case(name, 10**6), 1, "scipy") for name in ("solve_tridiagonal", "solve_banded")],
        "Ranges and contractions": _RANGES_AND_CONTRACTIONS,
        "NaN members": [Point(large(name, n, members="NaN"), 0.5, "healthy") for name, n in kinds],
        # NumPy's `solve` and `inv` would raise.
        "Singular members": [Point(large("det", n, members="dependent"), 0.2, "numpy") for n in (8, 32, 100, 512)],
    }


def _tall_points(device: str, elements: int) -> Iterator[Point]:
    """Of 8n x n, at the end of each band, and those of a diffusion tensor's fit."""
    shapes = [(name, 8 * n, n) for name in ("qr", "lstsq") for n in (4, *_BAND_ENDS[kind(device)][:-2])]
    for (name, m, n), dtype in itertools.product([*shapes, ("pinv", 65, 7)], DTYPES):
        goal = _goals(device)[name][bisect.bisect_left(_BAND_ENDS[kind(device)], n)]
        yield Point(Case(name, n, max(8, elements // (m * n)), dtype, rows=m), goal)


def _points(args: argparse.Namespace, device: str, title: str, points: Sequence[Point]) -> list[Result]:
    def wanted(case: Case) -> bool:
        filters = (args.operations, case.operation), (args.dtypes, case.dtype), (args.sizes, case.n)
        return all(not chosen or value in chosen for chosen, value in filters)

    points = [point for point in points if wanted(point.case)]
    placed = [dataclasses.replace(point.case, device=device) for point in points]
    results, rows, peers = [], [], [name for name in arguments.peers(args, device) if name != OWN_LOOPS]
    for case, (_, goal, against) in zip(report.progress(placed), points, strict=True):
        result = _race(args, case, [name for name in peers if against in (None, name)])
        rival, seconds, share = result.best_peer or "-", result.ratio * result.ours, _share(result)
        if against == "healthy":
            rival, seconds = against, _race(args, dataclasses.replace(case, members=against), []).ours
        elif against == "limit":
            rival, seconds = against, limit(case)
        outcome = verdict([(seconds / result.ours, 0 if against in ("healthy", "limit") else share)], goal)
        results.append(result)
        rows.append([str(case), report.cell(result, "auto"), rival, report.duration(seconds), f"{goal:g}x", outcome])
    if rows:
        print(f"### {title} on {device}\n")
        print(report.table(["case", "gpulinalg", "against", "its time", "goal", "ratio"], rows), end="\n\n", flush=True)
    return results


def _share(result: Result) -> float:
    """Of the machine's limit. Data that stays in a cache is not bound by it."""
    return limit(result.case) / result.ours if result.case.least_work()[0] >= 2**21 else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
