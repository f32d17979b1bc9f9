"""Runs all that needs a GPU, in parts of under nine minutes, and appends each part's output to one report.

It needs the test and bench extras, and no network. The timed parts also write their measurements as JSON.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from gpulinalg._cli.cases import DTYPES

ROOT = Path(__file__).resolve().parents[1]
_PART_SECONDS = 530


def parts(folder: Path, quick: bool) -> dict[str, list[str]]:
    """Each part's command. A quick one is as small as can be, to try the script before a card is paid for."""

    def python(line: str, if_quick: str, otherwise: str = "") -> list[str]:
        return [sys.executable, *shlex.split(f"{line} {if_quick if quick else otherwise}")]

    def bench(name: str, line: str, sizes: str = "", program: str = "gpulinalg bench") -> list[str]:
        small = "--sizes 5 --operations solve --elements 200 --rounds 1"
        return [
            *python(f"-m {program} --devices cuda {line}", small, sizes),
            "--json",
            str(folder / f"{name}.json"),
        ]

    check, pytest = "-m gpulinalg check --devices cuda", "-m pytest -q -m gpu"
    few = "--sizes 3 --dtypes float64 --elements 200"
    # The sanitizer slows a kernel down a hundredfold.
    sanitized = python(check, few, "--sizes 3 8 12 32 40 --dtypes float32 complex128 --elements 1000")
    side_by_side = "--operations lu_factor solve lu_solve inv --strategies batched fused --peers"
    return {
        "check": python(check, few),
        "tests": python(f"{pytest} tests/gpu", "-k graph"),
        "table": python(f"{pytest} tests --ignore tests/gpu", "-k empty_matrices"),
        **{
            tool: ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *sanitized]
            for tool in ("memcheck", "racecheck", "synccheck")
        },
        "resources": python("benchmarks/gpu_resources.py", "--sizes 3 --dtypes float64", "--architectures 90"),
        **{f"goals-{dtype}": bench(f"goals-{dtype}", f"--dtypes {dtype}", "", "benchmarks.goals") for dtype in DTYPES},
        "crossovers": bench("crossovers", f"{side_by_side} --dtypes {' '.join(DTYPES)}", "--sizes 33 48 64 96 112"),
    }


def run(name: str, command: list[str], report: Path) -> str:
    """Output goes straight into the report, so a part that is cut short leaves what it had."""
    start = time.monotonic()
    with report.open("a", encoding="utf-8") as file, report.with_name(f"{name}.log").open("w") as log:
        print(f"## {name}\n\n`{shlex.join(command)}`\n", file=file, flush=True)
        if not shutil.which(command[0]):
            outcome = f"not run, as {command[0]} is not on PATH"
        else:
            try:
                code = subprocess.run(command, cwd=ROOT, stdout=file, stderr=log, timeout=_PART_SECONDS).returncode
                outcome = f"FAILED with exit code {code}; see {name}.log" if code else "passed"
            except subprocess.TimeoutExpired:
                outcome = f"FAILED to end in time; see {name}.log"
        summary = f"{name}: {outcome} ({time.monotonic() - start:.0f} s)"
        print(f"\n{summary}\n", file=file)
    return summary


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
        summary = run(name, commands[name], folder / "report.md")
        failed |= "FAILED" in summary
        print(summary, flush=True)
    print(f"The report is {folder / 'report.md'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
