"""What the layers need to know about a public function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from gpulinalg._rules.common import Checked, require_out
from gpulinalg._spec import Spec

Array: TypeAlias = Any  # NumPy's or CuPy's
Kernel: TypeAlias = Callable[..., bool | None]  # takes operands, results and status; true if it found a failure


@dataclass(frozen=True)
class Explanation:
    """How a call would run. It prints as a sentence.

    Attributes
    ----------
    device : str
        ``"cpu"`` or ``"cuda:N"``.
    strategy : str
        ``"looped"``, ``"batched"`` or ``"fused"``.
    kernel : str
        The code that does the work.
    reason : str
        Why it was chosen.
    """

    device: str
    strategy: str
    kernel: str
    reason: str

    def __str__(self) -> str:
        return f'Runs on {self.device} as "{self.strategy}" ({self.kernel}), because {self.reason}.'


class Dispatch(NamedTuple):
    explanation: Explanation
    build: Callable[[], Kernel]  # apart, so that `explain` loads and compiles nothing


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    operands: tuple[str, ...]  # parameter names, in the order in which `run` gets the values
    options: tuple[str, ...]
    rule: Callable[..., Checked]
    planner: Callable[[Any, Sequence[Any]], Dispatch]  # from the rule's problem and the Specs of the kernel's arrays
    raise_failure: Callable[..., None] | None = None  # gets the name, the operands by name, and the last result
    result_type: Any = None  # the named tuple, where there are several results
    keeps_numbers: bool = False  # Python numbers reach the kernel as they are, and the rule as their type

    def check(self, operands: Sequence[Any], options: Sequence[Any], outs: Sequence[Spec]) -> Checked:
        """Run the rule and hold `outs` to its results. An error is prefixed with the function's name."""
        try:
            checked = self.rule(*operands, **dict(zip(self.options, options, strict=True)))
            for name, given, wanted in zip(self.out_names, outs, checked.results, strict=False):
                require_out(name, given, wanted)
        except (ValueError, TypeError, OverflowError) as error:
            self.sign(error)
            raise
        return checked

    def dispatch(self, checked: Checked, arrays: Sequence[Any]) -> Dispatch:
        try:
            return self.planner(checked.problem, arrays)
        except ValueError as error:
            self.sign(error)
            raise

    def sign(self, error: Exception) -> None:
        """Start the message with the function's name, which the layers below do not know."""
        if not str(error).startswith(f"{self.name}: "):
            error.args = (f"{self.name}: {error}",)

    @property
    def out_names(self) -> tuple[str, ...]:
        if self.result_type is None:
            return ("out",)
        return tuple(f"out[{index}] ({field})" for index, field in enumerate(self.result_type._fields))

    def split_out(self, out: Any) -> tuple[Any, ...]:
        """One target for each result, or none."""
        if out is None:
            return ()
        outs = tuple(out) if isinstance(out, tuple) or (self.result_type and isinstance(out, list)) else (out,)
        if len(outs) != len(self.out_names):
            wanted = f"a tuple ({', '.join(self.result_type._fields)})" if self.result_type else "one array"
            given = f"{len(outs)} items" if isinstance(out, tuple | list) else type(out).__name__
            raise TypeError(f"{self.name}: out must be {wanted}; got {given}")
        return outs

    def pack(self, results: Sequence[Any]) -> Any:
        if self.result_type is None:
            return results[0]
        return tuple.__new__(self.result_type, results)  # the named tuple's own constructor is three times slower
