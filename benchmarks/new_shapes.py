"""Prints what a call with a shape not seen before costs, as a multiple of NumPy's time. The goal is 2 at most.

Run it from the root of the checkout: ``python -m benchmarks.new_shapes``. Each pass starts without any plan, so the
first call's planning is counted too.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._core.route import forget_plans

Calls = Sequence[tuple[Any, ...]]
PASSES = 15


def cases() -> Iterator[tuple[str, str, Calls]]:
    rng = np.random.default_rng(0)
    dtypes = [(dtype, dtype) for dtype in ("float64", "float32", "complex128", "int64", "bool", "float16")]
    for pair, longest in itertools.product([*dtypes, ("float32", "float64")], (1000, 100)):
        x, y = ((5 * rng.random(longest)).astype(dtype) for dtype in pair)
        description = f"{' and '.join(dict.fromkeys(pair))} vectors of 1 to {longest}"
        yield "inner", description, [(x[:n], y[:n]) for n in range(1, longest + 1)]
    tall, small, counts = rng.random((500, 8)), rng.random((8, 8)), range(1, 501)
    yield "inner", "1 to 500 rows of 8, with 8 x 8", [(tall[:n], small) for n in counts]
    yield "inner", "8 rows of 1 to 500, twice", [(tall[:n].T.copy(), tall[-n:].T.copy()) for n in counts]
    yield "tensordot", "1 to 500 rows of 8, with 8 x 8", [(tall[:n], small, 1) for n in counts]
    yield "tensordot", "sums over 1 to 500 rows of 8", [(tall[:n], tall[-n:], (0, 0)) for n in counts]
    gate, state = (rng.random((2,) * ndim) + 1j * rng.random((2,) * ndim) for ndim in (4, 12))
    pairs = itertools.permutations(range(12), 2)
    yield "tensordot", "a gate on each pair of 12 axes", [(gate, state, ((2, 3), pair)) for pair in pairs]
    for name in "linspace", "logspace":
        yield name, "1 to 500 points", [(0.0, 1.0, num) for num in counts]
    A, B = rng.random((500, 4, 4)) + 4 * np.eye(4), rng.random((500, 4, 1))
    yield "solve", "500 to 1 systems of 4 x 4", [(A[:n], B[:n]) for n in reversed(counts)]
    yield "matmul", "500 to 1 pairs of 4 x 4", [(A[:n], A[-n:]) for n in reversed(counts)]
    yield "vecdot", "500 to 1 pairs of 8", [(tall[:n], tall[-n:]) for n in reversed(counts)]


def time_each(function: Callable[..., Any], calls: Calls) -> float:
    forget_plans()
    start = time.perf_counter()
    for arguments in calls:
        function(*arguments)
    return (time.perf_counter() - start) / len(calls)


def main() -> None:
    print("| function | calls | gpulinalg | NumPy | ratio |\n|---|---|--:|--:|--:|")
    for name, description, calls in cases():
        functions = getattr(gl, name), getattr(np, name, None) or getattr(np.linalg, name)
        np.testing.assert_allclose(*(function(*calls[7]) for function in functions), rtol=2e-3)
        ours, numpys = np.min([[time_each(function, calls) for function in functions] for _ in range(PASSES)], axis=0)
        print(f"| {name} | {description} | {ours * 1e6:.2f} us | {numpys * 1e6:.2f} us | {ours / numpys:.2f} |")


if __name__ == "__main__":
    main()
