"""Runs a function of each family on the CPU and on the first GPU, and shows its time beside another library's."""

import argparse
import dataclasses

import gpulinalg as gl
from gpulinalg._cli import report
from gpulinalg._cli.cases import Case
from gpulinalg._cli.measure import Result, measure
from gpulinalg._core.tuning import machine
from gpulinalg._gpu.probe import gpu_count

# Each case, with its peer on the CPU.
_LINES = (
    (Case("solve", 4, 100_000), "NumPy"),
    (Case("det", 16, 10_000), "NumPy"),
    (Case("cholesky", 32, 2_000), "NumPy"),
    (Case("solve_triangular", 32, 2_000), "SciPy"),
    (Case("solve_tridiagonal", 200, 5_000), "SciPy"),
    (Case("qr", 8, 20_000), "NumPy"),
    (Case("pinv", 4, 10_000, rows=16), "NumPy"),
    (Case("eigh", 3, 20_000), "NumPy"),
    (Case("matmul", 4, 100_000), "NumPy"),
    (Case("linspace", 1_000_000), "NumPy"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demonstration has no options."""


def main(args: argparse.Namespace) -> int:
    print(f"gpulinalg {gl.__version__}: a function of each family, in float64, at its best over repeated calls")
    results = [result for device in (["cpu", "cuda:0"] if gpu_count() else ["cpu"]) for result in _show(device)]
    wrong = [str(result.case) for result in results if "auto" in result.wrong]
    if wrong:
        print(f"\ngpulinalg gave a wrong result: {'; '.join(wrong)}")
        return 1
    print("\nA sample of each result agrees with NumPy's or SciPy's.")
    print("Batches that outgrow the cache gain less: `python -m gpulinalg bench` compares more sizes and libraries.")
    return 0


def _show(device: str) -> list[Result]:
    print(f"\n{device}: {machine(device)}\n", flush=True)
    results, rows = [], []
    for case, on_cpu in _LINES:
        peer = on_cpu if device == "cpu" else "CuPy"
        result = measure(dataclasses.replace(case, device=device), ["auto", peer.lower()], rounds=2)
        ours, theirs = (report.cell(result, name) for name in ("auto", peer.lower()))
        against = f"{theirs} in {peer}" if result.best_peer else f"not in {peer}"
        results.append(result)
        rows.append([case.operation, _work(case), ours, against, report.times(result.ratio)])
    print(report.table(["function", "on", "time", "against", "gain"], rows))
    if any(result.extrapolated for result in results):
        print("~ is a loop over the matrices, timed on part of the batch.")
    return results


def _work(case: Case) -> str:
    if case.workload.is_range:
        return f"{case.n:,} points"
    return f"{case.batch:,} of {case.rows or case.n} x {case.n}"
