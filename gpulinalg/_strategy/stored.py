"""The choices that ``python -m gpulinalg tune`` measured on this machine, in the user's cache folder."""

import functools
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

from gpulinalg._cpu import isa, threads
from gpulinalg._forks import importing
from gpulinalg._problem import Product
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task
from gpulinalg._version import __version__

FORMAT = 1
FEW_MATRICES, FEW_SIDES, MANY_SIDES = 4, 2, 16
_FULL_ELEMENTS = {True: 1 << 16, False: 1 << 21}  # of a batch that fills a CPU, and a GPU
_LARGEST_FILE = 1 << 20
_GRAPH_SIZE = 32  # up to here "auto" must stay "fused" on a GPU, so that it can be captured in a graph


class Span(NamedTuple):
    """The sizes at which a method beat the built-in choice."""

    least: int
    most: int
    strategy: str
    kernel: str


Choices = dict[str, list[Span]]  # by `category`


def many_matrices(n: int, device: str) -> int:
    return max(8, _FULL_ELEMENTS[device == "cpu"] // (n * n))


def category(task: Task) -> str | None:
    """The kind of work that a measurement stands for; None for work that is not tuned."""
    if not (0 < task.m == task.n and task.pivot) or (task.device != "cpu" and task.n <= _GRAPH_SIZE):
        return None
    batch = _amount(task.batch, FEW_MATRICES, many_matrices(task.n, task.device))
    sides = _amount(task.nrhs, FEW_SIDES, MANY_SIDES) if task.product is Product.SOLUTION else "no"
    product = Product.DET if task.product is Product.SLOGDET else task.product
    return batch and sides and f"{task.source.name} {product.name} {task.dtype}, {batch} matrices, {sides} sides"


def lookup(task: Task) -> Method | None:
    """The stored method, which the caller must still find among the task's candidates."""
    choices = _cached(task.device, isa.active(), threads.limit())
    for span in choices.get(category(task) or "", ()) if choices else ():
        if span.least <= task.n <= span.most:
            return Method(span.strategy, span.kernel)
    return None


def machine(device: str) -> str:
    if device == "cpu":
        return f"{_cpu_model()}, {isa.active()}, {threads.limit()} threads"
    import cupy

    properties = cupy.cuda.runtime.getDeviceProperties(int(device.removeprefix("cuda:")))
    return f"{properties['name'].decode()}, {properties['multiProcessorCount']} multiprocessors"


def path(device: str) -> Path:
    return _folder() / f"{'-'.join(re.findall('[a-z0-9]+', machine(device).lower()))}.v{FORMAT}.json"


def load(device: str) -> Choices:
    """Nothing, if the file is missing, stale or damaged."""
    try:
        if not _folder().is_dir() or not path(device).is_file():  # opening a pipe would block
            return {}
        with importing():
            import json

        with path(device).open("rb") as file:
            content = json.loads(file.read(_LARGEST_FILE))
        if content["stamp"] != _stamp(device):
            return {}
        return {
            key: [Span(int(least), int(most), strategy, kernel) for least, most, strategy, kernel in spans]
            for key, spans in content["choices"].items()
        }
    except Exception:  # whatever the file holds, it must not fail a solve
        return {}


def save(device: str, choices: Choices) -> None:
    import json
    import tempfile

    _folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_folder()) as beside:
        draft = Path(beside, "draft")
        draft.write_text(json.dumps({"stamp": _stamp(device), "choices": choices}), encoding="utf-8")
        draft.replace(path(device))


@functools.lru_cache(maxsize=16)
def _cached(device: str, *settings: object) -> Choices:
    return load(device)


forget = _cached.cache_clear


def _amount(count: int, few: int, many: int) -> str | None:
    return "few" if count <= few else "many" if count >= many else None


def _stamp(device: str) -> str:
    return f"format {FORMAT}, gpulinalg {__version__}, {machine(device)}"


def _folder() -> Path:
    with importing():  # `home` may import pwd
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpulinalg", "tuning")


@functools.cache
def _cpu_model() -> str:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    except (OSError, StopIteration):  # not Linux, or Arm
        with importing():  # `processor` imports subprocess
            return platform.processor() or platform.machine()
