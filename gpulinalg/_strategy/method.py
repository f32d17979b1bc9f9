"""One way to run a task."""

from typing import NamedTuple


class Method(NamedTuple):
    strategy: str  # "looped", "batched" or "fused"
    kernel: str  # as `explain` shows it; the back end tells a strategy's kernels apart by it
