"""Least squares and the pseudo-inverse."""

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.families.qr import ANY_SHAPE, factoring_flops
from gpulinalg._cli.recipes import linalg
from gpulinalg._cli.workload import Function, Toolkit, Workload

_BATCHED_SVD_SIZE = 32  # cuSOLVER's limit


def _lstsq_work(case: Case) -> tuple[float, float]:
    (m, n), k = case.shape, min(case.shape)
    return case.matrices * m * n + case.columns * (m + n), factoring_flops(case) + case.columns * (4 * m * n - k * k)


def _pinv_work(case: Case) -> tuple[float, float]:
    m, n = case.shape
    return 2 * case.matrices * m * n, 2 * factoring_flops(case) + case.matrices * m * n * min(m, n)


def _solution(function: Function) -> Function:
    """The peers' residuals are empty for most shapes."""
    return lambda A, B: function(A, B)[0]


def _one_by_one(kit: Toolkit, case: Case) -> Function:
    return kit.each(_solution(kit.xp.linalg.lstsq))


def _by_pinv(kit: Toolkit, case: Case) -> Function:
    return lambda A, B: kit.xp.linalg.pinv(A) @ B


WORKLOADS = {
    "lstsq": Workload(
        gl.lstsq,
        lambda data: [data.batch_of(data.near_identity()), data.rhs()],
        _lstsq_work,
        {"scipy jax": _one_by_one, "torch": lambda kit, case: _solution(kit.xp.linalg.lstsq), "numpy cupy": _by_pinv},
        {"numpy cupy": lambda kit, case: _one_by_one(kit, case) if case.n > 32 and case.batch <= 1024 else None},
        loops="scipy",
        gpu_loops=lambda case: "cupy jax" if max(case.shape) > _BATCHED_SVD_SIZE else "",
        layouts=ANY_SHAPE,
        tuned=True,
    ),
    "pinv": Workload(
        gl.pinv,
        lambda data: [data.batch_of(data.near_identity())],
        _pinv_work,
        {"numpy cupy jax torch": linalg("pinv")},
        gpu_loops=lambda case: "cupy jax torch" if max(case.shape) > _BATCHED_SVD_SIZE else "",
        layouts=ANY_SHAPE,
        tuned=True,
    ),
}
