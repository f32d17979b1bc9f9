"""Makes the row of an operation that works member by member, and checks all that its signature says."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gpulinalg._core import kernels
from gpulinalg._core.checks import Checked, common_device, is_served, promoted, require_flags, require_numeric
from gpulinalg._core.errors import DTypeError, ShapeError, StrategyError
from gpulinalg._core.operation import Operation
from gpulinalg._core.signature import RHS, Labels, Signature
from gpulinalg._core.sizes import Shape, Size, broadcast, is_exactly, same, same_shape, smaller
from gpulinalg._core.spec import Spec, column_major
from gpulinalg._core.task import Flags, Problem, Role, Routine

INT32 = np.dtype(np.int32)
INT32_MAX = 2**31 - 1


def batched(
    name: str,
    signature: str,
    options: str,
    rule: Callable[..., Checked],
    result_type: Any = None,
    *,
    integers: str = "",
    words: str = "",
    advice: str = "with check_errors=False, it gives NaN instead",
) -> Operation:
    """`rule` gets a `Call` and the `options`. `integers` are the operands that hold indices.

    Options are true or false, apart from the `words`.
    """
    parsed = Signature.parse(signature)

    def check(*specs: Spec, strategy: str, **given: Any) -> Checked:
        operands = dict(zip(parsed.operands, specs, strict=True))
        require_flags(**{name: value for name, value in given.items() if name not in words.split()})
        return rule(Call(parsed, operands, integers.split(), strategy, given), **given)

    rigid_axes = tuple(0 if RHS in labels else len(labels) for labels in parsed.operands.values())
    names = tuple(parsed.operands), (*options.split(), "strategy")
    return Operation(name, *names, check, kernels.plan, parsed, advice, rigid_axes, result_type)


class Call:
    """Operands that fit the signature. Results are in C order and the working dtype, until the rule says otherwise."""

    def __init__(
        self,
        signature: Signature,
        operands: dict[str, Spec],
        integers: Collection[str],
        strategy: str,
        options: dict[str, Any],
    ) -> None:
        self.signature, self.operands, self.integers, self.strategy = signature, operands, integers, strategy
        self.dtype = _working_dtype({name: spec.dtype for name, spec in operands.items() if name not in integers})
        self.device = common_device(operands)
        self._options = options
        self._labels = signature.resolved({name: spec.ndim for name, spec in operands.items()}, options)
        (self._name, self._matrix), *others = operands.items()
        self.sizes = _matrix_sizes(self._name, self._matrix, self._labels[self._name])
        self._own_batch = self._matrix.shape[: -len(self._labels[self._name])]
        self._members = self._batch = self._own_batch  # the batch axes without and with those of B
        for name, spec in others:
            (self._take_rhs if name == signature.rhs else self._take)(name, spec)
        self.results: dict[str, Spec] = {}
        for name in signature.results:
            self.declare(name, dtype=INT32 if name == "info" else None)

    @property
    def real_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype.char.lower())

    def declare(
        self, name: str, labels: Labels | None = None, *, dtype: np.dtype[Any] | None = None, by_columns: bool = False
    ) -> None:
        """Give a result other axes, another dtype, or column-major matrices."""
        labels = self._labels[name] = self._labels[name] if labels is None else labels
        shape = (*(self._members if name == "info" else self._batch), *(self.sizes[label] for label in labels))
        lay_out = column_major if by_columns and len(labels) == 2 else Spec
        self.results[name] = lay_out(shape, self.dtype if dtype is None else dtype, self.device)

    def done(
        self,
        routine: Routine,
        *,
        checked: bool = False,
        flipped: Collection[str] = (),
        inverse: str = "",
        in_place: str = "",
        settings: tuple[int, ...] = (),
        tolerance: float = 0.0,
        **flags: Any,
    ) -> Checked:
        """Hand the call to a routine.

        Its kernels see the arrays in `flipped` transposed, and solve for the identity into the result `inverse`. The
        first result may be the very view that the operand `in_place` is.
        """
        if not isinstance(self.strategy, str) or self.strategy not in kernels.STRATEGIES:
            allowed = ", ".join(map(repr, kernels.STRATEGIES))
            raise StrategyError(f"strategy must be one of {allowed}; got {self.strategy!r}")
        results, status = tuple(self.results.values()), None
        if checked and "info" not in self.results:
            self.declare("info", (), dtype=INT32)
            status = self.results["info"]
        dtypes = {name: INT32 if name in self.integers else self.dtype for name in self.operands}
        roles = tuple(
            self._role(name, dtype, name in flipped, name == inverse)
            for name, dtype in (dtypes | {name: spec.dtype for name, spec in self.results.items()}).items()
        )
        flags["conjugate"] = flags.get("conjugate") and self.dtype.kind == "c"
        chosen = Flags(**{name: bool(flag) for name, flag in flags.items()})
        common = routine, self.dtype, self.device, self.strategy, chosen, roles, bool(checked), False
        problem = Problem(*common, settings=settings, tolerance=tolerance)
        shared = (list(self.operands).index(in_place), 0) if in_place else None
        return Checked(results, tuple(dtypes.values()), problem, status, shared)

    def _role(self, name: str, dtype: np.dtype[Any], flipped: bool, is_inverse: bool) -> Role:
        labels = self._labels[name]
        has_rhs = is_inverse or RHS in (self.signature.operands | self.signature.results).get(name, ())
        return Role(name, dtype, len(labels), name in self.operands, has_rhs, flipped or labels[:1] == (RHS,))

    def _take(self, name: str, spec: Spec) -> None:
        """An operand that belongs to the matrix, as its pivots do."""
        # An empty list has no dtype of its own, and NumPy calls it float64.
        is_whole = spec.dtype.kind in "iu" or spec.shape[-1:] == (0,)
        if name in self.integers and not (is_served(spec.dtype) and is_whole):
            raise DTypeError(f"{name} must hold NumPy's integers; got dtype {spec.dtype}")
        batch = self._broadcast(spec, self._labels[name])
        if batch is None:
            wanted = (*self._own_batch, *(self.sizes[label] for label in self._labels[name]))
            raise ShapeError(
                f"{self._name} has shape {self._matrix.shape}, so {name} must have shape {wanted}; got {spec.shape}"
            )
        self._members = self._batch = batch

    def _take_rhs(self, name: str, spec: Spec) -> None:
        labels = self._labels[name]
        if RHS in labels and spec.ndim >= len(labels):
            self.sizes[RHS] = spec.shape[labels.index(RHS) - len(labels)]
        batch = self._broadcast(spec, labels)
        if batch is not None:
            self._batch = batch
            return
        vector, n = RHS not in labels, self.sizes[self.signature.operands[name][0]]
        matrices = f"(..., {n}, k)" if self._options.get("left", True) else f"(..., k, {n})"
        wanted = f"(..., {n})" if vector and spec.ndim > 1 else f"({n},) or {matrices}"
        message = f"{self._name} has shape {self._matrix.shape}, so {name} must have shape {wanted}"
        if self._batch:
            message += f", with batch axes that broadcast against {self._batch}"
        message += f"; got {spec.shape}."
        if not vector and self._broadcast(spec, self.signature.operands[name][:1]) is not None:
            message += f" If {name} holds one vector per matrix, pass vector=True."
        raise ShapeError(message)

    def _broadcast(self, spec: Spec, labels: Labels) -> Shape | None:
        """The batch axes with those of this operand, if it fits."""
        split = spec.ndim - len(labels)
        if split < 0 or not same_shape(spec.shape[split:], tuple(self.sizes[label] for label in labels)):
            return None
        return broadcast(self._batch, spec.shape[:split])


def _working_dtype(dtypes: dict[str, np.dtype[Any]]) -> np.dtype[Any]:
    for name, dtype in dtypes.items():
        require_numeric(name, dtype)
    common = promoted(*dtypes.values())
    return promoted(common, np.float32) if common.kind in "fc" else np.dtype(np.float64)


def _matrix_sizes(name: str, matrix: Spec, labels: Labels) -> dict[str, Size]:
    core, square = matrix.shape[-len(labels) :], len(set(labels)) < len(labels)
    if len(core) < len(labels) or (square and not same(*core)):
        kind = "square" if square else "a matrix" if len(labels) == 2 else "a vector"
        raise ShapeError(f"{name} must be {kind}, with shape (..., {', '.join(labels)}); got {matrix.shape}")
    if any(isinstance(size, int) and size > INT32_MAX for size in core):
        raise ShapeError(
            f"{name} has shape {matrix.shape}, but LAPACK's sizes are 32-bit: "
            f"a matrix has at most 2**31 - 1 = {INT32_MAX} rows and columns"
        )
    sizes = dict(zip(labels, core, strict=True))
    if len(core) == 1:
        return sizes | {f"{labels[0]}-1": 0 if is_exactly(core[0], 0) else core[0] - 1}
    return sizes if square else sizes | {"r": smaller(*core)}
