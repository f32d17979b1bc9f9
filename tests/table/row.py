"""What a row of the operation table says."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tests.support.backends import BACKENDS, FLOATS, WITHOUT_STRATEGY, Backend


class Scope(NamedTuple):
    """Which samples are wanted."""

    device: str  # "cpu" or "cuda". On a GPU, keep the number of distinct kernels small.
    thorough: bool  # if not, a handful of small samples, which the tests multiply by layouts


class Sample:
    """The arguments of one call. NumPy arrays among `args` are moved to the device under test, except at the
    positions in `on_host`. Anything else is passed as it is.
    """

    def __init__(self, *args, on_host=(), **options):
        self.args, self.on_host, self.options = args, on_host, options

    def __repr__(self):
        arguments = [f"{arg.dtype}{list(arg.shape)}" if type(arg) is np.ndarray else repr(arg) for arg in self.args]
        return ", ".join(arguments + [f"{name}={value!r}" for name, value in self.options.items()])

    @property
    def arrays(self):
        """The positions of the arrays that go to the device."""
        return [at for at, arg in enumerate(self.args) if type(arg) is np.ndarray and at not in self.on_host]

    def replaced(self, args):
        return Sample(*args, on_host=self.on_host, **self.options)

    def placed(self, backend):
        return [arg if at in self.on_host else backend.put(arg) for at, arg in enumerate(self.args)]


class Refusal(NamedTuple):
    """A call that must raise. The message must name the function and match the pattern."""

    sample: Sample
    error: type[Exception]
    match: str
    needs_values: bool = False  # so `meta` cannot know, and `out` may have been written


@dataclass(frozen=True)
class Row:
    function: Callable
    samples: Callable[[np.dtype, Scope], Iterable[Sample]]
    check: Callable[[Sample, object, Backend], None]  # asserts that the result, now on the host, is right
    refusals: Callable[[str], Iterable[Refusal]]  # from the device
    dtypes: tuple[np.dtype, ...] = FLOATS
    batch_changes_bits: bool = False  # as the size of the batch chooses among fused kernels that round differently
    variant: str = ""  # tells it from another row of the same function
    unserved: tuple[Backend, ...] = ()  # the strategies that refuse every call
    related_sizes: bool = False  # some follow from others or from an option, so tests that draw sizes leave it out

    @property
    def name(self):
        return self.function.__name__

    def __str__(self):
        return "_".join(filter(None, (self.name, self.variant)))

    @property
    def backends(self):
        if "strategy" not in inspect.signature(self.function).parameters:
            return WITHOUT_STRATEGY
        return tuple(backend for backend in BACKENDS if backend not in self.unserved)
