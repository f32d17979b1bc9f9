"""The routines of least squares, and the rules that lead to them."""

from numbers import Real

from gpulinalg._core.batched import INT32, Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.task import Routine, Task
from gpulinalg._ops.qr.rules import refuse_batched_on_a_gpu

LSTSQ, PINV = (Routine("least_squares", name) for name in ("lstsq", "pinv"))
_BY_SIZE = -1.0  # the kernels then take max(m, n) * eps


def lstsq(call: Call, *, rtol: float | None, vector: bool) -> Checked:
    refuse_batched_on_a_gpu(call)
    call.declare("residuals", dtype=call.real_dtype)
    call.declare("rank", dtype=INT32)
    return call.done(LSTSQ, tolerance=_tolerance(rtol))


def pinv(call: Call, *, rtol: float | None) -> Checked:
    refuse_batched_on_a_gpu(call)
    return call.done(PINV, tolerance=_tolerance(rtol))


def solved_columns(task: Task) -> int:
    """Of B, or of the identity."""
    return task.nrhs if task.is_given_rhs else min(task.m, task.n)


def _tolerance(rtol: float | None) -> float:
    if rtol is None:
        return _BY_SIZE
    if not isinstance(rtol, Real):
        raise TypeError(f"rtol must be None or one real number for all members, such as a float; got {rtol!r}")
    if not rtol >= 0:
        raise ValueError(f"rtol must be 0 or more; got {rtol!r}. For max(m, n) * eps, pass None.")
    return float(min(rtol, 1))
