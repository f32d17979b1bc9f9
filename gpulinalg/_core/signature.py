"""Gufunc signatures with named arrays, such as ``A(n,n), B(n,k?) -> X(n,k?)``.

The first operand is the matrix, and ``r`` is the smaller of its two sizes. Or it is the matrix's diagonal, ``d(n)``,
and ``n-1`` is the length of those beside it. ``k?`` counts right-hand sides: a vector lacks that axis, and with
``left=False`` it comes first.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

RHS = "k?"
Labels = tuple[str, ...]


class Signature(NamedTuple):
    operands: dict[str, Labels]
    results: dict[str, Labels]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        def arrays(side: str) -> dict[str, Labels]:
            return {name: tuple(filter(None, core.split(","))) for name, core in re.findall(r"(\w+)\((.*?)\)", side)}

        return cls(*map(arrays, text.split("->")))

    @property
    def rhs(self) -> str | None:
        """The operand that holds right-hand sides."""
        return next((name for name, labels in self.operands.items() if RHS in labels), None)

    def is_vector(self, ndims: Mapping[str, int], options: Mapping[str, Any]) -> bool:
        return self.rhs is not None and bool(options.get("vector") or ndims[self.rhs] == 1)

    def lacking_axes(self, ndims: Mapping[str, int], options: Mapping[str, Any]) -> dict[str, int]:
        """Where each operand needs an axis of size 1 before it can have batch axes."""
        return {}

    def resolved(self, ndims: Mapping[str, int], options: Mapping[str, Any]) -> dict[str, Labels]:
        """The axes that each array's members have in a call with these operands and options."""
        vector, left = self.is_vector(ndims, options), options.get("left", True)
        return {
            name: labels if RHS not in labels else labels[:-1] if vector else labels if left else labels[::-1]
            for name, labels in (self.operands | self.results).items()
        }
