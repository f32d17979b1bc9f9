"""Forward plus backward. Each table's figures in brackets are the ratios to its fastest row."""

import math

import pytest

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402
from gpulinalg._ops.solve import derivatives  # noqa: E402

LIBRARIES = {"gpulinalg.torch": glt, "torch.linalg": torch.linalg}


def measure(benchmark, library, name, n, batch):
    torch.manual_seed(0)
    A = torch.randn(batch, n, n, dtype=torch.float64) / n + torch.eye(n)
    operands = [A, torch.randn(batch, n, 1, dtype=A.dtype)] if name.startswith("solve") else [A]
    options = {"upper": True} if name == "solve_triangular" else {}
    for operand in operands:
        operand.requires_grad_()

    def forward():
        result = getattr(library, name)(*operands, **options)
        return result.logabsdet if name == "slogdet" else result

    weights = torch.randn(forward().shape, dtype=A.dtype)
    benchmark.pedantic(lambda: torch.autograd.grad(forward(), operands, weights), rounds=5, warmup_rounds=1)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n", [4, 8, 16])
@pytest.mark.parametrize("name", ["solve", "solve_triangular", "inv", "det", "slogdet"])
def test_against_torch(benchmark, name, n, library):
    benchmark.group = f"{name} forward and backward, 100,000 of n = {n}, float64"
    measure(benchmark, LIBRARIES[library], name, n, 100_000)


@pytest.mark.parametrize("route", ["factor-again", "keep-factors"])
@pytest.mark.parametrize("n", [4, 16, 32, 64, 128, 256])
def test_keeping_the_factors_of_solve(benchmark, monkeypatch, n, route):
    """`MAX_REFACTORED` is the largest size at which factoring again wins."""
    batch = min(100_000, 25_600_000 // n**2)
    benchmark.group = f"solve's backward pass, {batch:,} of n = {n}, float64"
    monkeypatch.setattr(derivatives, "MAX_REFACTORED", math.inf if route == "factor-again" else 0)
    measure(benchmark, glt, "solve", n, batch)
