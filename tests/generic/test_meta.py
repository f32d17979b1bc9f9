"""Shapes without data. That `meta` equals each real result is tested beside that result, in `test_table`."""

import inspect
import itertools

import numpy as np
import pytest
import sympy

import gpulinalg as gl
from gpulinalg.meta import Spec
from tests.support.cases import as_out, each_row, naming, parts, samples_of
from tests.table import ROWS
from tests.table.row import Scope


@each_row
def test_signature_is_the_real_one(row):
    assert inspect.signature(getattr(gl.meta, row.name)) == inspect.signature(row.function)


@pytest.mark.parametrize("row", [row for row in ROWS if not row.related_sizes], ids=str)
def test_numbers_put_into_a_symbolic_answer_give_the_concrete_one(row):
    rule = getattr(gl.meta, row.name)
    for sample in samples_of(row, row.dtypes[-1], Scope("cpu", thorough=True)):
        # Each size is the next smaller one plus a symbol, which keeps them equal and ordered as they were.
        # 0 and 1 stay, as a symbol does not broadcast.
        sizes = sorted({size for at in sample.arrays for size in sample.args[at].shape if size > 1})
        steps = sympy.symbols(f"s:{len(sizes)}", integer=True, positive=True, seq=True)
        symbols = {size: 1 + total for size, total in zip(sizes, itertools.accumulate(steps), strict=True)}
        values = {step: b - a for step, (a, b) in zip(steps, itertools.pairwise([1, *sizes]), strict=True)}
        args = list(sample.args)
        for at in sample.arrays:
            args[at] = Spec([symbols.get(size, size) for size in args[at].shape], args[at].dtype)
        with naming(sample):
            answers = zip(
                parts(rule(*args, **sample.options)), parts(rule(*sample.args, **sample.options)), strict=True
            )
            for symbolic, concrete in answers:
                shape, strides = (sympy.Tuple(*sizes).xreplace(values) for sizes in (symbolic.shape, symbolic.strides))
                assert Spec(shape, symbolic.dtype, symbolic.device, map(int, strides)) == concrete


@each_row
def test_out_is_checked_and_returned(row):
    rule = getattr(gl.meta, row.name)
    sample = samples_of(row, row.dtypes[-1], Scope("cpu", thorough=False))[0]
    first, *others = parts(rule(*sample.args, **sample.options))
    spaced = Spec(first.shape, first.dtype, strides=[2 * stride for stride in first.strides])
    assert parts(rule(*sample.args, **sample.options, out=as_out([spaced, *others]))) == (spaced, *others)
    for misfit, error in [
        (Spec((1, *first.shape), first.dtype), gl.ShapeError),
        (Spec(first.shape, bool if first.dtype != bool else int), gl.DTypeError),
        (Spec(first.shape, first.dtype, "cuda"), gl.DeviceError),
    ]:
        with pytest.raises(error, match=f"{row.name}: out"):
            rule(*sample.args, **sample.options, out=as_out([misfit, *others]))


def test_factors_and_their_solutions_are_column_major_and_all_else_is_in_c_order():
    A, B, pivots = Spec((5, 3, 3), "f8"), Spec((5, 3, 2), "f8"), Spec((5, 3), "i4")
    assert gl.meta.lu_factor(B).LU.strides == gl.meta.lu_factor_ex(B).LU.strides == (48, 8, 24)
    assert gl.meta.lu_solve(A, pivots, B).strides == gl.meta.solve_triangular(A, B, upper=True).strides == (48, 8, 24)
    assert gl.meta.lu_solve(A, pivots, Spec((5, 3), "f8"), vector=True).strides == (24, 8)
    assert gl.meta.solve(A, B).strides == gl.meta.solve_ex(A, B).result.strides == (48, 16, 8)
    for spec in [gl.meta.inv(A), *gl.meta.inv_ex(A), *gl.meta.lu(B), *gl.meta.lu_unpack(A, pivots)]:
        assert spec == Spec(spec.shape, spec.dtype)


def test_sizes_stay_symbolic():
    b, m, n = sympy.symbols("b m n", integer=True, positive=True)
    LU, pivots, info = gl.meta.lu_factor_ex(Spec((b, m, n), "f4"))
    assert Spec((b, m, n), "f4", strides=(4 * m * n, 4, 4 * m)) == LU
    assert (pivots, info) == (Spec((b, sympy.Min(m, n)), "i4"), Spec((b,), "i4"))
    assert gl.meta.lu_unpack(LU, pivots).L.shape == (b, m, sympy.Min(m, n))
    assert gl.meta.solve(Spec((b, 1, n, n), "f4"), Spec((m, n, 2), "c8")) == Spec((b, m, n, 2), "c8")


def test_symbolic_sizes_must_be_provably_equal():
    m, n = sympy.symbols("m n", integer=True, positive=True)
    assert gl.meta.det(Spec(((n + 1) ** 2, n**2 + 2 * n + 1), "f8")) == Spec((), "f8")
    for A, B in [((m, n), (m,)), ((n, n), (m,)), ((n, n), (3,)), ((m, 3, 3), (n, 3, 1)), ((m, 3, 3), (2, 3, 1))]:
        with naming(A, B), pytest.raises(gl.ShapeError, match="solve: "):
            gl.meta.solve(Spec(A, "f8"), Spec(B, "f8"))


def test_torch_sizes_stay_symbolic():
    torch = pytest.importorskip("torch")
    from torch._dynamo.source import ConstantSource
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

    shapes = ShapeEnv()
    b, m, n = (
        shapes.create_symintnode(shapes.create_symbol(hint, ConstantSource(name), DimDynamic.DYNAMIC), hint=hint)
        for name, hint in zip("bmn", (7, 5, 3), strict=True)
    )
    LU, pivots, _ = gl.meta.lu_factor_ex(Spec((b, m, n), "f4"))
    X = gl.meta.solve_triangular(Spec((b, m, m), "f4"), LU, upper=True)
    sizes = (*X.shape, *pivots.shape, X.strides[0])
    assert all(isinstance(size, torch.SymInt) and size.node.expr.free_symbols for size in sizes)
    assert [size.node.hint for size in sizes] == [7, 5, 3, 7, 3, 60]


def test_a_batch_too_large_to_allocate_can_be_planned_for_a_gpu_that_is_not_there():
    X, info = gl.meta.solve_ex(Spec((10**12, 8, 8), "f4", "cuda:3"), Spec((8,), "f8", "cuda:3"))
    assert (X, X.nbytes, info.device) == (Spec((10**12, 8), "f8", "cuda:3"), 64 * 10**12, "cuda:3")
    with pytest.raises(gl.DeviceError, match=r"cuda:3.*cuda:1"):
        gl.meta.solve(Spec((8, 8), "f4", "cuda:3"), Spec((8,), "f8", "cuda:1"))


def test_a_matrix_past_the_32_bit_limit_is_refused_at_once():
    for lu_factor in (gl.lu_factor, gl.meta.lu_factor):
        with pytest.raises(gl.ShapeError, match=r"2\*\*31"):
            lu_factor(np.broadcast_to(1.0, (2**31, 2**10)))
