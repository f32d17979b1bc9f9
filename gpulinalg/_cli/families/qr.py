"""QR factorisation."""

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.recipes import linalg
from gpulinalg._cli.workload import ANY_STRIDES, Workload, is_close
from gpulinalg._core.operation import Array

ANY_SHAPE = (*ANY_STRIDES, "tall", "wide")


def factoring_flops(case: Case) -> float:
    k, longer = sorted(case.shape)
    return case.matrices * 2 * k * k * (longer - k / 3)


def _work(case: Case) -> tuple[float, float]:
    (m, n), k = case.shape, min(case.shape)
    return case.matrices * (m * n + k * (m + n)), factoring_flops(case) + case.matrices * 2 * k * k * (m - k / 3)


def _agrees(case: Case, got: Array, wanted: Array) -> bool:
    """MKL may skip a last reflector of one complex element. That turns Q's last column and R's last row by a phase."""
    if got.dtype.kind == "c" and case.shape[0] <= case.shape[1]:
        is_last = np.zeros(got.shape[-2:], bool)
        is_last[-1] = is_last[:, -1] = True
        got, wanted = (np.where(is_last, abs(part), part) for part in (got, wanted))
    return is_close(case, got, wanted)


WORKLOADS = {
    "qr": Workload(
        gl.qr,
        lambda data: [data.batch_of(data.near_identity())],
        _work,
        {"numpy cupy jax torch": linalg("qr")},
        gpu_loops=lambda case: "cupy jax torch",
        agrees=_agrees,
        layouts=ANY_SHAPE,
        tuned=True,
    )
}
