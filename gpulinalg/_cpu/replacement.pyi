from collections.abc import Callable
from typing import Any

import numpy as np

class Replacement:
    def __init__(
        self, gufunc: np.ufunc, dtypes: tuple[np.dtype[Any], ...], run: Callable[..., Any] | None, shortcut: object
    ) -> None: ...
    def install(self, worth: Any, watch: Callable[..., None] | None) -> None: ...
    def remove(self) -> None: ...
