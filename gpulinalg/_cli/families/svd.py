"""The singular value decomposition. The reduced form is measured, as the full one of a thin matrix is not unique."""

from functools import partial

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.families.qr import ANY_SHAPE, factoring_flops
from gpulinalg._cli.recipes import UNCHECKED, linalg
from gpulinalg._cli.workload import Function, Toolkit, Workload, is_close
from gpulinalg._core.operation import Array

_REDUCED = {"full_matrices": False}


def _separated(data: Operands) -> list[Array]:
    """Random singular values that stay apart, so that the vectors can be compared."""
    case, k = data.case, min(data.case.shape)
    left, right = (np.linalg.qr(data.noise(case.matrices, (size, k))).Q for size in case.shape)
    values = (np.arange(k) + 1 + data.noise(case.matrices, (1, k)).real / 4) / k
    return [data.batch_of(((left * values) @ right.mT).astype(case.dtype))]


def _agrees(case: Case, got: Array, wanted: Array) -> bool:
    """Vectors may differ in phase, and by the rounding error over the gap."""
    return is_close(case, abs(got), abs(wanted), terms=2 * case.n)


def _work(with_vectors: bool, case: Case) -> tuple[float, float]:
    """The least is one factorisation, and one more for the vectors."""
    (m, n), k = case.shape, min(case.shape)
    return case.matrices * (m * n + k + with_vectors * k * (m + n)), (1 + with_vectors) * factoring_flops(case)


def _scipy(options: dict[str, bool], kit: Toolkit, case: Case) -> Function:
    return kit.each(partial(kit.scipy.svd, **options, **UNCHECKED))


def _workload(function: Function, **options: bool) -> Workload:
    own = _REDUCED if function is gl.svd else {}
    return Workload(
        function,
        _separated,
        partial(_work, function is gl.svd),
        {
            "numpy cupy jax": linalg("svd", **options),
            "scipy": partial(_scipy, options),
            "torch": linalg(function.__name__, **own),
        },
        loops="scipy",
        agrees=_agrees,
        options=lambda case: dict(own),
        layouts=ANY_SHAPE,
        tuned=True,
    )


WORKLOADS = {"svd": _workload(gl.svd, **_REDUCED), "svdvals": _workload(gl.svdvals, compute_uv=False)}
