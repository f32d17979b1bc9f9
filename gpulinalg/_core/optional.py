"""The oldest version of each optional library that is served. The extras in pyproject.toml declare the same."""

import functools
import re
import sys

OLDEST = {"cupy": "14.1", "dask": "2024.6", "jax": "0.4.30", "sympy": "1.9", "torch": "2.6"}


def require_recent(who: str, library: str) -> None:
    """Refuse a library that is loaded and too old, before it fails in some obscure way."""
    if is_older(library, OLDEST[library]):
        found = sys.modules[library].__version__
        raise ImportError(f"{who} needs {library} {OLDEST[library]} or later; found {found}. Upgrade it.", name=library)


def is_older(library: str, version: str) -> bool:
    return _release(sys.modules[library].__version__) < _release(version)


@functools.cache
def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
