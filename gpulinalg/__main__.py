"""``python -m gpulinalg``: a demonstration, and the commands that accelerate, measure, tune and check."""

import argparse
import importlib
import sys
from collections.abc import Sequence

_COMMANDS = {
    "demo": "time one function of each family beside NumPy, SciPy or CuPy (the default)",
    "run": "run a Python program with NumPy accelerated",
    "bench": "compare the strategies with NumPy, SciPy, PyTorch, JAX and CuPy",
    "tune": 'measure the crossovers of this machine, for strategy="auto"',
    "check": "check that this installation computes right results",
}


def main(argv: Sequence[str]) -> int:
    argv = argv or ["demo"]
    parser = argparse.ArgumentParser(prog="python -m gpulinalg")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == argv[0]:
            module, chosen = importlib.import_module(f"gpulinalg._cli.{name}"), command
            module.add_arguments(command)
    args = parser.parse_args(argv)
    if argv[0] == "run":
        return module.main(args, chosen)
    return importlib.import_module("gpulinalg._cli.arguments").run(module.main, args, chosen)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
