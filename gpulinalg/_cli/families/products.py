"""Products of two batches, and contractions of a batch of matrices with one matrix."""

import dataclasses
from functools import partial

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.workload import ANY_STRIDES, Function, Toolkit, Workload, is_close, work
from gpulinalg._core.operation import Array

_PEERS = "numpy cupy jax torch"


def _agrees(case: Case, got: Array, wanted: Array) -> bool:
    terms = max(case.n, case.nrhs)
    return is_close(case, got, wanted, terms, scale=terms**0.5)


def _gram_shape(case: Case) -> tuple[int, int]:
    return (case.nrhs, case.n) if case.option("adjoint_a") else (case.n, case.nrhs)


def _shared_matrices(data: Operands) -> Array:
    n, count = data.case.n, data.case.nrhs
    return data.noise(1, (count * n, n)).reshape(1, count, n, n)


def _matmul(kit: Toolkit, case: Case) -> Function:
    def read(x: Array, option: str) -> Array:
        return (x.conj() if "complex" in case.dtype else x).swapaxes(-1, -2) if case.option(option) else x

    return lambda A, B: read(A, "adjoint_a") @ read(B, "adjoint_b")


_MATMUL = Workload(
    gl.matmul,
    lambda data: [data.general(), data.noises(data.case.shape)],
    lambda case: ((case.matrices + 2 * case.batch) * case.n**2, 2 * case.batch * case.n**3),
    {_PEERS: _matmul},
    agrees=_agrees,
    unusual={"adjoint_a": True, "adjoint_b": True},
    layouts=(*ANY_STRIDES, "broadcast", "interleaved"),
)
_MATVEC = Workload(
    gl.matvec,
    # An axis of size 1 makes each member's vector a matrix, as the tools expect.
    lambda data: [data.general()[..., None, :, :], data.noises((1, data.case.n))],
    lambda case: (case.batch * case.n * (case.n + 2), 2 * case.batch * case.n**2),
    {_PEERS: lambda kit, case: lambda A, x: (A @ x[..., None])[..., 0]},
    {_PEERS: lambda kit, case: lambda A, x: kit.xp.einsum("...ij,...j->...i", A, x)},
    agrees=_agrees,
    layouts=(*ANY_STRIDES, "interleaved"),
)
WORKLOADS = {
    "matmul": _MATMUL,
    "matmul_shared": dataclasses.replace(  # by one matrix on the right; the layout "broadcast" has one on the left
        _MATMUL,
        operands=lambda data: [data.general(), data.noise(1, data.case.shape)[0]],
        work=lambda case: (2 * case.batch * case.n**2, 2 * case.batch * case.n**3),
        layouts=ANY_STRIDES,
    ),
    "matmul_gram": dataclasses.replace(  # n x nrhs, by the adjoint of another
        _MATMUL,
        operands=lambda data: [data.noises(_gram_shape(data.case)) for _ in "AB"],
        work=lambda case: (case.n * (2 * case.columns + case.batch * case.n), 2 * case.columns * case.n**2),
        options=lambda case: {"adjoint_b": not case.options.get("adjoint_a")},
        unusual={"adjoint_a": True},
        layouts=ANY_STRIDES,
        reads_nrhs=True,
    ),
    "matvec": _MATVEC,
    "matvec_shared": dataclasses.replace(  # each member has a vector for each of nrhs matrices
        _MATVEC,
        operands=lambda data: [_shared_matrices(data), data.noises((data.case.nrhs, data.case.n))],
        work=lambda case: (case.n * (2 * case.columns + case.nrhs * case.n), 2 * case.columns * case.n**2),
        layouts=ANY_STRIDES,
        reads_nrhs=True,
    ),
    "vecdot": Workload(  # of the rows of two batches of matrices
        gl.vecdot,
        lambda data: [data.general(), data.noises(data.case.shape)],
        lambda case: (case.batch * case.n * (2 * case.n + 1), 2 * case.batch * case.n**2),
        {"numpy jax torch": lambda kit, case: kit.xp.linalg.vecdot},
        {_PEERS: lambda kit, case: lambda a, b: kit.xp.einsum("...i,...i->...", a.conj(), b)},
        agrees=_agrees,
        layouts=(*ANY_STRIDES, "interleaved"),
    ),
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
        reads_nrhs=True,
    ),
    "inner": Workload(
        gl.inner,
        lambda data: [data.general(), data.noise(1, (data.case.nrhs, data.case.n))[0]],
        work(),
        {_PEERS: lambda kit, case: kit.xp.inner},
        agrees=_agrees,
        reads_nrhs=True,
    ),
}
