"""Shapes without data. That `meta` equals each real result is tested beside that result, in `test_table`."""

import inspect
import itertools

import pytest
import sympy

import gpulinalg as gl
from gpulinalg.meta import Spec
from tests.support.cases import as_out, each_row, naming, parts, samples_of
from tests.table.row import Scope


@each_row
def test_signature_is_the_real_one(row):
    assert inspect.signature(getattr(gl.meta, row.name)) == inspect.signature(row.function)


@each_row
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
