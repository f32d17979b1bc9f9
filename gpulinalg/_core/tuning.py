"""The choices that ``python -m gpulinalg tune`` measured on this machine, in the user's cache folder."""

import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

from gpulinalg._core.devices import backend
from gpulinalg._core.forks import importing
from gpulinalg._core.task import Task
from gpulinalg._version import __version__

FORMAT = 2
FEW_MATRICES, FEW_RHS, MANY_RHS = 4, 2, 16
_FULL_ELEMENTS = {True: 1 << 16, False: 1 << 21}  # of a batch that fills a CPU, and a GPU
_LARGEST_FILE = 1 << 20
_GRAPH_SIZE = 32  # up to here "auto" must stay "fused" on a GPU, so that it can be captured in a graph


class Span(NamedTuple):
    """The sizes at which a kernel beat the built-in choice."""

    least: int
    most: int
    kernel: str  # its id


Choices = dict[str, list[Span]]  # by `category`


def many_matrices(n: int, device: str) -> int:
    return max(8, _FULL_ELEMENTS[device == "cpu"] // (n * n))


def category(task: Task) -> str | None:
    """The kind of work that a measurement stands for; None for work that is not tuned."""
    if not (0 < task.m == task.n and task.flags.pivot) or (task.device != "cpu" and task.n <= _GRAPH_SIZE):
        return None
    batch = _amount(task.batch, FEW_MATRICES, many_matrices(task.n, task.device))
    rhs = _amount(task.nrhs, FEW_RHS, MANY_RHS) if task.is_given_rhs else "no"
    return batch and rhs and f"{task.routine.name} {task.dtype}, {batch} matrices, {rhs} right-hand sides"


def lookup(task: Task) -> str | None:
    """The id of the stored kernel, which may no longer exist or fit."""
    choices = _cached(task.device, machine("cpu")) if _folder_exists() else {}
    for span in choices.get(category(task) or "", ()) if choices else ():
        if span.least <= task.n <= span.most:
            return span.kernel
    return None


def machine(device: str) -> str:
    return backend(device, "probe").machine(device)


def path(device: str) -> Path:
    return _folder() / f"{'-'.join(re.findall('[a-z0-9]+', machine(device).lower()))}.v{FORMAT}.json"


def load(device: str) -> Choices:
    """Nothing, if the file is missing, stale or damaged."""
    try:
        if not path(device).is_file():  # opening a pipe would block
            return {}
        with importing():
            import json

        with path(device).open("rb") as file:
            content = json.loads(file.read(_LARGEST_FILE))
        if content["stamp"] != _stamp(device):
            return {}
        return {
            key: [Span(int(least), int(most), kernel) for least, most, kernel in spans]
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
def _cached(device: str, cpu_settings: str) -> Choices:
    return load(device)


@functools.cache
def _folder_exists() -> bool:
    try:
        return _folder().is_dir()
    except (OSError, RuntimeError):  # no permission, or no home
        return False


def forget() -> None:
    _cached.cache_clear()
    _folder_exists.cache_clear()


def _amount(count: int, few: int, many: int) -> str | None:
    return "few" if count <= few else "many" if count >= many else None


def _stamp(device: str) -> str:
    return f"format {FORMAT}, gpulinalg {__version__}, {machine(device)}"


def _folder() -> Path:
    with importing():  # `home` may import pwd
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpulinalg", "tuning")
