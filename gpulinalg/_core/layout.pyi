from collections.abc import Sequence
from typing import Any

from gpulinalg._core.spec import Spec

def describe(given_roles: Sequence[Any], specs: Sequence[Spec]) -> dict[str, Any]: ...
