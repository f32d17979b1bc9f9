"""Measures where another kernel beats the built-in choice of "auto", and stores that for this machine."""

import argparse
import dataclasses
import itertools
import time
from collections.abc import Iterator

from gpulinalg._cli import arguments, cases, report, workload
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.measure import using
from gpulinalg._cli.peers import kind, our_call, ours
from gpulinalg._cli.timing import TimedCall, settle
from gpulinalg._core import kernels, tuning
from gpulinalg._core.devices import backend
from gpulinalg._core.kernels import Kernel
from gpulinalg._core.operands import spec_of
from gpulinalg._core.operation import bind
from gpulinalg._core.route import forget_plans
from gpulinalg._core.task import Task, make_task

_SIZES = {"cpu": (2, 4, 8, 16, 24, 32, 48, 96, 192, 384, 768), "cuda": (33, 48, 64, 96, 128, 192, 256, 512, 1024)}
_CLEARLY = 1.2  # how much faster a kernel must be, every time
_HEAT_BATCH, _HOPELESS = 32, 2.5
_TURN = 0.001


def _tuned() -> list[str]:
    return workload.names(lambda one: one.tuned)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_selection(parser, _tuned())
    add = parser.add_argument
    add("--seconds", type=arguments.count, default=60, metavar="S", help="for each device (default: 60)")
    add("--reset", action="store_true", help="remove the stored choices, and measure nothing")


def main(args: argparse.Namespace) -> int:
    for device in args.devices:
        try:
            if args.reset:
                tuning.path(device).unlink(missing_ok=True)
                print(f'"auto" follows the built-in table on {device}.')
                continue
            tuning.save(device, tuning.load(device))  # fails now, and not in a minute, if it cannot be written
            with using(device):
                measured = _tune(device, args)
            tuning.save(device, tuning.load(device) | measured)
        except OSError as error:
            raise arguments.UsageError(f"{error}. Set XDG_CACHE_HOME to a folder that can be written") from error
        finally:
            tuning.forget()
            forget_plans()
        rows = [[key, f"{span.least}-{span.most}", span.kernel] for key, spans in measured.items() for span in spans]
        print(
            report.table(["work", "n", '"auto" now runs'], rows)
            if rows
            else "No kernel clearly beat the built-in choice."
        )
        print(f"\nStored for {tuning.machine(device)} in {tuning.path(device)}")
    return 0


class Contest:
    """The kernels that can serve a case, each ready to run."""

    def __init__(self, case: Case) -> None:
        function, options = our_call(case)
        operation, self._operands, settings, _ = bind(
            function, tuple(Operands(case).arguments(ours(case.device).adopt)), options
        )
        specs = list(map(spec_of, self._operands))
        checked = operation.check(specs, settings, ())
        fresh = [*checked.results, *([] if checked.status is None else [checked.status])]
        self._allocate = backend(case.device, "arrays").allocator(fresh)
        self.task: Task = make_task(checked.problem, [*specs, *fresh])
        self.candidates = kernels.candidates(self.task)
        self.built_in = kernels.built_in(self.task)

    def seconds(self, kernel: Kernel) -> float:
        run = kernel.build(self.task)
        runner = TimedCall(lambda: run(*self._operands, *self._allocate()), waits=self.task.device == "cpu")
        if self.task.device != "cpu":
            runner.call()
        return runner.turn(_TURN)

    def prefers(self, kernel: Kernel) -> bool:
        """Whether that is the built-in choice, or clearly beats it twice, with no threads left spinning."""
        if kernel not in self.candidates:
            return False
        return kernel == self.built_in or all(
            _CLEARLY * self._alone(kernel) < self._alone(self.built_in) for _ in range(2)
        )

    def _alone(self, kernel: Kernel) -> float:
        settle()
        return self.seconds(kernel)


def winner(corners: list[Case]) -> tuple[str | None, Kernel | None]:
    """The category, and the kernel to take instead of the built-in one: it must win at every corner."""
    first = Contest(corners[0])
    candidates = first.candidates
    if corners[0].batch > _HEAT_BATCH:  # spare the full batch those that would take seconds over it
        heat = Contest(dataclasses.replace(corners[0], batch=_HEAT_BATCH))
        times = {kernel: heat.seconds(kernel) for kernel in candidates}
        candidates = [kernel for kernel in candidates if times[kernel] <= _HOPELESS * times[first.built_in]]
    times = {kernel: first.seconds(kernel) for kernel in candidates}
    best = min(times, key=times.__getitem__)
    contests = itertools.chain([first], map(Contest, corners[1:]))
    wins = _CLEARLY * times[best] < times[first.built_in] and all(contest.prefers(best) for contest in contests)
    return tuning.category(first.task), best if wins else None


def spans(winners: dict[int, Kernel | None]) -> list[tuning.Span]:
    """Join neighbouring sizes that have the same winner. Between others, nothing is known."""
    runs = ((kernel, list(sizes)) for kernel, sizes in itertools.groupby(sorted(winners), winners.get))
    return [tuning.Span(sizes[0], sizes[-1], kernel.id) for kernel, sizes in runs if kernel]


def _tune(device: str, args: argparse.Namespace) -> tuning.Choices:
    deadline = time.monotonic() + args.seconds
    winners: dict[str, dict[int, Kernel | None]] = {}
    work = list(itertools.product(args.dtypes or cases.DTYPES, args.operations or _tuned()))
    for n in report.progress(_SIZES[kind(device)], "n = "):
        for corners in (
            corners for dtype, name in work for corners in _regions(Case(name, n, 1, dtype, device=device))
        ):
            if time.monotonic() > deadline:
                print(f"\nTime ran out at n = {n}. Larger sizes keep the built-in choice; --seconds allows longer.\n")
                return {key: spans(by_size) for key, by_size in winners.items()}
            key, kernel = winner(corners)
            winners.setdefault(str(key), {})[n] = kernel
    return {key: spans(by_size) for key, by_size in winners.items()}


def _regions(case: Case) -> Iterator[list[Case]]:
    """For each category of the operation, cases at its corners."""
    many, elements = tuning.many_matrices(case.n, case.device), cases.LARGE_ELEMENTS[kind(case.device)] // 2
    few_rhs, many_rhs = (1, tuning.FEW_RHS), (tuning.MANY_RHS, 4 * tuning.MANY_RHS)
    for counts in (few_rhs, many_rhs) if case.workload.solves else [(1,)]:
        large = max(2 * many, elements // (case.n * max(case.n, *counts)))
        for batches in ((1, tuning.FEW_MATRICES), (many, large)):
            yield [dataclasses.replace(case, batch=batch, nrhs=nrhs) for batch in batches for nrhs in counts]
