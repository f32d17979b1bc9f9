"""The rules of `solve` and `inv`."""

from gpulinalg._core.batched import Call
from gpulinalg._core.checks import Checked
from gpulinalg._ops.lu.rules import GESV, INV


def solve(call: Call, *, left: bool, pivot: bool, vector: bool, check_errors: bool = True) -> Checked:
    return call.done(GESV, checked=check_errors, in_place="B", transpose=not left, pivot=pivot)


def inv(call: Call, *, check_errors: bool = True) -> Checked:
    return call.done(INV, checked=check_errors, inverse="X", in_place="A")
