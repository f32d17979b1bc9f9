"""Hermitian eigenproblems and the singular value decomposition."""

from gpulinalg._cli.families import eigh, svd
from gpulinalg._cli.workload import Workload

WORKLOADS: dict[str, Workload] = {**eigh.WORKLOADS, **svd.WORKLOADS}
