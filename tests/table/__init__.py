"""The operation table. A module of this package adds operations by listing them in `ROWS`."""

import importlib
import pkgutil

ROWS = [
    row
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for row in getattr(importlib.import_module(module.name), "ROWS", ())
]
