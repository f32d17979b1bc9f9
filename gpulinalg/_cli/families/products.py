"""Contractions of a batch of matrices with one matrix."""

from functools import partial

import gpulinalg as gl
from gpulinalg._cli.cases import Case
from gpulinalg._cli.workload import Workload, is_close, work
from gpulinalg._core.operation import Array


def _agrees(case: Case, got: Array, wanted: Array) -> bool:
    return is_close(case, got, wanted, scale=case.n**0.5)


WORKLOADS = {
    "tensordot": Workload(
        gl.tensordot,
        lambda data: [data.general(), data.noise(1, (data.case.n, data.case.nrhs))[0]],
        work(),
        {
            "numpy cupy jax": lambda kit, case: partial(kit.xp.tensordot, axes=case.option("axes")),
            "torch": lambda kit, case: partial(kit.xp.tensordot, dims=case.option("axes")),
        },
        agrees=_agrees,
        options=lambda case: {"axes": 1},
        unusual={"axes": ((-2,), (0,))},
    ),
    "inner": Workload(
        gl.inner,
        lambda data: [data.general(), data.noise(1, (data.case.nrhs, data.case.n))[0]],
        work(),
        {"numpy cupy jax torch": lambda kit, case: kit.xp.inner},
        agrees=_agrees,
    ),
}
