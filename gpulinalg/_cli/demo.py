"""Solves batches of a few sizes on every device, and shows each strategy beside NumPy or CuPy."""

import argparse
import dataclasses
import time

import numpy as np

import gpulinalg as gl
from gpulinalg._cli import report
from gpulinalg._cli.cases import LARGE_ELEMENTS, Case, Operands, large_batch
from gpulinalg._cli.measure import prepare, using
from gpulinalg._cli.peers import kind, ours
from gpulinalg._cli.timing import TimedCall, race
from gpulinalg._core.tuning import machine
from gpulinalg._gpu.probe import gpu_count

_SIZES = (4, 8, 16, 32, 128)
_STRATEGIES = ("looped", "batched", "fused")
_SECONDS = 12  # for all devices; a device that has had its share starts no further size
_SLOWEST_CALL = 0.1
_RESIDUAL_LIMIT = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demonstration has no options."""


def main(args: argparse.Namespace) -> int:
    print(f"gpulinalg {gl.__version__}: gpulinalg.solve(A, B) on batches of random float64 systems")
    devices = ["cpu", *(f"cuda:{index}" for index in range(gpu_count()))]
    worst = np.max([_show(device, _SECONDS / len(devices)) for device in devices])
    right = bool(worst < _RESIDUAL_LIMIT)
    print(
        f"\n{'Every solution is right' if right else 'A solution is WRONG'}: the largest scaled residual is "
        f"{worst:.2f}, and LAPACK's tests allow {_RESIDUAL_LIMIT}.\n"
        'Next: `python -m gpulinalg bench` compares more functions and libraries; `tune` fits "auto" to this machine.'
    )
    return 0 if right else 1


def _show(device: str, seconds: float) -> float:
    """Print the device's table, and return its largest residual."""
    peer = "NumPy" if device == "cpu" else "CuPy"
    names, residuals = [*_STRATEGIES, "auto", peer.lower()], []
    rows: list[list[str]] = []
    print(f"\n{device}: {machine(device)}\n", flush=True)
    deadline = time.monotonic() + seconds
    with using(device):
        for n in _SIZES:
            if rows and time.monotonic() > deadline:
                break
            operands = Operands(_affordable(Case("solve", n, 8, device=device), names))
            runners = _runners(operands, names)
            for name in runners.keys() - {peer.lower()}:
                result = runners[name].call()
                residuals.append(
                    _residual(operands, ours(device).fetch(result[0] if isinstance(result, tuple) else result))
                )
            times = race(runners, rounds=2)
            cells = [report.duration(times.get(name, np.nan)) for name in names]
            picked = gl.explain(gl.solve, *operands.arguments(ours(device).adopt)).strategy
            ratio = report.times(times[peer.lower()] / times["auto"])
            rows.append([f"{operands.case.batch:,} of {n} x {n}", *cells, picked, ratio])
    print(report.table(["systems", *_STRATEGIES, "auto", peer, "auto picks", f"speed over {peer}"], rows))
    return np.max(residuals)


def _runners(operands: Operands, names: list[str]) -> dict[str, TimedCall]:
    """Warm ones, without the strategies that cannot serve the case."""
    runners = {}
    for name in names:
        try:
            (runner,) = prepare(name, operands)
            runner.call()
        except gl.StrategyError:
            continue
        runners[name] = runner._replace(team=name)
    return runners


def _affordable(small: Case, names: list[str]) -> Case:
    """Grow the batch to a large one, or as far as the slowest runner allows."""
    case, most = small, large_batch(small.n, LARGE_ELEMENTS[kind(small.device)])
    while True:
        runners = _runners(Operands(case), names)
        slowest = max(runner._replace(waits=True).turn(0) for runner in runners.values())
        batch = max(case.batch, min(most, int(case.batch * _SLOWEST_CALL / slowest)))
        if batch <= 32 * case.batch:
            return dataclasses.replace(case, batch=int(float(f"{batch:.1g}")))
        case = dataclasses.replace(case, batch=32 * case.batch)


def _residual(operands: Operands, x: np.ndarray) -> float:
    """LAPACK's test ratio, for the worst member."""
    a, b = operands.arrays
    residual, matrix, solution = (np.abs(array).sum(-2).max(-1) for array in (b - a @ x, a, x))
    return np.max(residual / (matrix * solution * np.finfo(x.dtype).epsneg))
