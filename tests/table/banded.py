"""The rows of the tridiagonal and banded solves."""

import itertools

import numpy as np

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import Backend
from tests.support.bands import banded, diagonals, whole, whole_tridiagonal
from tests.support.matrices import gaussian
from tests.table.row import Refusal, Row, Sample

_NO_ROUTINE = (Backend("cuda", "looped"), Backend("cuda", "batched"))
# Each pair is a GPU kernel of its own. The last is too wide for a thread.
_GPU_BANDS = {"f": [(2, 2), (20, 11)], "d": [(1, 2), (9, 8)], "F": [(0, 1), (9, 8)], "D": [(2, 0), (9, 8)]}
_CPU_BANDS = [(2, 2), (1, 2), (9, 4), (1, 1), (0, 0), (3, 0), (0, 2), (35, 70), (2, 2), (6, 6), (2, 1)]


def _shapes(scope):
    """n, the batch axes of the matrix and of B, and the number of right-hand sides, which is None for vectors."""
    yield from [(35, (3, 7), (3, 7), None), (20, (2, 1), (5,), 2), (18, (), (21,), None)]
    if not scope.thorough:
        return
    yield from [(70, (37,), (37,), 1), (64, (3,), (), None), (33, (), (), 70), (17, (2, 1, 3), (2, 1), 3)]
    yield from [(19, (0,), (1,), 2), (19, (2,), (2,), 0), (19, (), (0,), 2), (32, (19,), (19,), 5)]
    for n in (0, 1, 2, 3, 4, 5, 8, 16, 31, 65, 131) if scope.device == "cpu" else ():
        yield from [(n, (67,), (67,), None), (n, (), (), None), (n, (2,), (2,), 19)]


def _systems(dtype, scope, bands):
    for turn, ((n, batch, rhs_batch, nrhs), l_and_u) in enumerate(zip(_shapes(scope), itertools.cycle(bands))):
        ab = banded(l_and_u, batch, n, dtype)
        B = gaussian((*rhs_batch, n, *([] if nrhs is None else [nrhs])), dtype, 1)
        yield l_and_u, ab, B, {"vector": nrhs is None and bool(rhs_batch), "check_errors": turn % 3 != 1}
        if turn == 1:
            yield l_and_u, np.broadcast_to(ab, (2, 5, *ab.shape[-2:])), B, {}


def tridiagonal_samples(dtype, scope):
    for _, ab, B, options in _systems(dtype, scope, [(1, 1)]):
        lines = diagonals(ab) if ab.flags.c_contiguous else (ab[..., 2, :-1], ab[..., 1, :], ab[..., 0, 1:])
        yield Sample(*lines, B, **options)
    dl, d, du = diagonals(banded((1, 1), (2, 3), 21, dtype))
    yield Sample(dl[:, :1].copy(), d[0, 0], du[0], gaussian((21,), dtype))


def banded_samples(dtype, scope):
    for l_and_u, ab, B, options in _systems(
        dtype, scope, _CPU_BANDS if scope.device == "cpu" else _GPU_BANDS[dtype.char]
    ):
        yield Sample(l_and_u, ab, B, **options)


def _check(make_whole):
    def check(sample, X, backend):
        *matrix, B = sample.args
        assert X.dtype == B.dtype
        residuals.assert_solves(make_whole(*matrix), B, X, vector=sample.options.get("vector", False))

    return check


def _refusals(good, singular, own):
    def refusals(device):
        def refusal(error, match, needs_values=False, **changes):
            arguments = good | changes
            operands = [arguments.pop(name) for name in good]
            return Refusal(Sample(*operands, **arguments), error, match, needs_values)

        yield from (refusal(error, match, **changes) for error, match, changes in own)
        yield refusal(gl.SingularMatrixError, r"A\[2\] is singular: its pivot 2 ", True, **singular)
        yield refusal(gl.StrategyError, "'fused'.*'fast'", strategy="fast")
        yield refusal(TypeError, "vector .*'L'", vector="L")
        yield refusal(gl.ShapeError, r"B .*\(4, 2, 2\)", B=np.ones((4, 2, 2)))
        yield refusal(gl.ShapeError, r"B .*\(5, 3, 2\)", B=np.ones((5, 3, 2)))
        yield refusal(gl.ShapeError, r"B .*\(4, 3\).*vector=True", B=np.ones((4, 3)))
        for name in good.keys() - {"l_and_u"}:
            if device == "cpu":
                yield refusal(gl.DTypeError, f"{name} has dtype", **{name: good[name].astype(object)})
                yield refusal(TypeError, f"{name} .*masked", **{name: np.ma.masked_equal(good[name], 0)})
            else:
                yield refusal(gl.DeviceError, f"{name} is on cpu", **{name: good[name].tolist()})

    return refusals


_ONE_ZERO = np.where(np.arange(12).reshape(4, 3) == 7, 0.0, 1.0)
_TRIDIAGONAL_REFUSALS = _refusals(
    {"dl": np.zeros((4, 2)), "d": np.ones((4, 3)), "du": np.zeros((4, 2)), "B": np.ones((4, 3, 2))},
    {"d": _ONE_ZERO},
    [
        (gl.ShapeError, r"d must .*\(\.\.\., n\); got \(\)", {"d": 2.0}),
        (gl.ShapeError, r"dl must have shape \(4, 2\); got \(4, 3\)", {"dl": np.ones((4, 3))}),
        (gl.ShapeError, r"du must have shape \(4, 2\); got \(3, 2\)", {"du": np.ones((3, 2))}),
        (gl.ShapeError, r"du .*\(\)", {"du": 1.0}),
    ],
)
_BANDED_REFUSALS = _refusals(
    {"l_and_u": (1, 1), "ab": np.tile([[0.0], [1], [0]], (4, 1, 3)), "B": np.ones((4, 3, 2))},
    {"ab": _ONE_ZERO[:, None] * [[0], [1], [0]]},
    [
        (gl.ShapeError, r"ab .*\(3,\)", {"ab": np.ones(3)}),
        (gl.ShapeError, r"\(1, 2\), so ab must have shape \(\.\.\., 4, n\).*\(4, 3, 3\)", {"l_and_u": (1, 2)}),
        (ValueError, r"negative; got \(-1, 3\)", {"l_and_u": (-1, 3)}),
        *((TypeError, "pair of integers", {"l_and_u": wrong}) for wrong in (1, (1.0, 1), (1, 1, 1), "11", None)),
    ],
)

ROWS = [
    Row(function, samples, _check(make_whole), refusals, unserved=_NO_ROUTINE, related_sizes=True)
    for function, samples, make_whole, refusals in [
        (gl.solve_tridiagonal, tridiagonal_samples, whole_tridiagonal, _TRIDIAGONAL_REFUSALS),
        (gl.solve_banded, banded_samples, whole, _BANDED_REFUSALS),
    ]
]
