"""Tangents, in which one formula gives a derivative in both modes.

A formula takes the operands' tangents through linear steps, and each step knows its adjoint. In forward mode the steps
run at once. In reverse mode they are only recorded, and the gradients then go back through the adjoints. Both call
differentiable operators, so derivatives have derivatives.

Steps are linear over the reals, and adjoint under ``Re(sum(conj(x) * y))``, which is PyTorch's convention.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

Map = Callable[[Tensor], Tensor]


class Tangent:
    """This class itself is zero, which costs nothing and is false."""

    shape: Sequence[int] | None = None  # known while it is that of an operand, which may have been broadcast
    adjoint_of: "Tangent | None" = None

    def __bool__(self) -> bool:
        return self is not ZERO

    def through(self, linear: Map, adjoint: Map, *, in_place: Map | Literal["view"] | None = None) -> "Tangent":
        """One step. `adjoint` returns new memory, unless it is a view. `in_place` does the same to its argument."""
        return self

    def __add__(self, other: "Tangent") -> "Tangent":
        return other

    def __sub__(self, other: "Tangent") -> "Tangent":
        return self + -other

    def __neg__(self) -> "Tangent":
        return self.through(torch.neg, torch.neg, in_place=Tensor.neg_).shaped(self.shape)

    def __mul__(self, factor: Tensor | complex) -> "Tangent":
        """A tensor must not widen a member."""
        if isinstance(factor, float):
            return self.weighted(factor)
        conjugate = factor.conj() if isinstance(factor, Tensor) else factor.conjugate()
        return self.through(lambda x: x * factor, lambda g: g * conjugate)

    def __truediv__(self, divisor: Tensor) -> "Tangent":
        """By real numbers. PyTorch's complex division by infinity can give NaN."""
        return self.through(lambda x: x * divisor.reciprocal(), lambda g: g * divisor.reciprocal())

    def weighted(self, weights: Tensor | float) -> "Tangent":
        """Times real weights, which are the same for all members."""
        return self.through(lambda x: x * weights, lambda g: g * weights, in_place=lambda g: g.mul_(weights))

    def masked(self, unread: Tensor) -> "Tangent":
        """Zero where `unread` is true, even in place of NaN."""

        def mask(x: Tensor) -> Tensor:
            return torch.where(unread, 0, x)

        return self.through(mask, mask, in_place=lambda g: g.masked_fill_(unread, 0)).shaped(self.shape)

    def plus_adjoint(self) -> "Tangent":
        return self.through(lambda x: x + x.mH, lambda g: g + g.mH).shaped(self.shape)

    def minus_adjoint(self) -> "Tangent":
        return self.through(lambda x: x - x.mH, lambda g: g - g.mH)

    def hermitian_part(self) -> "Tangent":
        return (self * 0.5).shaped(self.shape).plus_adjoint()

    @property
    def mH(self) -> "Tangent":
        if not self or self.adjoint_of:
            return self.adjoint_of or self
        flipped = self.through(lambda x: x.mH, lambda g: g.mH, in_place="view")
        flipped.adjoint_of = self
        return flipped

    @property
    def real(self) -> "Tangent":
        return self.through(torch.real, torch.real, in_place="view")

    def diagonal(self) -> "Tangent":
        return self.through(lambda x: x.diagonal(0, -2, -1), torch.diag_embed)

    def unsqueeze(self, axis: int) -> "Tangent":
        """Here and below, axes count from the end."""
        shape = None if self.shape is None else list(self.shape)
        if shape is not None:
            shape.insert(len(shape) + 1 + axis, 1)
        return self.through(lambda x: x.unsqueeze(axis), lambda g: g.squeeze(axis), in_place="view").shaped(shape)

    def squeeze(self, axis: int) -> "Tangent":
        return self.through(lambda x: x.squeeze(axis), lambda g: g.unsqueeze(axis), in_place="view")

    def padded(self, axis: int, before: int, after: int) -> "Tangent":
        """With so many zeros added."""
        return self.through(*_pad_and_crop(axis, before, after), in_place="view") if before or after else self

    def cropped(self, axis: int, before: int, after: int) -> "Tangent":
        """With so many elements left out."""
        return self.through(*_pad_and_crop(axis, before, after)[::-1]) if before or after else self

    def shaped(self, shape: Sequence[int] | None) -> "Tangent":
        if self:
            self.shape = shape
        return self


ZERO = Tangent()


def _pad_and_crop(axis: int, before: int, after: int) -> tuple[Map, Map]:
    return (
        lambda x: torch.nn.functional.pad(x, (*(0, 0) * (-1 - axis), before, after)),
        lambda x: x.narrow(axis, before, x.shape[axis] - before - after),
    )


class Known(Tangent):
    """Forward mode's."""

    def __init__(self, value: Tensor) -> None:
        self.value = value

    def through(self, linear: Map, adjoint: Map, *, in_place: Any = None) -> Tangent:
        return Known(linear(self.value))

    def __add__(self, other: Tangent) -> Tangent:
        return Known(self.value + other.value) if isinstance(other, Known) else self


class Recorded(Tangent):
    """Reverse mode's: an operand's tangent, a step from one source, or the sum of two."""

    gradient: Tensor | None = None
    owns_gradient = False  # nothing else reads it, so it may be overwritten

    def __init__(
        self, tape: list["Recorded"], *sources: "Recorded", adjoint: Map | None = None, in_place: Any = None
    ) -> None:
        self.tape, self.sources, self.adjoint, self.in_place = tape, sources, adjoint, in_place
        tape.append(self)

    def through(self, linear: Map, adjoint: Map, *, in_place: Any = None) -> Tangent:
        return Recorded(self.tape, self, adjoint=adjoint, in_place=in_place)

    def __add__(self, other: Tangent) -> Tangent:
        return Recorded(self.tape, self, other) if isinstance(other, Recorded) else self

    def receive(self, gradient: Tensor, owned: bool = False) -> None:
        if self.shape is not None and gradient.shape != self.shape:
            gradient = gradient.sum_to_size(self.shape)
        if self.gradient is None:
            self.gradient, self.owns_gradient = gradient, owned
        elif self.owns_gradient and self.gradient.dtype == gradient.dtype:
            self.gradient.add_(gradient)
        else:
            self.gradient = self.gradient + gradient

    def pass_back(self, may_overwrite: bool) -> None:
        gradient, owned, self.gradient = self.gradient, self.owns_gradient, None
        if gradient is None:
            return
        if self.adjoint is None:
            for source in self.sources:
                source.receive(gradient)
        elif self.in_place == "view":
            self.sources[0].receive(self.adjoint(gradient), owned)
        else:
            self.sources[0].receive(
                (self.in_place if owned and self.in_place else self.adjoint)(gradient), may_overwrite
            )


def play_back(tape: list[Recorded]) -> None:
    """Leave the gradients with the operands' tangents. Each intermediate is freed once it has been used."""
    may_overwrite = not (torch.is_grad_enabled() or torch._C._are_functorch_transforms_active())
    while tape:
        tangent = tape.pop()
        if tangent.sources:
            tangent.pass_back(may_overwrite)
            tangent.adjoint = tangent.in_place = None
