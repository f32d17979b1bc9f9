"""Prints each own GPU kernel's registers, occupancy and bound over floor: ``python -m benchmarks.gpu_bounds``.

It runs under the GPU simulator, whose profile counts a launch's instructions and memory traffic. The bound is the least
time in which an H100 could do that work. It ignores latency, and is no timing. The floor is the longer of moving each
operand and result once and doing the arithmetic at the card's peak. It exits with 1 if a kernel spills.
"""

import argparse
import importlib.util
import itertools
import sys
from collections.abc import Sequence

from gpulinalg._cli import report
from gpulinalg._cli.cases import DTYPES, Case, Operands
from gpulinalg._cli.measure import prepare
from gpulinalg._cli.reference import parts_of

_OPERATIONS = "lu_factor solve lu_solve inv solve_triangular cholesky solve_pos cholesky_solve inv_pos matmul"
_SIZES = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_BYTES_PER_SECOND, _DOUBLE_FLOPS = 3e12, 132 * 128 * 1.75e9  # single precision has twice the rate


def row(case: Case) -> tuple[list[str], bool]:
    """A row of the table, and whether a kernel spills."""
    import cudasim

    (runner,) = prepare("auto", Operands(case))
    runner.call()  # any first-use work stays out of the profile
    with cudasim.trace() as trace, cudasim.profile() as profile:
        results = parts_of(runner.call())
    if trace.calls:
        return [str(case), "a library", *"---"], False
    moved = sum(array.nbytes for array in (*runner.call.args, *results) if hasattr(array, "nbytes"))
    rate = _DOUBLE_FLOPS * (2 if case.dtype in ("float32", "complex64") else 1)
    floor = max(moved / _BYTES_PER_SECOND, case.least_work()[1] / rate)
    bound = sum(max(launch.bounds.values()) for launch in profile.launches)
    main = max(profile.launches, key=lambda launch: max(launch.bounds.values()))
    figures = [main.binding, str(main.registers), str(main.warps_per_sm), f"{bound / floor:.2f}"]
    return [str(case), *figures], any(launch.spill_bytes or launch.local_sectors for launch in profile.launches)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_bounds", description=__doc__)
    parser.add_argument("--operations", nargs="+", default=_OPERATIONS.split(), metavar="NAME")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES[:2])
    parser.add_argument("--sizes", nargs="+", type=int, default=_SIZES, metavar="N")
    args = parser.parse_args(argv)
    if not importlib.util.find_spec("cudasim"):
        print("The GPU simulator is absent, so there is nothing to count. On a card, run benchmarks/gpu_report.py.")
        return 0
    from gpulinalg._gpu import tiling

    tiling.SPECIALISED_ELEMENTS = 0  # a few members then get the kernels of a large batch
    cases = [
        Case(name, n, 256 if n <= 8 else 32 if n <= 32 else 4, dtype, device="cuda:0")
        for name, dtype, n in itertools.product(args.operations, args.dtypes, args.sizes)
    ]
    rows, spills = zip(*map(row, report.progress(cases)), strict=True)
    print(report.table(["case", "bound by", "registers", "warps on an SM", "bound / floor"], rows))
    spilling = [str(case) for case in itertools.compress(cases, spills)]
    print(f"\nThese are bounds from a model, not timings. Spills: {'; '.join(spilling) or 'none'}.")
    return 1 if spilling else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
