"""The calls that the linear-algebra functions must refuse, built by changing one argument of a good call."""

import inspect

import numpy as np
import scipy.sparse

import gpulinalg as gl
from tests.table.row import Refusal, Sample

_ANY_SHAPE = (gl.lu_factor, gl.lu_factor_ex, gl.lu, gl.lu_unpack, gl.qr, gl.svd, gl.svdvals)
_NEVER_SINGULAR = (gl.lu_unpack, gl.lu_slogdet, gl.det, gl.slogdet, gl.rcond)
_NEVER_SINGULAR += (gl.qr, gl.eigh, gl.eigvalsh, gl.svd, gl.svdvals)


def of(function, device, failure=(gl.SingularMatrixError, "is singular"), **fixed):
    """`failure` is what a zero on the diagonal raises, and `fixed` are options of every call."""
    parameters = inspect.signature(function).parameters
    matrix = next(iter(parameters))
    good = {matrix: np.tile(np.eye(3), (4, 1, 1)), "pivots": np.tile([1, 2, 3], (4, 1)), "B": np.ones((4, 3, 2))}
    good = {name: value for name, value in good.items() if name in parameters}

    def refusal(error, match, needs_values=False, **changes):
        arguments = {**good, **({"upper": True} if "upper" in parameters else {}), **fixed, **changes}
        operands = [arguments.pop(name) for name in good]
        return Refusal(Sample(*operands, **arguments), error, match, needs_values)

    yield refusal(gl.ShapeError, rf"{matrix} .*\(3,\)", **{matrix: np.ones(3)})
    yield refusal(gl.ShapeError, rf"{matrix} .*\(\)", **{matrix: 2.0})
    yield refusal(gl.StrategyError, "'fused'.*'fast'", strategy="fast")
    yield refusal(gl.StrategyError, "strategy.*None", strategy=None)
    if function not in _ANY_SHAPE and "rtol" not in parameters:
        yield refusal(gl.ShapeError, rf"{matrix} .*square.*\(4, 3, 2\)", **{matrix: np.ones((4, 3, 2))})
    for name, parameter in parameters.items():
        if parameter.annotation is bool:
            yield refusal(TypeError, f"{name} .*'L'", **{name: "L"})
    for unknown in ("sym", "POS", None, True) if "assume_a" in parameters else ():
        yield refusal(ValueError, f"assume_a .*'pos'.*{unknown!r}", assume_a=unknown)

    if device == "cpu":
        for name in good.keys() - {"pivots"}:
            for lossy in (np.longdouble, np.clongdouble, object, str):
                if np.dtype(lossy) not in (np.float64, np.complex128):  # on some machines, long double is double
                    yield refusal(gl.DTypeError, f"{name} has dtype", **{name: good[name].astype(lossy)})
            yield refusal(TypeError, f"{name} .*masked", **{name: np.ma.masked_equal(good[name], 0)})
            yield refusal(TypeError, f"{name} .*masked", **{name: list(np.ma.masked_equal(good[name], 0))})
            yield refusal(TypeError, f"{name} .*sparse", **{name: scipy.sparse.eye_array(3)})
            yield refusal(gl.ShapeError, f"{name} .*rectangular", **{name: [[1.0, 2.0], [3.0]]})
    elif len(good) > 1:
        last = list(good)[-1]
        yield refusal(gl.DeviceError, f"{matrix} .*cuda.*{last} .*cpu", **{last: good[last].tolist()})

    if "B" in good:
        yield refusal(gl.ShapeError, r"B .*\(4, 2, 2\)", B=np.ones((4, 2, 2)))
        if "left" in parameters:
            yield refusal(gl.ShapeError, r"B .*\(4, 3, 2\)", left=False)
        yield refusal(gl.ShapeError, r"B .*\(4, 3, 2\)", vector=True)
        yield refusal(gl.ShapeError, r"B .*\(5, 3, 2\)", B=np.ones((5, 3, 2)))
        yield refusal(gl.ShapeError, r"B .*\(2,\)", B=np.ones(2))
        yield refusal(gl.ShapeError, r"B .*\(\)", B=1.0)
        yield refusal(gl.ShapeError, r"B .*\(4, 3\).*vector=True", B=np.ones((4, 3)))
    if "pivots" in good:
        yield refusal(gl.DTypeError, "pivots .*float64", pivots=good["pivots"].astype(float))
        yield refusal(gl.DTypeError, "pivots .*bool", pivots=good["pivots"].astype(bool))
        yield refusal(gl.ShapeError, r"pivots .*\(4, 3\).*\(4, 2\)", pivots=good["pivots"][:, :2])
        yield refusal(gl.ShapeError, r"pivots .*\(3, 3\)", pivots=good["pivots"][:3])
        yield refusal(ValueError, "pivots.*add 1", True, pivots=good["pivots"] - 1)
        yield refusal(ValueError, r"pivots\[0, 2\] is 4", True, pivots=good["pivots"] + [0, 0, 1])
    if function not in _NEVER_SINGULAR and "rtol" not in parameters:
        singular = good[matrix].copy()
        singular[2, 1, 1] = 0
        options = {"check_errors": True} if "check_errors" in parameters else {}
        options |= {"pivot": False} if function is gl.lu else {}
        yield refusal(failure[0], rf"{matrix}\[2\] {failure[1]}", True, **{matrix: singular}, **options)
