"""The operation table. A module of this package adds operations by listing them in `ROWS`."""

import importlib
import pkgutil

from gpulinalg._core.operation import OPERATIONS

ROWS = [
    row
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for row in getattr(importlib.import_module(module.name), "ROWS", ())
]
BATCHED_ROWS = [row for row in ROWS if "strategy" in OPERATIONS[row.name].options]
