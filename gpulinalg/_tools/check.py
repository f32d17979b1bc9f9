"""Check every strategy on each GPU against LAPACK on the CPU, over sizes, dtypes, layouts and options."""

import argparse
import dataclasses
import itertools
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._gpu.probe import INSTALL_ADVICE, gpu_count
from gpulinalg._operation import Array
from gpulinalg._problem import STRATEGIES
from gpulinalg._tools import arguments, cases, report
from gpulinalg._tools.cases import Case, Operands
from gpulinalg._tools.measure import using
from gpulinalg._tools.peers import our_call, ours

# On both sides of each size where the GPU's kernel changes.
_SIZES = (1, 3, 6, 8, 9, 16, 17, 32, 33, 64, 100, 300)
_LARGE_ELEMENTS = 2**20
_MOST_LOOPED = 1000  # members; more take seconds, and show nothing new
_TOLERANCE = 30  # times n and the rounding error; the matrices are well conditioned


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser, cases.LINALG)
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
    faults = []
    for case in report.progress([case for device in devices for case in _cases(args, device)]):
        for strategy, outcome in _outcomes(case):
            tally[case.device, strategy, outcome] += 1
            if outcome == "wrong":
                faults.append(f'WRONG under "{strategy}": {case}')
    outcomes = ("right", "wrong", "not served")
    rows = [
        [device, strategy, *(str(tally[device, strategy, outcome]) for outcome in outcomes)]
        for device, strategy in itertools.product(devices, STRATEGIES)
    ]
    print(report.table(["device", "strategy", *outcomes], rows), *faults, sep="\n")
    for device in devices:
        if device != "cpu":
            print(f"\n{_gpu_facts(device)}")
    print(f"\n{report.environment(devices)}\n{'FAILED' if faults else 'Passed.'}")
    return 1 if faults else 0


def _cases(args: argparse.Namespace, device: str) -> Iterator[Case]:
    """A small batch of each kind, with drawn options. Some are large as well, which takes other GPU kernels."""
    rng = random.Random(args.seed)
    kinds = itertools.product(args.sizes, args.dtypes or cases.DTYPES, args.operations or cases.LINALG)
    for turn, (n, dtype, operation) in enumerate(kinds):
        layout = rng.choice([name for name, takers in cases.LAYOUTS.items() if operation in takers])
        drawn = cases.draw(rng, operation, dtype, layout, device, elements=1000)
        yield dataclasses.replace(drawn, n=n, batch=37 if n <= 32 else 3)
        if turn % 7 == 0:
            yield Case(operation, n, cases.large_batch(n, args.elements) + 1, dtype, device=device)
        if operation == "solve":
            yield Case(operation, n, 11, dtype, device=device, members=rng.choice(["singular", "NaN"]))


def _outcomes(case: Case) -> Iterator[tuple[str, str]]:
    operands, library = Operands(case), ours(case.device)
    function, options = our_call(case)
    expected = _parts(function(*operands.arguments(np.array), **options, strategy="looped"))
    with using(case.device):
        arrays = operands.arguments(library.adopt)
        for strategy in STRATEGIES:
            if strategy == "looped" and case.batch > _MOST_LOOPED:
                continue
            try:
                result = _parts(function(*arrays, **options, strategy=strategy))
            except gl.StrategyError:
                yield strategy, "not served"
                continue
            except gl.SingularMatrixError:  # no form that raises is given a singular member
                yield strategy, "wrong"
                continue
            right = all(_agree(case, library.fetch(got), wanted) for got, wanted in zip(result, expected, strict=True))
            yield strategy, "right" if right else "wrong"


def _agree(case: Case, got: Array, wanted: Array) -> bool:
    if wanted.dtype.kind == "i":
        return case.members == "NaN" or np.array_equal(got, wanted)  # beside a NaN, `info` may be either
    if case.operation == "rcond":  # either may be an estimate
        return bool(np.all((got < 10 * wanted) & (wanted < 10 * got)))
    tolerance = _TOLERANCE * case.n * np.finfo(case.dtype).eps * max(1, np.nanmax(np.abs(wanted)))
    return np.allclose(got, wanted, rtol=0, atol=tolerance, equal_nan=True)


def _parts(result: Any) -> tuple[Array, ...]:
    return tuple(result) if isinstance(result, tuple) else (result,)


def _gpu_facts(device: str) -> str:
    """The versions, and what the strategies do where cuBLAS and cuSOLVER promise nothing."""
    import cupy
    from cupy.cuda import nvrtc, runtime

    system, rows = np.ldexp(np.array([[2, 1, 3], [1, 1, 2]], np.float32), -140), []
    with using(device):
        tiny, ambiguous = cupy.asarray(system), cupy.asarray([[3 + 3j, 1], [5, 2]])
        for strategy in STRATEGIES[1:]:
            solution = gl.solve_ex(tiny[:, :2], tiny[:, 2], strategy=strategy).result.get()
            first_pivot = gl.lu_factor_ex(ambiguous, strategy=strategy).pivots.get()[0]
            rows.append(
                [strategy, "right" if (solution == 1).all() else "wrong", ("sum of parts", "modulus")[first_pivot - 1]]
            )
    versions = f"driver {runtime.driverGetVersion()}, runtime {runtime.runtimeGetVersion()}"
    return (
        f"{device}: CUDA {versions}, NVRTC {'.'.join(map(str, nvrtc.getVersion()))}. "
        "Not counted above, because cuBLAS and cuSOLVER promise nothing here:\n\n"
        + report.table(["strategy", "subnormal pivots", "complex pivots by"], rows)
    )
