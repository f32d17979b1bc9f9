"""Ranges between two fixed endpoints."""

from functools import partial

import gpulinalg as gl
from gpulinalg._cli.workload import Function, Workload, is_close

_START, _STOP = 0.25, 1.5


def _range(function: Function) -> Workload:
    name = function.__name__
    return Workload(
        function,
        lambda data: [],
        lambda case: (case.n, 0),
        {
            "numpy cupy jax": lambda kit, case: partial(
                getattr(kit.xp, name), _START, _STOP, num=case.n, dtype=case.dtype
            ),
            "torch": lambda kit, case: partial(
                getattr(kit.xp, name), _START, _STOP, case.n, dtype=getattr(kit.xp, case.dtype), device=case.device
            ),
        },
        agrees=partial(is_close, terms=4),
        options=lambda case: {
            "start": _START,
            "stop": _STOP,
            "num": case.n,
            "dtype": case.dtype,
            "device": case.device,
        },
        layouts=("contiguous",),
    )


WORKLOADS = {"linspace": _range(gl.linspace), "logspace": _range(gl.logspace)}
