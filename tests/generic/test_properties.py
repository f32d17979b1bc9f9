"""Random shapes, broadcasts, dtypes, layouts and options give the right answer or the right error."""

import inspect

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpulinalg as gl
from tests.support import layouts, residuals
from tests.support.cases import as_out, parts
from tests.support.layouts import blank, same_bits
from tests.table import BATCHED_ROWS
from tests.table.row import Sample

EXAMPLES = 200
FLOAT_DTYPES = ["float16", "float32", "float64", "complex64", "complex128"]
ANY_SHAPE = (gl.lu_factor, gl.lu_factor_ex, gl.lu, gl.lu_unpack, gl.qr, gl.svd, gl.svdvals)

sizes = st.integers(1, 9) | st.integers(0, 40)
rarely = st.integers(0, 9).map(lambda draw: draw == 9)


def whole_numbers(random, shape, dtype):
    values = random.integers(-3, 4, shape) + 1j * random.integers(-3, 4, shape)
    return values if np.dtype(dtype).kind == "c" else values.real


def matrices(random, shape, dtype, shuffled):
    """Diagonally dominant, and so safe for every function, in every dtype."""
    m, n = shape[-2:]
    diagonal = 2 ** (5 * max(m, n, 1)).bit_length()
    A = whole_numbers(random, shape, dtype) + diagonal * np.eye(m, n)
    if np.dtype(dtype).kind != "i":
        A /= diagonal  # or the determinant would overflow float32
    return (A[..., random.permutation(m), :] if shuffled else A).astype(dtype)


@st.composite
def calls(draw, backend):
    """A row, a sample, and whether its shapes fit."""
    row = draw(st.sampled_from([row for row in BATCHED_ROWS if not row.related_sizes and backend in row.backends]))
    parameters = inspect.signature(row.function).parameters
    options = {name: draw(st.booleans()) for name, parameter in parameters.items() if parameter.annotation is bool}
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    if backend.on_gpu:  # one size and dtype to compute in, so that no more kernels are compiled
        n = m = 3
        first, second = "float64", draw(st.sampled_from(["float64", "float32", "int64"]))
    else:
        n = draw(sizes)
        m = draw(sizes) if row.function in ANY_SHAPE or draw(rarely) else n
        first = draw(st.sampled_from(FLOAT_DTYPES + ([] if "LU" in parameters else ["int16", "int64"])))
        second = draw(st.sampled_from([first, *FLOAT_DTYPES, "int8", "int64"]))
    fits = m == n or row.function in ANY_SHAPE

    whole_batch = draw(st.lists(st.sampled_from([2, 3, 1, 5, 17, 0]), max_size=3).filter(lambda b: np.prod(b) < 100))

    def batch():
        kept = whole_batch[draw(st.integers(0, len(whole_batch))) :]
        return tuple(1 if draw(st.integers(0, 3)) == 3 else size for size in kept)

    shuffled = options.get("pivot", "upper" not in options) and not row.variant
    options |= {"assume_a": row.variant} if row.variant else {}
    args = [matrices(random, (*batch(), m, n), first, shuffled)]
    if "LU" in parameters:
        LU, pivots = residuals.lapack_factors(residuals.wide(args[0]))
        args = [LU.astype(first), pivots.astype(draw(st.sampled_from(["int32", "int64", "uint8"])))]
    if "B" in parameters:
        length = m + draw(rarely)
        fits &= length == m
        core = (length,) if options["vector"] else (length, draw(sizes))[:: 1 if options.get("left", True) else -1]
        shape = (length,) if draw(rarely) else (*batch(), *core)
        args.append(whole_numbers(random, shape, second).astype(second))
    return row, Sample(*args, **options), fits


def working(row, sample):
    """The sample in the dtype that it must be computed in."""
    operands = dict(zip(inspect.signature(row.function).parameters, sample.args, strict=False))
    dtype = np.result_type(*(operand for name, operand in operands.items() if name != "pivots"))
    dtype = {"i": np.float64, "f": np.result_type(dtype, np.float32), "c": dtype}[dtype.kind]
    return sample.replaced([value.astype(np.int32 if name == "pivots" else dtype) for name, value in operands.items()])


@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),  # the back end is the same for all examples, and first calls are slow
)
@given(data=st.data())
def test_any_call(backend, data):
    row, sample, fits = data.draw(calls(backend))
    any_layout = st.sampled_from(layouts.STRIDED + (() if backend.on_gpu else layouts.MISALIGNED))
    args = [backend.arranged(data.draw(any_layout), arg) for arg in sample.args]
    options, rule = sample.options | backend.options, getattr(gl.meta, row.name)
    if not fits:
        for function in (row.function, rule):
            with pytest.raises(gl.ShapeError, match=row.name):
                function(*args, **options)
        return

    specs = parts(rule(*args, **options))
    if data.draw(st.booleans(), label="out"):
        targets = [backend.arranged(data.draw(any_layout), blank(spec.shape, spec.dtype)) for spec in specs]
        options["out"] = as_out(targets)
    result = backend.get(row.function(*args, **options))

    row.check(working(row, sample), result, backend)
    assert [(part.shape, part.dtype) for part in parts(result)] == [(spec.shape, spec.dtype) for spec in specs]
    assert same_bits(backend.get(tuple(args)), sample.args)
