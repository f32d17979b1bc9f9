"""Clocks, and a race that is fair to libraries whose idle threads spin."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

_SHORTEST_READING = 2e-4  # seconds; shorter calls are repeated inside one reading of the clock
TURN = 0.015
_NAP, _LONGEST_PAUSE = 0.01, 0.4
_FAR_BEHIND = 2.5
_BEYOND_A_HICCUP = 0.04  # a shorter call may be slow once because a sleeping thread was late


class TimedCall(NamedTuple):
    call: Callable[[], Any]
    waits: bool  # False for a call that only queues work on the current CUDA stream
    team: str = ""  # a runner drops out when it is far behind the best of its team
    scale: float = 1  # from the time of a call to the time that is reported

    def seconds(self, calls: int = 1) -> float:
        """One reading of the clock."""
        call = self.call
        if self.waits:
            began = time.perf_counter()
            for _ in range(calls):
                call()
            return (time.perf_counter() - began) / calls

        import cupy

        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        for _ in range(calls):
            call()
        stop.record()
        stop.synchronize()
        return max(cupy.cuda.get_elapsed_time(start, stop) / 1e3, 1e-6) / calls  # events resolve about a microsecond

    def turn(self, duration: float = TURN) -> float:
        """The best of the readings that fit in `duration`."""
        deadline, best = time.perf_counter() + duration, self.seconds()
        if best < _BEYOND_A_HICCUP:
            best = min(best, self.seconds())
        while time.perf_counter() < deadline:
            best = min(best, self.seconds(math.ceil(_SHORTEST_READING / best)))
        return best * self.scale


def settle() -> None:
    """Pause until the threads of the library that ran last have stopped spinning."""
    for _ in range(round(_LONGEST_PAUSE / _NAP)):
        before = time.process_time()
        time.sleep(_NAP)
        if time.process_time() - before < _NAP / 4:
            return


def race(runners: Mapping[str, TimedCall], rounds: int, duration: float = TURN) -> dict[str, float]:
    """The best time of each runner, all of which are warm. They take turns."""
    best, running = dict.fromkeys(runners, math.inf), dict(runners)
    for turn in range(rounds):
        for name, runner in running.items():
            settle()
            best[name] = min(best[name], runner.turn(duration))
        for name, runner in list(running.items()):
            leader = min(best[other] for other in runners if runners[other].team == runner.team)
            if best[name] > _FAR_BEHIND * leader and (turn or best[name] > _BEYOND_A_HICCUP):
                del running[name]
    return best
