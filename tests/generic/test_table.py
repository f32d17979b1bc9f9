"""What holds for every row of the operation table: right results, and the right refusals."""

import inspect

import numpy as np
import pytest

import gpulinalg as gl
from tests.support.backends import Backend, each_dtype
from tests.support.cases import check_once, each_case, naming, parts, served
from tests.support.layouts import same_bits
from tests.table import BATCHED_ROWS, ROWS


def test_every_operation_has_a_row():
    operations = [name for name in gl.__all__ if inspect.isfunction(getattr(gl, name))]
    operations = [name for name in operations if "out" in inspect.signature(getattr(gl, name)).parameters]
    assert sorted(row.name for row in ROWS if not row.variant) == sorted(operations)


@each_case()
def test_result_is_right_and_as_meta_says_and_inputs_are_unchanged(row, dtype, backend):
    for sample in served(row, dtype, backend, thorough=True):
        with naming(sample):
            args, options = sample.placed(backend), sample.options | backend.options
            result = row.function(*args, **options)
            check_once(row, sample, backend.get(result), backend)
            for at in sample.arrays:
                assert same_bits(backend.get(args[at]), sample.args[at]), f"operand {at} was changed"

            specs = getattr(gl.meta, row.name)(*args, **options)
            assert getattr(specs, "_fields", None) == getattr(result, "_fields", None)
            for array, spec in zip(parts(result), parts(specs), strict=True):
                assert type(array).__name__ == "ndarray"
                device = "cpu" if isinstance(array, np.ndarray) else f"cuda:{array.device.id}"
                assert spec == gl.meta.Spec(array.shape, array.dtype, device, array.strides)


@pytest.mark.parametrize(
    ("row", "backend"),
    [
        pytest.param(row, backend, id=f"{row}-{backend}", marks=backend.marks)
        for row in ROWS
        for backend in row.backends
    ],
    indirect=["backend"],
)
def test_refusals_name_the_function_and_meta_agrees(row, backend):
    for sample, error, match, needs_values in row.refusals(backend.device):
        with naming(sample, error):
            args, options = sample.placed(backend), backend.options | sample.options
            with pytest.raises(error, match=match) as real:
                row.function(*args, **options)
            assert str(real.value).startswith(f"{row.name}: ")
            if not needs_values:
                with pytest.raises(error) as predicted:
                    getattr(gl.meta, row.name)(*args, **options)
                assert (type(predicted.value), str(predicted.value)) == (type(real.value), str(real.value))


@pytest.mark.parametrize("row", BATCHED_ROWS, ids=str)
@each_dtype
def test_the_checks_notice_one_wrong_element(row, dtype):
    backend = Backend("cpu")
    for sample in served(row, dtype, backend, thorough=False):
        for index in range(len(parts(row.function(*sample.args, **sample.options)))):
            result = row.function(*sample.args, **sample.options)
            wrong = parts(result)[index]
            wrong.flat[-1] += 1 + abs(wrong).max()
            with naming(sample, f"part {index}"), pytest.raises(AssertionError):
                row.check(sample, result, backend)
