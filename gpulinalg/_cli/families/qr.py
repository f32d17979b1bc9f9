"""QR factorisation."""

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.recipes import linalg
from gpulinalg._cli.workload import ANY_STRIDES, Workload

ANY_SHAPE = (*ANY_STRIDES, "tall", "wide")


def factoring_flops(case: Case) -> float:
    k, longer = sorted(case.shape)
    return case.matrices * 2 * k * k * (longer - k / 3)


def _work(case: Case) -> tuple[float, float]:
    (m, n), k = case.shape, min(case.shape)
    return case.matrices * (m * n + k * (m + n)), factoring_flops(case) + case.matrices * 2 * k * k * (m - k / 3)


WORKLOADS = {
    "qr": Workload(
        gl.qr,
        lambda data: [data.batch_of(data.near_identity())],
        _work,
        {"numpy cupy jax torch": linalg("qr")},
        gpu_loops=lambda case: "cupy jax torch",
        layouts=ANY_SHAPE,
        tuned=True,
    )
}
