"""Times unchanged third-party programs with and without `gpulinalg.accelerate`.

Run it from the root of the checkout, with the ``programs`` extra: ``python -m benchmarks.programs``.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence

import numpy as np

import gpulinalg as gl
from benchmarks.workloads import PROGRAMS, Call
from gpulinalg._cli import arguments, report
from gpulinalg._cli.timing import TimedCall, race


def accelerated(call: Call) -> np.ndarray:
    with gl.accelerate():
        return call()


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="time only the programs whose names have one of these")
    parser.add_argument("--rounds", type=arguments.count, default=5, help="turns with and without (default: 5)")
    parser.add_argument("--report", action="store_true", help="also show where each one's time in NumPy goes")
    args = parser.parse_args(argv)
    rows, gains = [], []
    for name in report.progress([name for name in PROGRAMS if any(word in name for word in args.words or [""])]):
        call = PROGRAMS[name]()
        expected = call()
        np.testing.assert_allclose(accelerated(call), expected, rtol=0, atol=1e-8 * abs(expected).max())
        runners = {"NumPy": call, "accelerated": lambda call=call: accelerated(call)}
        best = race({name: TimedCall(run, waits=True, team=name) for name, run in runners.items()}, args.rounds)
        gains.append(best["NumPy"] / best["accelerated"])
        rows.append([name, *map(report.duration, best.values()), report.times(gains[-1])])
        if args.report:
            with gl.accelerate(report=True) as handle:
                call()
            print(f"{name}\n{handle.report()}\n")
    if not rows:
        parser.error(f"no program has such a name. They are: {'; '.join(PROGRAMS)}")
    rows.append(["geometric mean", "", "", report.times(statistics.geometric_mean(gains))])
    print(report.table(["program", "NumPy", "accelerated", "gain"], rows), report.environment(["cpu"]), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
