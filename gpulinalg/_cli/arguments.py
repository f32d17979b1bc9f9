"""Command-line options that the commands and the benchmarks share."""

import argparse
import importlib.util
import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from gpulinalg._cli.cases import DTYPES, LARGE_ELEMENTS, Case
from gpulinalg._cli.peers import PEERS, kind
from gpulinalg._gpu.probe import INSTALL_ADVICE, gpu_count

_LARGEST_COUNT = 1e12


class UsageError(Exception):
    """The options do not go together."""


def add_selection(parser: argparse.ArgumentParser, operations: Sequence[str]) -> None:
    add = parser.add_argument
    add("--operations", nargs="+", choices=operations, metavar="NAME", help=", ".join(operations))
    add("--dtypes", nargs="+", choices=DTYPES, metavar="DTYPE", help=", ".join(DTYPES))
    add("--devices", nargs="+", type=_device, default=["cpu"], metavar="DEVICE", help="cpu, cuda or cuda:N")


def add_measuring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sizes", nargs="+", type=count, metavar="N", help="matrix sizes, or the points of a range")
    add("--elements", type=count, metavar="E", help="elements of A in a large batch (default: 2e6; 3.2e7 on a GPU)")
    add("--rounds", type=count, default=3, metavar="R", help="turns that each library gets (default: 3)")


def add_comparing(parser: argparse.ArgumentParser) -> None:
    add, names = parser.add_argument, list(dict.fromkeys(itertools.chain(*PEERS.values())))
    add("--peers", nargs="*", choices=names, metavar="PEER", help=f"{', '.join(names)} (default: all installed)")
    add("--patience", type=_seconds, metavar="S", help="time a CPU call that would take longer on part of its batch")
    add("--json", type=new_file, metavar="FILE", help="write every measurement")


def run(main: Callable[[argparse.Namespace], int], args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    """The exit status. What the user can mend shows no traceback."""
    try:
        return main(args)
    except UsageError as error:
        parser.error(str(error))
    except MemoryError as error:  # CuPy's too
        parser.error(f"out of memory{f' ({error})' if str(error) else ''}. Choose smaller sizes or batches")
    except KeyboardInterrupt:
        return 130


def require_package(option: str, package: str) -> None:
    if not importlib.util.find_spec(package):
        raise UsageError(f"--{option} needs {package}, which gpulinalg's bench extra installs")


def count(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d*(e\d)?", text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, such as 64 or 2e6; got {text!r}")
    if float(text) > _LARGEST_COUNT:
        raise argparse.ArgumentTypeError(f"expected at most {_LARGEST_COUNT:.0e}; got {text!r}")
    return int(float(text))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"expected seconds above 0, such as 0.2; got {text!r}")
    return float(text)


def new_file(text: str) -> Path:
    """Checked at once, so that minutes of measuring are not lost to a mistyped name."""
    path = Path(text)
    try:
        if path.is_dir() or not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"expected the name of a file in a folder that exists; got {text!r}")
        if not path.exists():
            path.touch()
            path.resolve().unlink()
        elif path.is_file():  # opening a pipe would block
            path.open("a").close()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write {text!r}: {error.strerror}") from error
    return path


def require_memory(cases: Iterable[Case]) -> None:
    """Refuse at once what would run out of memory after minutes, or have the system end the process."""
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for case in cases:
        if case.least_memory > present:
            raise UsageError(
                f"{case} needs at least {case.least_memory / 1e9:.3g} GB of memory, and this machine has "
                f"{present / 1e9:.3g} GB. Choose smaller sizes or batches"
            )


def elements(args: argparse.Namespace, device: str) -> int:
    return args.elements or LARGE_ELEMENTS[kind(device)]


def peers(args: argparse.Namespace, device: str) -> list[str]:
    for package in {"torch", "jax", "numba"}.intersection(args.peers or ()):
        require_package("peers", package)
    return [name for name in PEERS[kind(device)] if args.peers is None or name in args.peers]


def _device(text: str) -> str:
    if text == "cpu":
        return text
    match = re.fullmatch(r"cuda(?::(\d+))?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected cpu, cuda or cuda:N; got {text!r}")
    index, present = int(match[1] or 0), gpu_count()
    if not present:
        raise argparse.ArgumentTypeError(f"no GPU was found. To use one, {INSTALL_ADVICE}")
    if index >= present:
        raise argparse.ArgumentTypeError(f"the last GPU here is cuda:{present - 1}; got {text!r}")
    return f"cuda:{index}"
