"""Check every strategy against NumPy and SciPy in double precision, over sizes, dtypes, layouts and options."""

import argparse
import dataclasses
import itertools
import random
from collections import Counter
from collections.abc import Iterator

import numpy as np

import gpulinalg as gl
from gpulinalg._cli import arguments, cases, report, workload
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.measure import using
from gpulinalg._cli.peers import our_call, ours
from gpulinalg._cli.reference import Reference, parts_of
from gpulinalg._core.errors import FailedMemberError
from gpulinalg._core.kernels import STRATEGIES
from gpulinalg._core.operation import OPERATIONS, Array
from gpulinalg._gpu.probe import INSTALL_ADVICE, gpu_count

# On both sides of each size where the GPU's kernel changes.
_SIZES = (1, 3, 6, 8, 9, 16, 17, 32, 33, 64, 100, 300)
_LARGE_ELEMENTS = 2**20
_MOST_LOOPED = 1000  # members; more take seconds, and show nothing new
_VERDICTS = ("right", "wrong", "skipped")


def _operations() -> list[str]:
    return workload.names(lambda one: not one.is_range)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser, _operations())
    parser.set_defaults(devices=None)
    add = parser.add_argument
    add("--sizes", nargs="+", type=arguments.count, default=_SIZES, metavar="N", help="matrix sizes")
    add("--elements", type=arguments.count, default=_LARGE_ELEMENTS, metavar="E", help="elements of a large batch")
    add("--seed", type=int, default=0, metavar="S", help="chooses the layouts and options")


def main(args: argparse.Namespace) -> int:
    devices = args.devices or [f"cuda:{index}" for index in range(gpu_count())]
    if not devices:
        devices = ["cpu"]
        print(f"No GPU was found, so this checks the CPU alone. To use one, {INSTALL_ADVICE}.\n")
    tally: Counter[tuple[str, str, str]] = Counter()
    skips: Counter[str] = Counter()
    faults, chosen = [], [case for device in devices for case in _cases(args, device)]
    arguments.require_memory(chosen)
    for case in report.progress(chosen):
        for strategy, verdict, reason in _outcomes(case):
            tally[case.device, strategy, verdict] += 1
            if verdict == "wrong":
                faults.append(f'WRONG under "{strategy}": {case}')
            elif verdict == "skipped":
                skips[f'under "{strategy}" on {case.device}: {reason}'] += 1
    rows = [
        [device, strategy, *(str(tally[device, strategy, verdict]) for verdict in _VERDICTS)]
        for device, strategy in itertools.product(devices, STRATEGIES)
    ]
    print("Compared with NumPy and SciPy in double precision:\n")
    print(report.table(["device", "strategy", *_VERDICTS], rows), end="\n\n" if skips or faults else "\n")
    for line in *(f"Skipped {count} {why}" for why, count in skips.items()), *faults:
        print(line)
    for device in devices:
        if device != "cpu":
            print(f"\n{_gpu_facts(device)}")
    print(f"\n{report.environment(devices)}\n{'FAILED' if faults else 'Passed.'}")
    return 1 if faults else 0


def _cases(args: argparse.Namespace, device: str) -> Iterator[Case]:
    """A small batch of each kind, with drawn options. Some are large as well, which takes other GPU kernels."""
    rng = random.Random(args.seed)
    kinds = itertools.product(args.sizes, args.dtypes or cases.DTYPES, args.operations or _operations())
    for turn, (n, dtype, operation) in enumerate(kinds):
        load = workload.workloads()[operation]
        drawn = cases.draw(rng, operation, dtype, rng.choice(load.layouts), device, elements=1000)
        yield dataclasses.replace(drawn, n=n, batch=37 if n <= 32 else 3)
        if turn % 7 == 0:
            yield Case(operation, n, cases.large_batch(n, args.elements, operation) + 1, dtype, device=device)
        if load.solves and f"{load.row.name}_ex" in OPERATIONS:
            yield Case(operation, n, 11, dtype, device=device, members=rng.choice(["singular", "NaN"]))


def _outcomes(case: Case) -> Iterator[tuple[str, str, str]]:
    """Each strategy, its verdict, and the reason for a skip."""
    operands, library = Operands(case, cases.FEW_DISTINCT), ours(case.device)
    reference = Reference(operands, every_member=case.members == "healthy")
    with using(case.device):
        arrays = operands.arguments(library.adopt)
        for strategy in STRATEGIES if case.workload.is_batched else ["auto"]:
            function, options = our_call(case, strategy)
            if strategy == "looped" and case.batch > _MOST_LOOPED:
                yield strategy, "skipped", f"a loop over more than {_MOST_LOOPED} members would be slow."
                continue
            try:
                result = parts_of(function(*arrays, **options))
            except gl.StrategyError as error:
                yield strategy, "skipped", _limit_named_in(error)
                continue
            except FailedMemberError:  # no form that raises is given a damaged member
                yield strategy, "wrong", ""
                continue
            right = reference.accepts(result, library)
            if function.__name__.endswith("_ex"):
                right = right and _failures_are_right(case, library.fetch(result[0]), library.fetch(result[-1]))
            yield strategy, "right" if right else "wrong", ""


def _failures_are_right(case: Case, result: Array, info: Array) -> bool:
    """`Operands` damages one column of each member that the reference does not judge."""
    if case.members == "healthy":
        return not info.any()
    damaged = np.ones(case.batch, bool)
    damaged[case.checked_members] = False
    if case.members == "NaN":  # their `info` may be either
        return not (info[~damaged].any() or np.isfinite(result[damaged]).all(axis=(-2, -1)).any())
    return np.array_equal(info, damaged * (case.n // 2 + 1)) and bool(np.isnan(result[damaged]).all())


def _limit_named_in(error: gl.StrategyError) -> str:
    """Without the function's name and the sizes that were given, so that like skips count together."""
    return str(error).partition(": ")[2].partition(";")[0].rstrip(".") + "."


def _gpu_facts(device: str) -> str:
    """The versions, and what the strategies do where cuBLAS and cuSOLVER promise nothing."""
    import cupy
    from cupy.cuda import nvrtc, runtime

    rows = []
    with using(device):
        ambiguous = cupy.asarray([[3 + 3j, 1], [5, 2]])
        for strategy in STRATEGIES[1:]:
            first_pivot = gl.lu_factor_ex(ambiguous, strategy=strategy).pivots.get()[0]
            rows.append([strategy, ("sum of parts", "modulus")[first_pivot - 1]])
    versions = f"driver {runtime.driverGetVersion()}, runtime {runtime.runtimeGetVersion()}"
    return (
        f"{device}: CUDA {versions}, NVRTC {'.'.join(map(str, nvrtc.getVersion()))}. "
        "Not counted above, because cuBLAS and cuSOLVER promise nothing here:\n\n"
        + report.table(["strategy", "complex pivots by"], rows)
    )
