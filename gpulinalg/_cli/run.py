"""``python -m gpulinalg run``: an unchanged program, under `accelerate`."""

import argparse
import atexit
import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from gpulinalg._accelerate import Acceleration, accelerate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--report] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument("--report", action="store_true", help="at the end, list NumPy's calls on standard error")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the program, and its arguments")


def main(args: argparse.Namespace, parser: argparse.ArgumentParser) -> int:
    """Whatever the program raises passes through, so the exit status is its own."""
    sys.argv = args.module + args.script if args.module else args.script[args.script[:1] == ["--"] :]
    if not sys.argv:
        parser.error("name a script, or a module after -m")
    if not (args.module or os.path.exists(sys.argv[0])):
        parser.error(f"there is no file {sys.argv[0]!r}")
    handle = accelerate(report=args.report)
    if args.report:
        atexit.register(_print_report, handle, os.getpid())
    # It stays for good, unlike that of runpy's public functions: threads and exit handlers still pickle its classes,
    # and its open files are flushed only as Python ends.
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    if args.module:
        runpy._run_module_as_main(sys.argv[0])  # type: ignore[attr-defined]
    else:
        _run_path(os.path.abspath(sys.argv[0]), program)
    return 0


def _run_path(path: str, program: ModuleType) -> None:
    own_entries = 0 if sys.flags.safe_path else 1  # the working folder, for our own -m
    if pkgutil.get_importer(path):  # a folder or a zip file
        sys.path[:own_entries] = [path]
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    sys.path[:own_entries] = [os.path.dirname(os.path.realpath(path))] * own_entries
    program.__file__, program.__loader__ = path, (loader := SourceFileLoader("__main__", path))
    exec(compile(loader.get_data(path), path, "exec"), vars(program))


def _print_report(handle: Acceleration, process: int) -> None:
    if os.getpid() == process:
        print(handle.report(), file=sys.stderr)
