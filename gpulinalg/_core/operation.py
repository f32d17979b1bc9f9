"""The row that describes a public function, and the table of all rows."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from gpulinalg._core.checks import Checked, require_out
from gpulinalg._core.signature import Signature
from gpulinalg._core.spec import Spec

Array: TypeAlias = Any  # NumPy's or CuPy's
Runner: TypeAlias = Callable[..., Any]  # takes operands, results and status; true if it found a failure
Function = TypeVar("Function", bound=Callable[..., Any])

OPERATIONS: dict[str, "Operation"] = {}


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
    build: Callable[[], Runner]  # apart, so that `explain` loads and compiles nothing


@dataclass(eq=False)
class Operation:
    """One row. `meta`, `explain`, PyTorch, Dask, the benchmarks and the generic tests all read these."""

    name: str
    operands: tuple[str, ...]  # parameter names, in the order in which `run` gets the values
    options: tuple[str, ...]
    rule: Callable[..., Checked]
    planner: Callable[[Any, Sequence[Any]], Dispatch]  # from the rule's problem and the Specs of the kernel's arrays
    signature: Signature | None = None  # None unless it works member by member
    advice: str = ""  # ends the message of a failure over values
    # For each operand, the last axes whose extents a plan depends on. None if it depends on all.
    rigid_axes: tuple[int, ...] | None = None
    result_type: Any = None  # the named tuple, where there are several results
    keeps_numbers: bool = False  # Python numbers reach the kernel as they are, and the rule as their type
    # On the CPU, one plan serves all shapes, strides and values of the first option. Its kernel takes the operands,
    # options and targets, and returns the results, or None for a call that the rule refuses.
    elastic: bool = False
    normalise: Callable[[dict[str, Any]], dict[str, Any]] = dict  # what the function does to its arguments
    variants: tuple[tuple[str, str, "Operation"], ...] = ()  # an option, a value that has other results, and its row
    function: Callable[..., Any] = field(init=False)

    def defines(self, function: Function) -> Function:
        """Decorates the public function, and enters the row in the table."""
        self.function, OPERATIONS[self.name] = function, self
        for *_, variant in self.variants:
            variant.function = function
        return function

    @property
    def family(self) -> str:
        """Its folder in `_ops`."""
        return self.function.__module__.split(".")[2]

    def check(self, operands: Sequence[Any], options: Sequence[Any], outs: Sequence[Spec]) -> Checked:
        """Run the rule and hold `outs` to its results. An error is prefixed with the function's name."""
        try:
            checked = self.rule(*operands, **dict(zip(self.options, options, strict=True)))
            for name, given, wanted in zip(self.out_names, outs, checked.results, strict=False):
                require_out(name, given, wanted)
        except (ValueError, TypeError, OverflowError) as error:
            self.sign(error)
            raise
        return (
            replace(checked, problem=replace(checked.problem, has_out=True)) if outs and not self.elastic else checked
        )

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
        return tuple(f"out[{index}] ({name})" for index, name in enumerate(self.result_type._fields))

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


_signature = functools.cache(inspect.signature)


def bind(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Operation, list[Any], list[Any], Any]:
    """The operation, operands, options and `out` that this call would hand to `run`."""
    operation = OPERATIONS.get(getattr(function, "__name__", ""))
    if operation is None or operation.function is not function:
        raise TypeError(f"expected a function of gpulinalg, such as gpulinalg.solve; got {function!r}")
    bound = _signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    values = operation.normalise(bound.arguments)
    for option, word, variant in operation.variants:
        if isinstance(values[option], str) and values[option] == word:
            operation = variant
    operands, options = ([values[name] for name in names] for names in (operation.operands, operation.options))
    return operation, operands, options, values["out"]
