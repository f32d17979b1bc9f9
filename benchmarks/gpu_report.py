"""Checks and times every family on a card, and appends each part's output to one report.

It needs the test and bench extras, and no network. The timed part also writes its measurements as JSON.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpulinalg._cli import workload
from gpulinalg._cli.cases import DTYPES

ROOT = Path(__file__).resolve().parents[1]
_COMMAND_SECONDS = 530
_WORKERS = min(os.cpu_count() or 1, 16)  # each takes about a gigabyte of the card's memory


def parts(folder: Path, quick: bool) -> dict[str, list[list[str]]]:
    """Each part's commands, which run side by side. Quick ones are tiny, to try the script without a card."""

    def python(line: str, if_quick: str, otherwise: str = "") -> list[str]:
        return [sys.executable, *shlex.split(f"{line} {if_quick if quick else otherwise}")]

    check, goals = "-m gpulinalg check --devices cuda", "-m benchmarks.goals --devices cuda"
    dtypes, few = DTYPES[1:2] if quick else DTYPES, "--sizes 3 --operations solve --elements 200"
    # The sanitizer slows a kernel down a hundredfold. The marked tests meet every own kernel, on small batches.
    sanitized = python(f"-m pytest -q -n {max(_WORKERS // 3, 1)} -m sanitized", "-k float32")
    return {
        "tests": [python(f"-m pytest -q -n {_WORKERS} -m gpu", "-k graph")],
        "check": [python(f"{check} --dtypes {dtype}", few) for dtype in dtypes],
        "sanitizer": [
            ["compute-sanitizer", "--tool", tool, "--target-processes", "all", "--error-exitcode", "1", *sanitized]
            for tool in ("memcheck", "racecheck", "synccheck")
        ],
        # Only fills the cache of kernels, which the next part would do on one core.
        "compile": [
            python(f"{goals} --peers --rounds 1 --operations {' '.join(names)} --dtypes {dtype}", few, "--elements 2e6")
            for dtype in dtypes
            for names in (workload.names()[first::4] for first in range(4))
        ],
        "goals": [[*python(f"{goals} --rounds 2", few), "--json", str(folder / "goals.json")]],
    }


def run(command: list[str]) -> tuple[str, bool]:
    """What it printed, and whether it passed."""
    if not shutil.which(command[0]):
        return f"{command[0]} is not on PATH.", False
    try:
        ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=_COMMAND_SECONDS)
    except subprocess.TimeoutExpired as error:
        return f"{(error.stdout or b'').decode()}\nIt did not end in time.", False
    return ended.stdout + (ended.stderr[-5000:] if ended.returncode else ""), not ended.returncode


def main() -> int:
    names = list(parts(Path(), quick=False))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=names, default=names, metavar="PART", help=", ".join(names))
    parser.add_argument("--output", type=Path, default=Path("build/gpu-report"), metavar="FOLDER")
    parser.add_argument("--quick", action="store_true", help="tiny cases, whose figures mean nothing")
    args = parser.parse_args()
    folder = args.output.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    commands, failed = parts(folder, args.quick), False
    for name in args.parts:
        start = time.monotonic()
        with ThreadPoolExecutor(_WORKERS) as pool, (folder / "report.md").open("a", encoding="utf-8") as report:
            outcomes = list(pool.map(run, commands[name]))
            for command, (printed, passed) in zip(commands[name], outcomes, strict=True):
                if name != "compile" or not passed:
                    print(f"## {name}\n\n`{shlex.join(command)}`\n\n{printed}\n", file=report)
        passed = all(passed for _, passed in outcomes)
        failed |= not passed
        print(f"{name}: {'passed' if passed else 'FAILED'} ({time.monotonic() - start:.0f} s)", flush=True)
    print(f"The report is {folder / 'report.md'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
