"""What the examples share: the command line, and timing one program on gpulinalg and on NumPy or SciPy."""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import gpulinalg as gl


def parser(description: str | None, members: str, count: int = 100_000) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--count", type=int, default=count, help=f"how many {members} (default: %(default)s)")
    options.add_argument("--gpu", action="store_true", help="give gpulinalg CuPy arrays")
    return options


def compare(
    program: Callable[..., Any],
    inputs: Sequence[np.ndarray],
    check: Callable[[Any], None],
    gpu: bool,
    baseline: tuple[str, Any] = ("numpy.linalg", np.linalg),
) -> Any:
    """Run ``program(xp, linalg, *inputs)`` both ways, check each result, and return gpulinalg's.

    The time on a GPU includes copying the inputs there and the result back.
    """
    xp = np
    if gpu:
        import cupy as xp

        program(xp, gl, *map(xp.asarray, inputs))  # compiles the kernels
    for label, arrays, linalg in [(baseline[0], np, baseline[1]), ("gpulinalg", xp, gl)]:
        start = time.perf_counter()
        result = program(arrays, linalg, *map(arrays.asarray, inputs))
        result = result if arrays is np else result.get()
        seconds = time.perf_counter() - start
        check(result)
        print(f"{label:12} on {arrays.__name__:5} arrays: {seconds:7.3f} s, matches the known answer")
    return result
