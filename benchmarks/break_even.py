"""Prints what `gpulinalg.accelerate` gains on small calls. Where it hands one back, that shows as about 1.

Run it from the root of the checkout: ``python -m benchmarks.break_even``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import gpulinalg as gl
from gpulinalg._cli import report
from gpulinalg._cli.timing import TimedCall

BATCHES, SIZES = (1, 4, 16, 64, 256, 1024), (2, 4, 8, 32)
FUNCTIONS: dict[str, Callable[[np.ndarray, np.ndarray], object]] = {
    "A @ A": lambda A, b: A @ A,
    "A @ b": np.matmul,
    "vecdot": lambda A, b: np.vecdot(b, b, axis=-2),
    "solve": np.linalg.solve,
    "inv": lambda A, b: np.linalg.inv(A),
    "det": lambda A, b: np.linalg.det(A),
    "cholesky": lambda A, b: np.linalg.cholesky(A),
    "qr": lambda A, b: np.linalg.qr(A),
    "eigh": lambda A, b: np.linalg.eigh(A),
    "svd": lambda A, b: np.linalg.svd(A),
}


def gain(call: Callable[[], object]) -> float:
    timed, plain, accelerated = TimedCall(call, waits=True), [], []
    for _ in range(3):
        plain.append(timed.turn(0.001))
        with gl.accelerate():
            accelerated.append(timed.turn(0.001))
    return min(plain) / min(accelerated)


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for name, function in FUNCTIONS.items():
        for n in SIZES:
            A, b = rng.random((max(BATCHES), n, n)), rng.random((max(BATCHES), n, 1))
            A += A.swapaxes(1, 2) + 2 * n * np.eye(n)
            gains = [gain(partial(function, A[:batch], b[:batch])) for batch in BATCHES]
            rows.append([f"{name}, n = {n}", *map(report.times, gains)])
    print(report.table(["batch", *map(str, BATCHES)], rows), report.environment(["cpu"]), sep="\n\n")


if __name__ == "__main__":
    main()
