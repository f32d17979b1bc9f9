"""One table for each case, with a row for each strategy and installed peer."""

import pytest

from gpulinalg._cli.cases import LARGE_ELEMENTS, Case, large_batch
from gpulinalg._cli.measure import Trial
from gpulinalg._cli.peers import PEERS, kind
from gpulinalg._cli.timing import settle
from gpulinalg._cli.workload import workloads
from gpulinalg._gpu.probe import gpu_count

DEVICES = ["cpu", "cuda:0"] if gpu_count() else ["cpu"]
MAIN_JOB = ("solve", "lu_factor", "cholesky")


def cases(device):
    elements = LARGE_ELEMENTS[kind(device)] // (4 if device == "cpu" else 1)
    for name, workload in workloads().items():
        if workload.row.signature:
            for n in (4, 16, 64, 256) if name in MAIN_JOB else (8, 64):
                yield Case(name, n, large_batch(n, elements, name), device=device)
        elif workload.is_range:
            yield from (Case(name, n, device=device) for n in (50, 10_000_000))
        else:
            yield from (Case(name, n, nrhs=n, device=device) for n in (8, 512))


def entrants(case):
    strategies = ["looped", "batched", "fused"] if case.workload.is_batched else []
    return [*strategies, "auto", *PEERS[kind(case.device)]]


@pytest.fixture(scope="module")
def trial(request):
    return Trial(request.param)


@pytest.mark.parametrize(
    ("trial", "name"),
    [(case, name) for device in DEVICES for case in cases(device) for name in entrants(case)],
    indirect=["trial"],
    ids=lambda value: str(value).replace(" ", "-").replace("=", ""),  # `pytest -k` cannot parse "="
)
@pytest.mark.benchmark(max_time=0.1, min_rounds=3)
def test_speed(benchmark, trial, name):
    entry = trial.enter(name, whole=True)
    if entry is None:
        pytest.skip(f"{name} is not installed, has no such function, or would loop over a large batch in Python")
    runner, right = entry
    assert right
    benchmark.group, benchmark.name = str(trial.case), name
    settle()
    benchmark(runner.call if runner.waits else runner.seconds)  # on a GPU, a reading waits for the work
