"""QR's routines, one for each mode, and the rule that leads to them."""

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import StrategyError
from gpulinalg._core.task import Routine, Task

ROUTINES = {mode: Routine("qr", f"qr_{mode}") for mode in ("reduced", "complete", "r")}
# In two steps, as NumPy takes them. Only the CPU's lanes have these.
GEQRF, ORGQR, ORGQR_COMPLETE = (Routine("qr", name) for name in ("geqrf", "orgqr", "orgqr_complete"))


def qr(call: Call, *, mode: str) -> Checked:
    if not isinstance(mode, str) or mode not in ROUTINES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, ROUTINES))}; got {mode!r}")
    refuse_batched_on_a_gpu(call)
    if mode == "complete":
        call.declare("Q", ("m", "m"))
        call.declare("R", ("m", "n"))
    return call.done(ROUTINES[mode])


def refuse_batched_on_a_gpu(call: Call) -> None:
    """Here, so that `meta` says it too."""
    if call.device != "cpu" and call.strategy == "batched":
        raise StrategyError('"batched" has no routine for this on a GPU, as cuSOLVER has no batched QR. Use "auto".')


def q_columns(task: Task) -> int:
    if task.routine in (ROUTINES["r"], GEQRF):
        return 0
    return task.m if task.routine in (ROUTINES["complete"], ORGQR_COMPLETE) else min(task.m, task.n)
