"""Arithmetic on sizes that may be ints, SymPy expressions or ``torch.SymInt``."""

import operator
import sys
from typing import Any, TypeAlias

from gpulinalg._core.errors import ShapeError

Size: TypeAlias = Any
Shape: TypeAlias = tuple[Size, ...]


def _is_sympy(size: Size) -> bool:
    return isinstance(size, getattr(sys.modules.get("sympy"), "Expr", ()))


def _is_symint(size: Size) -> bool:
    return isinstance(size, getattr(sys.modules.get("torch"), "SymInt", ()))


def as_size(size: object) -> Size:
    """Return a symbolic size as it is, and any other as a non-negative int."""
    if type(size) is not int:
        if _is_symint(size) or (_is_sympy(size) and size.free_symbols):  # type: ignore[attr-defined]
            return size
        size = operator.index(size)  # type: ignore[arg-type]
    if size < 0:
        raise ShapeError(f"a size cannot be negative; got {size}")
    return size


def is_exactly(size: Size, value: int) -> bool:
    """Whether the size is this very number, which a symbol never is."""
    return isinstance(size, int) and size == value


def same(a: Size, b: Size) -> bool:
    """Whether two sizes are provably equal. For a ``SymInt``, PyTorch records the answer as a guard."""
    if a == b:
        return True
    return (_is_sympy(a) or _is_sympy(b)) and sys.modules["sympy"].simplify(a - b) == 0


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def smaller(a: Size, b: Size) -> Size:
    if _is_sympy(a) or _is_sympy(b):
        return as_size(sys.modules["sympy"].Min(a, b))
    if _is_symint(a) or _is_symint(b):
        return sys.modules["torch"].sym_min(a, b)
    return min(a, b)


def broadcast(a: Shape, b: Shape) -> Shape | None:
    """Broadcast two shapes by NumPy's rule, or return None where they do not fit."""
    sizes = []
    for x, y in zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b, strict=True):
        if x == 1:
            sizes.append(y)
        elif y == 1 or same(x, y):
            sizes.append(x)
        else:
            return None
    return tuple(sizes)


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)
