"""Forward plus backward. Each table's figures in brackets are the ratios to its fastest row."""

import math
from functools import partial

import pytest

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402
from gpulinalg._core.operation import OPERATIONS  # noqa: E402
from gpulinalg._ops.solve import derivatives  # noqa: E402

ELEMENTS = 2_000_000
# PyTorch's way, where torch.linalg has no such function or takes other arguments. It has no banded solve.
PEERS = {
    "cholesky_solve": lambda L, B: torch.cholesky_solve(B, L),
    "cholesky_inverse": torch.cholesky_inverse,
    "lu_unpack": torch.lu_unpack,
    "lu_slogdet": lambda LU, pivots: LU.diagonal(0, -2, -1).abs().log().sum(-1),
    "rcond": lambda A: 1 / (torch.linalg.matrix_norm(A, 1) * torch.linalg.matrix_norm(torch.linalg.inv(A), 1)),
    "matvec": lambda A, x: (A @ x[..., None])[..., 0],
    "lstsq": lambda A, B: torch.linalg.lstsq(A, B).solution,
}
NAMES = [name for name in glt.__all__ if not name.endswith("_ex") and OPERATIONS[name].family != "banded"]


def operands_of(name, n, batch):
    torch.manual_seed(0)
    A, B = (torch.randn(*batch, n, k, dtype=torch.float64) for k in (n, 1))
    A, operation = A / n + torch.eye(n), OPERATIONS[name]
    if operation.family == "cholesky" or name.startswith("eig"):
        A = A @ A.mT
    products = {"matmul": [A, A.clone()], "matvec": [A, B[..., 0]], "vecdot": [A, A.clone()]}
    factor = {"LU": glt.lu_factor, "L": lambda A: [glt.cholesky(A)]}.get(operation.operands[0], lambda A: [A])
    return products.get(name) or [*factor(A), *[B] * bool(operation.signature.rhs)]


def both_passes(library, name, n, batch):
    """What runs them, with a gradient for each result that both libraries differentiate."""
    function = getattr(glt, name) if library == "gpulinalg.torch" else PEERS.get(name) or getattr(torch.linalg, name)
    function = partial(function, upper=True) if name == "solve_triangular" else function
    operands = operands_of(name, n, batch)
    leaves = [operand.requires_grad_() for operand in operands if operand.is_floating_point()]
    used = {"slogdet": slice(-1, None), "lu_slogdet": slice(-1, None), "lstsq": slice(1)}.get(name, slice(None))

    def forward():
        results = function(*operands)
        return [part for part in (results if isinstance(results, tuple) else [results])[used] if part.requires_grad]

    weights = [torch.randn(part.shape, dtype=part.dtype) for part in forward()]
    return lambda: torch.autograd.grad(forward(), leaves, weights)


@pytest.mark.parametrize("library", ["gpulinalg.torch", "torch.linalg"])
@pytest.mark.parametrize("n", [4, 8, 16])
@pytest.mark.parametrize("name", NAMES)
def test_against_torch(benchmark, name, n, library):
    benchmark.group = f"{name} forward and backward, {ELEMENTS // n**2:,} of n = {n}, float64"
    benchmark.pedantic(both_passes(library, name, n, (ELEMENTS // n**2,)), rounds=5, warmup_rounds=1)


@pytest.mark.parametrize("library", ["gpulinalg.torch", "torch.linalg"])
@pytest.mark.parametrize("name", ["solve", "inv", "det", "slogdet", "cholesky", "eigh"])
def test_one_small_matrix(benchmark, name, library):
    benchmark.group = f"{name} forward and backward, one of n = 4, float64"
    benchmark.pedantic(both_passes(library, name, 4, ()), rounds=5, iterations=200, warmup_rounds=1)


@pytest.mark.parametrize("route", ["factor-again", "keep-factors"])
@pytest.mark.parametrize("n", [4, 16, 32, 64, 128, 256])
def test_keeping_the_factors_of_solve(benchmark, monkeypatch, n, route):
    """`MAX_REFACTORED` is the largest size at which factoring again wins."""
    batch = min(100_000, 25_600_000 // n**2)
    benchmark.group = f"solve's backward pass, {batch:,} of n = {n}, float64"
    monkeypatch.setattr(derivatives, "MAX_REFACTORED", math.inf if route == "factor-again" else 0)
    benchmark.pedantic(both_passes("gpulinalg.torch", "solve", n, (batch,)), rounds=5, warmup_rounds=1)
