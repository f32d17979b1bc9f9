"""Runs a case through several libraries: prepare, check, time."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import LARGE_ELEMENTS, Case, Operands
from gpulinalg._cli.peers import OWN_LOOPS, entrant, kind, ours
from gpulinalg._cli.reference import Reference
from gpulinalg._cli.timing import TURN, TimedCall, race
from gpulinalg._core.kernels import STRATEGIES

_LONGEST_PYTHON_LOOP = 1000  # matrices; the time of a larger batch is extrapolated from these
_LOOPED_GPU_ELEMENTS = 2**17  # likewise, as each matrix may take milliseconds
_TRIED_ELEMENTS = 100_000  # the part of a batch on which an impatient measurement first tries each library
_LONGEST_TURN = 0.15  # seconds, for a whole batch: the first calls after a pause may wait for fresh pages
_CONTENDER = 1.3  # a peer that was this far behind on that part may yet be the fastest
_LARGEST_COPY = 2**28  # bytes


@dataclasses.dataclass
class Result:
    case: Case
    seconds: dict[str, float]  # by strategy or peer
    wrong: list[str]  # those whose result was not right
    extrapolated: list[str]
    kernel: str  # what "auto" runs

    @property
    def ours(self) -> float:
        """The time of "auto", or else of the fastest strategy that ran."""
        return self.seconds.get("auto") or min(self._times(ours=True).values(), default=math.nan)

    @property
    def best_peer(self) -> str | None:
        peers = self._times(ours=False)
        return min(peers, key=peers.__getitem__, default=None)

    @property
    def ratio(self) -> float:
        """The fastest peer's time over ours."""
        return self.seconds[self.best_peer] / self.ours if self.best_peer else math.nan

    @property
    def auto_is_behind(self) -> bool:
        """A difference from the strategy that "auto" ran is only noise."""
        ran = self.kernel.partition(":")[0]
        own = min(self.ours, self.seconds.get(ran, math.inf))
        return own > 1.1 * min(self._times(ours=True).values())

    def _times(self, ours: bool) -> dict[str, float]:
        return {name: time for name, time in self.seconds.items() if (name in STRATEGIES) == ours}


class Trial:
    """A case with its data and its right answer."""

    def __init__(self, case: Case, distinct: int = 0) -> None:
        self.case, self.operands = case, Operands(case, distinct)
        self.reference = Reference(self.operands)

    def enter(self, name: str, whole: bool = False) -> tuple[TimedCall, bool] | None:
        """A warm runner and whether its result is right; None if that library or strategy cannot run the case.

        A loop over a large batch gets a part of it, or with `whole` is left out.
        """
        case, source = self.case, entrant(name, self.case.device)
        if source is None:
            return None
        trial, most = self, _LONGEST_PYTHON_LOOP if name in case.workload.loops.split() else case.matrices
        if case.device != "cpu" and name in case.workload.gpu_loops(case).split():
            most = min(_LONGEST_PYTHON_LOOP, max(8, _LOOPED_GPU_ELEMENTS // math.prod(case.shape)))
        if case.matrices > most:
            if whole:
                return None
            trial = Trial(dataclasses.replace(case, batch=most))
        ways = prepare(name, trial.operands)
        try:
            verdicts = [trial.reference.accepts(way.call(), source) for way in ways]
        except gl.StrategyError:
            return None
        if len(ways) > 1:
            ways.sort(key=TimedCall.turn)
        return (ways[0]._replace(scale=case.batch / trial.case.batch), all(verdicts)) if ways else None


def prepare(name: str, operands: Operands) -> list[TimedCall]:
    """Each way in which that library or strategy can run the case."""
    source = entrant(name, operands.case.device)
    ways = source.ways(operands.case) if source else []
    if source is None or not ways:
        return []
    team = "auto" if name == "auto" else "strategies" if name in STRATEGIES else "peers"
    arguments = operands.arguments(source.adopt, source.first_pivot, for_peer=team == "peers")
    return [TimedCall(functools.partial(way, *arguments), source.waits, team) for way in ways]


def using(device: str) -> AbstractContextManager[Any]:
    if device == "cpu":
        return nullcontext()
    import cupy

    return cupy.cuda.Device(int(device.partition(":")[2]))


def measure(case: Case, names: Sequence[str], rounds: int, patience: float | None = None) -> Result:
    """With `patience`, a call that would take more seconds is timed on part of the batch."""
    tried = max(2 * gl.get_num_threads(), _TRIED_ELEMENTS // (math.prod(case.shape) + case.n * (case.nrhs - 1)))
    if patience and case.device == "cpu" and case.matrices >= 2 * tried:
        return _measure_impatiently(case, names, rounds, patience, tried)
    with using(case.device):
        return _race(Trial(case), names, rounds)


def _race(trial: Trial, names: Sequence[str], rounds: int, turn: float = TURN) -> Result:
    entries = {name: entry for name in names if (entry := trial.enter(name))}
    runners = {name: runner for name, (runner, _) in entries.items()}
    wrong = [name for name, (_, right) in entries.items() if not right]
    extrapolated = [name for name, runner in runners.items() if runner.scale != 1]
    kernel = _kernel(runners["auto"].call) if "auto" in runners else ""
    return Result(trial.case, race(runners, rounds, turn), wrong, extrapolated, kernel)


def _measure_impatiently(case: Case, names: Sequence[str], rounds: int, patience: float, tried: int) -> Result:
    """A peer's part stays in the cache and needs no fresh pages, so scaling its time errs in the peer's favour."""

    @functools.cache
    def trial(batch: int) -> Trial:
        return Trial(dataclasses.replace(case, batch=batch), tried)

    part = _race(trial(tried), names, 2, TURN / 5)
    seconds = {name: time * case.batch / tried for name, time in part.seconds.items()}
    result = Result(case, seconds, part.wrong, list(seconds), part.kernel)
    for name in [name for name in seconds if name in STRATEGIES]:
        batch = min(case.batch, int(case.batch * patience / seconds[name]))
        if batch >= 2 * tried:
            own = _race(trial(batch), [name], rounds, min(_LONGEST_TURN, 10 * seconds[name]))
            seconds[name], result.kernel = own.seconds[name] * case.batch / batch, own.kernel or result.kernel
            result.wrong += own.wrong
        if batch == case.batch:
            result.extrapolated.remove(name)
    spent, best = 0.0, math.inf
    for name in sorted(seconds.keys() - {*STRATEGIES, *part.extrapolated}, key=seconds.__getitem__):
        if spent + seconds[name] <= patience and seconds[name] < _CONTENDER * best:
            seconds[name] = _time_again(name, trial(case.batch), rounds, seconds[name])
            result.extrapolated.remove(name)
            if name != OWN_LOOPS:
                spent, best = spent + seconds[name], min(best, seconds[name])
    return result


def _time_again(name: str, trial: Trial, rounds: int, expected: float) -> float:
    """A peer that is checked and warm already, unless it compiles for each shape."""
    ways = {str(index): way for index, way in enumerate(prepare(name, trial.operands))}
    for way in ways.values() if name == "jax" else ():
        way.call()
    seconds = min(race(ways, rounds).values())
    if seconds > 2 * expected:  # fresh pages may be slow for a while
        seconds = min(seconds, *race(ways, 1).values())
    return seconds


def _kernel(call: Any) -> str:
    explanation = gl.explain(call.func, *call.args, **call.keywords)
    return f"{explanation.strategy}: {explanation.kernel}"


def limit(case: Case) -> float:
    """The least time that this machine allows: that of copying the data, or of as much arithmetic in a GEMM."""
    moved, flops = case.least_work()
    return max(moved / copy_bandwidth(case.device, moved), flops and flops / gemm_rate(case.device, case.dtype))


def copy_bandwidth(device: str, moved: float = 0) -> float:
    """Bytes read plus bytes written in a second, copying into a new array.

    The copy moves a large batch of float64, doubled for as long as that is at most `moved` bytes: a larger job leaves
    the cache, and gets fresh pages.
    """
    elements = LARGE_ELEMENTS[kind(device)]
    while device == "cpu" and 32 * elements <= min(moved, _LARGEST_COPY):
        elements *= 2
    return _copy_bandwidth(device, elements)


@functools.cache
def _copy_bandwidth(device: str, elements: int) -> float:
    with using(device), ThreadPoolExecutor(gl.get_num_threads()) as pool:
        source = ours(device).adopt(np.ones(elements))

        def threaded_copy() -> None:
            parts = (np.array_split(array, gl.get_num_threads()) for array in (np.empty_like(source), source))
            list(pool.map(np.copyto, *parts))

        calls = [source.copy, threaded_copy] if device == "cpu" else [source.copy]
        runners = {str(index): TimedCall(call, device == "cpu") for index, call in enumerate(calls)}
        return 2 * source.nbytes / min(race(runners, rounds=3).values())


@functools.cache
def gemm_rate(device: str, dtype: str) -> float:
    """Real floating-point operations in a second, in the fastest library's product of large matrices."""
    rate, names = 0.0, ("numpy", "torch") if device == "cpu" else ("cupy",)
    for n in (512, 1024, 2048, 4096):
        case = Case("tensordot", n, dtype=dtype, nrhs=n, device=device)
        seconds = min(measure(case, names, rounds=2).seconds.values())
        rate = max(rate, case.least_work()[1] / seconds)
        if seconds > 0.005:
            break
    return rate
