"""Prints each own GPU kernel's registers, occupancy and bound over floor: ``python -m benchmarks.gpu_bounds``.

It runs under the GPU simulator, whose profile counts a launch's instructions and memory traffic. The bound is the least
time in which an H100 could do that work. It ignores latency, and is no timing. The floor is the longer of moving each
operand and result once and doing the arithmetic at the card's peak. Calls that go to a library are left
out. It exits with 1 if a kernel spills.
"""

import argparse
import importlib.util
import itertools
import statistics
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpulinalg._cli import report
from gpulinalg._cli.cases import DTYPES, Case, Operands
from gpulinalg._cli.measure import prepare
from gpulinalg._cli.reference import parts_of

_OPERATIONS = "lu_factor solve lu_solve inv solve_triangular cholesky solve_pos cholesky_solve inv_pos matmul"
# Each band has round sizes, and those just past them, which leave the most lanes idle.
_BANDS = (3, 8), (9, 12, 16, 17, 21, 24, 27, 32), (33, 40, 48, 56, 64, 65, 80, 96, 97, 112, 128)
_BYTES_PER_SECOND, _DOUBLE_FLOPS = 3e12, 132 * 128 * 1.75e9  # single precision has twice the rate


class Bound(NamedTuple):
    case: Case
    unit: str
    registers: int
    warps: int
    ratio: float
    spills: bool


def bound(case: Case) -> Bound | None:
    """None where a library does the work."""
    import cudasim

    (runner,) = prepare("auto", Operands(case))
    runner.call()  # any first-use work stays out of the profile
    with cudasim.trace() as trace, cudasim.profile() as profile:
        results = parts_of(runner.call())
    if trace.calls:
        return None
    moved = sum(array.nbytes for array in (*runner.call.args, *results) if hasattr(array, "nbytes"))
    rate = _DOUBLE_FLOPS * (2 if case.dtype in ("float32", "complex64") else 1)
    floor = max(moved / _BYTES_PER_SECOND, case.least_work()[1] / rate)
    seconds = sum(max(launch.bounds.values()) for launch in profile.launches)
    main = max(profile.launches, key=lambda launch: max(launch.bounds.values()))
    spills = any(launch.spill_bytes or launch.local_sectors for launch in profile.launches)
    return Bound(case, main.binding, main.registers, main.warps_per_sm, seconds / floor, spills)


def band_rows(bounds: Sequence[Bound]) -> Iterator[list[str]]:
    def band(one: Bound) -> tuple[str, str, int]:
        return one.case.operation, one.case.dtype, sum(one.case.n > sizes[-1] for sizes in _BANDS)

    for (operation, dtype, _), group in itertools.groupby(bounds, band):
        ratios = {one.case.n: one.ratio for one in group}
        mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
        yield [operation, dtype, f"{min(ratios)}-{max(ratios)}", f"{mean:.2f}", f"{ratios[worst]:.2f} at {worst}"]


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_bounds", description=__doc__)
    parser.add_argument("--operations", nargs="+", default=_OPERATIONS.split(), metavar="NAME")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES[:2])
    parser.add_argument("--sizes", nargs="+", type=int, default=list(itertools.chain(*_BANDS)), metavar="N")
    args = parser.parse_args(argv)
    if not importlib.util.find_spec("cudasim"):
        print("The GPU simulator is absent, so there is nothing to count. On a card, run benchmarks/gpu_report.py.")
        return 0
    from gpulinalg._gpu import tiling

    tiling.SPECIALISED_ELEMENTS = 0  # a few members then get the kernels of a large batch
    cases = [
        Case(name, n, 256 if n <= 8 else 32 if n <= 32 else 4, dtype, device="cuda:0")
        for name, dtype, n in itertools.product(args.operations, args.dtypes, sorted(args.sizes))
    ]
    bounds = list(filter(None, map(bound, report.progress(cases))))
    rows = [[str(one.case), one.unit, str(one.registers), str(one.warps), f"{one.ratio:.2f}"] for one in bounds]
    print(report.table(["case", "bound by", "registers", "warps on an SM", "bound / floor"], rows), end="\n\n")
    print(report.table(["operation", "dtype", "n", "geometric mean", "largest"], list(band_rows(bounds))))
    spilling = [str(one.case) for one in bounds if one.spills]
    print(f"\nThese are bounds from a model, not timings. Spills: {'; '.join(spilling) or 'none'}.")
    return 1 if spilling else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
