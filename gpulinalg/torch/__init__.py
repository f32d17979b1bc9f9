"""The linear-algebra functions as PyTorch operators, for autograd, ``torch.vmap`` and ``torch.compile``.

Each takes tensors and the options of its namesake in `gpulinalg`, apart from ``out``. `solve`, `solve_ex`,
`solve_triangular`, `inv`, `inv_ex`, `det` and `slogdet` have gradients; a backward pass through another raises.
The operators themselves are in ``torch.ops.gpulinalg``.
"""

import torch as _torch  # noqa: F401

from gpulinalg._core.optional import require_recent as _require_recent

_require_recent(__name__, "torch")

from gpulinalg.torch._functions import public as _public  # noqa: E402

__all__ = [
    "det",
    "inv",
    "inv_ex",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_slogdet",
    "lu_solve",
    "lu_unpack",
    "rcond",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
]

lu_factor = _public("lu_factor")
lu_factor_ex = _public("lu_factor_ex")
lu = _public("lu")
lu_unpack = _public("lu_unpack")
solve = _public("solve")
solve_ex = _public("solve_ex")
lu_solve = _public("lu_solve")
solve_triangular = _public("solve_triangular")
inv = _public("inv")
inv_ex = _public("inv_ex")
rcond = _public("rcond")
det = _public("det")
slogdet = _public("slogdet")
lu_slogdet = _public("lu_slogdet")
