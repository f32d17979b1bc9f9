"""Prints the share of exactly singular matrices that each library reports, for docs/accuracy.md.

Run it from the root of the checkout: ``python -m benchmarks.singular_shares``.
"""

import numpy as np
import torch

import gpulinalg as gl
from tests.support.singular import ALL_KINDS

COUNTS = {2: 20_000, 3: 20_000, 4: 20_000, 8: 10_000, 16: 5000, 32: 2000, 64: 500, 128: 100, 512: 10}  # of each kind
DTYPES = ("float32", "float64", "complex64", "complex128")
REPORTS = {
    '"auto"': lambda A: gl.lu_factor_ex(A).info != 0,
    '"looped"': lambda A: gl.lu_factor_ex(A, strategy="looped").info != 0,
    "NumPy": lambda A: np.linalg.slogdet(A).sign == 0,
    "PyTorch": lambda A: torch.linalg.lu_factor_ex(torch.from_numpy(A)).info.numpy() != 0,
}


def main() -> None:
    print("Percent reported: of all, and of the worst kind and dtype\n")
    print(f"| n | matrices | {' | '.join(REPORTS)} |\n|{'--:|' * (2 + len(REPORTS))}")
    for n, count in COUNTS.items():
        batches = (make(count, n, dtype) for make in ALL_KINDS.values() for dtype in DTYPES)
        shares = np.array([[100 * report(A).mean() for report in REPORTS.values()] for A in batches])
        cells = (f"{column.mean():.5g} ({column.min():.4g})" for column in shares.T)
        print(f"| {n} | {count * len(shares):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
