"""The rules of the functions that factor or solve."""

from typing import Any

import numpy as np

from gpulinalg._errors import DTypeError, ShapeError, StrategyError
from gpulinalg._problem import STRATEGIES, Problem, Product, Slot, Source
from gpulinalg._rules.common import Checked, common_device, is_served, promoted, require_flags, require_numeric
from gpulinalg._sizes import Shape, Size, broadcast, same, smaller
from gpulinalg._spec import Spec, column_major

INT32 = np.dtype(np.int32)
INT32_MAX = 2**31 - 1
_OPERAND_SLOTS = {"A": Slot.MATRIX, "LU": Slot.MATRIX, "pivots": Slot.PIVOTS, "B": Slot.SIDES}


def lu_factor(A: Spec, *, pivot: bool, strategy: str) -> Checked:
    call = _factor(A, pivot, strategy)
    return call.done(Product.FACTORS, check_errors=True)


def lu_factor_ex(A: Spec, *, pivot: bool, check_errors: bool, strategy: str) -> Checked:
    call = _factor(A, pivot, strategy)
    return call.done(Product.FACTORS, check_errors=check_errors, with_info=True)


def lu(A: Spec, *, pivot: bool, p_indices: bool, strategy: str) -> Checked:
    call = _Call({"A": A}, strategy, square=False, pivot=pivot, p_indices=p_indices)
    call.add_unpacked(p_indices)
    return call.done(Product.UNPACKED, check_errors=not pivot)


def lu_unpack(LU: Spec, pivots: Spec, *, p_indices: bool, check_errors: bool, strategy: str) -> Checked:
    call = _Call({"LU": LU, "pivots": pivots}, strategy, square=False, p_indices=p_indices)
    call.add_unpacked(p_indices)
    return call.done(Product.UNPACKED, check_errors=check_errors)


def solve(A: Spec, B: Spec, *, strategy: str, **flags: bool) -> Checked:
    call = _Call({"A": A, "B": B}, strategy, **flags)
    call.add_solution(by_columns=False)
    return call.done(Product.SOLUTION, check_errors=True)


def solve_ex(A: Spec, B: Spec, *, check_errors: bool, strategy: str, **flags: bool) -> Checked:
    call = _Call({"A": A, "B": B}, strategy, **flags)
    call.add_solution(by_columns=False)
    return call.done(Product.SOLUTION, check_errors=check_errors, with_info=True)


def lu_solve(LU: Spec, pivots: Spec, B: Spec, *, check_errors: bool, strategy: str, **flags: bool) -> Checked:
    call = _Call({"LU": LU, "pivots": pivots, "B": B}, strategy, **flags)
    call.add_solution(by_columns=True)
    return call.done(Product.SOLUTION, check_errors=check_errors)


def solve_triangular(A: Spec, B: Spec, *, check_errors: bool, strategy: str, **flags: bool) -> Checked:
    call = _Call({"A": A, "B": B}, strategy, **flags)
    call.source = Source.TRIANGLE
    call.add_solution(by_columns=True)
    return call.done(Product.SOLUTION, check_errors=check_errors)


def inv(A: Spec, *, strategy: str) -> Checked:
    return _invert(A, strategy).done(Product.INVERSE, check_errors=True)


def inv_ex(A: Spec, *, check_errors: bool, strategy: str) -> Checked:
    return _invert(A, strategy).done(Product.INVERSE, check_errors=check_errors, with_info=True)


def det(A: Spec, *, strategy: str) -> Checked:
    call = _Call({"A": A}, strategy)
    call.add(Slot.RESULT, ())
    return call.done(Product.DET)


def slogdet(A: Spec, *, strategy: str) -> Checked:
    call = _Call({"A": A}, strategy)
    call.add_slogdet()
    return call.done(Product.SLOGDET)


def lu_slogdet(LU: Spec, pivots: Spec, *, check_errors: bool, strategy: str) -> Checked:
    call = _Call({"LU": LU, "pivots": pivots}, strategy)
    call.add_slogdet()
    return call.done(Product.SLOGDET, check_errors=check_errors)


def rcond(A: Spec, *, strategy: str) -> Checked:
    call = _Call({"A": A}, strategy)
    call.add(Slot.RESULT, (), call.real_dtype)
    return call.done(Product.RCOND)


def _factor(A: Spec, pivot: bool, strategy: str) -> "_Call":
    call = _Call({"A": A}, strategy, square=False, pivot=pivot)
    call.results[Slot.RESULT] = column_major(A.shape, call.dtype, call.device)
    call.add(Slot.PIVOTS, (smaller(call.m, call.n),), INT32)
    call.in_place = (0, 0)
    return call


def _invert(A: Spec, strategy: str) -> "_Call":
    call = _Call({"A": A}, strategy)
    call.add(Slot.RESULT, (call.n, call.n))
    call.in_place = (0, 0)
    return call


class _Call:
    """Checks what all these functions share, and collects a rule's results."""

    def __init__(self, operands: dict[str, Spec], strategy: str, *, square: bool = True, **flags: bool) -> None:
        require_flags(**flags)
        self.operands, self.strategy = operands, strategy
        self.flags = {name: bool(flag) for name, flag in flags.items()}
        self.dtype = _working_dtype(operands)
        self.device = common_device(operands)
        self.name, self.matrix = next(iter(operands.items()))
        self.batch, self.m, self.n = _split_matrix(self.name, self.matrix, square)
        self.source = Source.MATRIX
        if "pivots" in operands:
            self.source = Source.FACTORS
            self.batch = _batch_with_pivots(self.matrix, operands["pivots"])
        self.results: dict[Slot, Spec] = {}
        self.in_place: tuple[int, int] | None = None

    @property
    def real_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype.char.lower())

    def add(self, slot: Slot, core: Shape, dtype: np.dtype[Any] | None = None) -> None:
        self.results[slot] = Spec((*self.batch, *core), self.dtype if dtype is None else dtype, self.device)

    def add_slogdet(self) -> None:
        self.add(Slot.RESULT, ())
        self.add(Slot.SECOND, (), self.real_dtype)

    def add_unpacked(self, p_indices: bool) -> None:
        m, n, k = self.m, self.n, smaller(self.m, self.n)
        if p_indices:
            self.add(Slot.RESULT, (m,), INT32)
        else:
            self.add(Slot.RESULT, (m, m))
        self.add(Slot.SECOND, (m, k))
        self.add(Slot.THIRD, (k, n))

    def add_solution(self, *, by_columns: bool) -> None:
        B = self.operands["B"]
        vector = self.flags["vector"] = self.flags["vector"] or B.ndim == 1
        shape = _solution_shape(self.batch, self.n, B.shape, self.flags["left"], vector)
        if shape is None:
            raise ShapeError(self._why_sides_do_not_fit(B.shape))
        lay_out = column_major if by_columns and not vector else Spec
        self.results[Slot.RESULT] = lay_out(shape, self.dtype, self.device)
        self.in_place = (len(self.operands) - 1, 0)

    def _why_sides_do_not_fit(self, sides: Shape) -> str:
        n, left, vector = self.n, self.flags["left"], self.flags["vector"]
        matrices = f"(..., {n}, k)" if left else f"(..., k, {n})"
        wanted = f"(..., {n})" if vector and len(sides) > 1 else f"({n},) or {matrices}"
        message = f"{self.name} has shape {self.matrix.shape}, so B must have shape {wanted}"
        if self.batch:
            message += f", with batch axes that broadcast against {self.batch}"
        message += f"; got {sides}."
        if not vector and _solution_shape(self.batch, n, sides, left, vector=True) is not None:
            message += " If B holds one vector per matrix, pass vector=True."
        return message

    def done(self, product: Product, *, check_errors: bool = False, with_info: bool = False) -> Checked:
        require_flags(check_errors=check_errors)
        self._require_strategy()
        if with_info or check_errors:
            self.add(Slot.INFO, (), INT32)
        slots = (*(_OPERAND_SLOTS[name] for name in self.operands), *self.results)
        problem = Problem(
            self.source, product, self.dtype, self.device, self.strategy, slots, bool(check_errors), **self.flags
        )
        status = None if with_info else self.results.pop(Slot.INFO, None)
        dtypes = tuple(INT32 if name == "pivots" else self.dtype for name in self.operands)
        return Checked(tuple(self.results.values()), dtypes, problem, status, self.in_place)

    def _require_strategy(self) -> None:
        if not isinstance(self.strategy, str) or self.strategy not in STRATEGIES:
            raise StrategyError(f"strategy must be one of {', '.join(map(repr, STRATEGIES))}; got {self.strategy!r}")
        factors_on_gpu = self.source is Source.MATRIX and self.device != "cpu"
        if self.strategy == "batched" and factors_on_gpu and not same(self.m, self.n):
            raise StrategyError(
                f'on a GPU, "batched" factors only square matrices, as cuBLAS does; A has shape {self.matrix.shape}. '
                'Use "auto" or "looped".'
            )


def _working_dtype(operands: dict[str, Spec]) -> np.dtype[Any]:
    values = {name: spec.dtype for name, spec in operands.items() if name != "pivots"}
    for name, dtype in values.items():
        require_numeric(name, dtype)
    common = promoted(*values.values())
    return promoted(common, np.float32) if common.kind in "fc" else np.dtype(np.float64)


def _split_matrix(name: str, matrix: Spec, square: bool) -> tuple[Shape, Size, Size]:
    if matrix.ndim < 2 or (square and not same(*matrix.shape[-2:])):
        wanted = "square, with shape (..., n, n)" if square else "a matrix, with shape (..., m, n)"
        raise ShapeError(f"{name} must be {wanted}; got {matrix.shape}")
    *batch, m, n = matrix.shape
    if any(isinstance(size, int) and size > INT32_MAX for size in (m, n)):
        raise ShapeError(
            f"{name} has shape {matrix.shape}, but pivots and LAPACK's sizes are 32-bit: "
            f"a matrix has at most 2**31 - 1 = {INT32_MAX} rows and columns"
        )
    return tuple(batch), m, n


def _batch_with_pivots(LU: Spec, pivots: Spec) -> Shape:
    # An empty list has no dtype of its own, and NumPy calls it float64.
    if not is_served(pivots.dtype) or (pivots.dtype.kind not in "iu" and pivots.shape[-1:] != (0,)):
        raise DTypeError(f"pivots must hold NumPy's integers; got dtype {pivots.dtype}")
    k = smaller(*LU.shape[-2:])
    batch = broadcast(LU.shape[:-2], pivots.shape[:-1])
    if batch is None or not pivots.shape or not same(pivots.shape[-1], k):
        raise ShapeError(
            f"LU has shape {LU.shape}, so pivots must have shape {(*LU.shape[:-2], k)}; got {pivots.shape}"
        )
    return batch


def _solution_shape(batch: Shape, n: Size, sides: Shape, left: bool, vector: bool) -> Shape | None:
    core = 1 if vector else 2
    if len(sides) < core or not same(sides[-core if left else -1], n):
        return None
    both = broadcast(batch, sides[:-core])
    return None if both is None else both + sides[-core:]
