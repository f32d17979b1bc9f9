"""``python -m gpulinalg run``: an unchanged program, under `accelerate`."""

import argparse
import atexit
import importlib.util
import os
import runpy
import sys

from gpulinalg._accelerate import Acceleration, accelerate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--report] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument("--report", action="store_true", help="at the end, list NumPy's calls on standard error")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the program, and its arguments")


def main(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    """Whatever the program raises passes through, so the exit status is its own."""
    sys.argv = (args.module or []) + args.script
    if not sys.argv:
        parser.error("name a script, or a module after -m")
    name = sys.argv[0]
    if not (importlib.util.find_spec(name.partition(".")[0]) if args.module else os.path.exists(name)):
        parser.error(f"there is no {'module' if args.module else 'file'} {name!r}")
    handle = accelerate(report=args.report)
    if args.report:
        atexit.register(_print_report, handle, os.getpid())
    if args.module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:  # Python has put the working folder there, for our own -m
            sys.path[0] = os.path.dirname(os.path.realpath(name))
        runpy.run_path(name, run_name="__main__")
    return 0


def _print_report(handle: Acceleration, process: int) -> None:
    if os.getpid() == process:
        print(handle.report(), file=sys.stderr)
