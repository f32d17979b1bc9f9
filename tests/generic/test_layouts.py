"""Every row of the operation table, with operands and `out` laid out in every way."""

import itertools

import numpy as np
import pytest

import gpulinalg as gl
from tests.support import layouts
from tests.support.backends import INSTRUCTION_SETS, Backend
from tests.support.cases import as_out, each_case, each_row, naming, parts, samples_of, served
from tests.support.layouts import FILLER, blank, same_bits, storage
from tests.support.matrices import general
from tests.support.residuals import assert_inverse
from tests.table.row import Scope

CPU = Scope("cpu", thorough=False)


def clean_results(row, dtype, backend):
    """Each small sample, and a function that holds another result to that of the sample as it is."""
    for sample in served(row, dtype, backend, thorough=False):
        clean = backend.get(row.function(*sample.placed(backend), **sample.options, **backend.options))

        def assert_same(result, sample=sample, clean=clean):
            if not same_bits(result, clean):
                # BLAS rounds differently on a transposed operand. A broadcast view is a smaller batch than its copy.
                assert not backend.keeps_bits or (row.batch_changes_bits and 0 in sample.args[0].strides), (
                    "the bits depend on the layout"
                )
                row.check(sample, result, backend)

        yield sample, clean, assert_same


def layouts_for(backend, count):
    """Each layout for each of `count` arrays, beside others that are laid out alike and differently."""
    choices = layouts.STRIDED + (() if backend.on_gpu else layouts.MISALIGNED)
    for turn in range(len(choices)):
        yield [choices[(turn + at * (turn % 2) * 2) % len(choices)] for at in range(count)]


@each_case()
def test_any_strides_in_and_out(row, dtype, backend):
    for sample, clean, assert_same in clean_results(row, dtype, backend):
        for chosen in layouts_for(backend, len(sample.args) + len(parts(clean))):
            with naming(sample, *chosen):
                args = list(sample.args)
                for at in sample.arrays:
                    args[at] = backend.arranged(chosen[at], args[at])
                targets = [
                    backend.arranged(layout, blank(part.shape, part.dtype))
                    for layout, part in zip(chosen[len(args) :], parts(clean), strict=True)
                ]
                result = row.function(*args, **sample.options, **backend.options, out=as_out(targets))

                assert all(got is given for got, given in zip(parts(result), targets, strict=True))
                assert_same(result := backend.get(result))
                for at in sample.arrays:
                    assert same_bits(backend.get(args[at]), sample.args[at]), f"operand {at} was changed"
                for part in parts(result):
                    part[...] = blank(part.shape, part.dtype)
                    assert (storage(part) == FILLER).all(), "a gap between the elements of out was written"


@each_case()
def test_out_may_overlap_an_operand(row, dtype, backend):
    for sample, clean, assert_same in clean_results(row, dtype, backend):
        ways = [(layouts.c_order, 0), (layouts.column_major, 0), (layouts.c_order, 48)]
        for at, (index, part), (layout, shift) in itertools.product(sample.arrays, enumerate(parts(clean)), ways):
            with naming(sample, f"out[{index}] starts {shift} bytes into operand {at}", layout):
                operand = layouts.c_order(sample.args[at])
                buffer = blank((max(operand.nbytes, shift + part.nbytes),), np.uint8)
                buffer[: operand.nbytes] = storage(operand)
                buffer = backend.put(buffer)
                args = sample.placed(backend)
                args[at] = backend.view(buffer, operand.shape, operand.dtype, 0)
                targets = [backend.put(blank(other.shape, other.dtype)) for other in parts(clean)]
                targets[index] = backend.view(buffer, part.shape, part.dtype, shift, layout(part).strides)
                assert_same(backend.get(row.function(*args, **sample.options, **backend.options, out=as_out(targets))))


def test_out_may_be_the_operand_with_its_members_in_another_order(backend):
    A = general((11, 11, 3, 3), float)
    placed = backend.put(A)
    inverse = gl.inv(placed, out=placed.swapaxes(0, 1), **backend.options)
    assert_inverse(A, backend.get(inverse))


def read_only(array, folder):
    view = array.view()
    view.flags.writeable = False
    return view


def byte_swapped(array, folder):
    return array.astype(array.dtype.newbyteorder())


def memory_mapped(array, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def subclass(array, folder):
    return array.view(np.matrix if array.ndim == 2 else np.recarray)


def nested_lists(array, folder):
    """Only where the list says all that the array does."""
    lists = array.tolist()
    return lists if array.ndim and same_bits(np.array(lists), array) else array


@each_case(lambda backend: backend in (Backend("cpu", "auto"), Backend("cpu", None, INSTRUCTION_SETS[-1])))
def test_input_as_people_hold_it_gives_plain_arrays(row, dtype, backend, tmp_path):
    for sample, clean, assert_same in clean_results(row, dtype, backend):
        for hold in (read_only, byte_swapped, memory_mapped, subclass, nested_lists):
            with naming(sample, hold):
                args = [hold(arg, tmp_path) if at in sample.arrays else arg for at, arg in enumerate(sample.args)]
                result = row.function(*args, **sample.options, **backend.options)
                for part, expected in zip(parts(result), parts(clean), strict=True):
                    assert (type(part), part.dtype, part.flags.writeable) == (np.ndarray, expected.dtype, True)
                assert_same(result)


@each_row
def test_out_that_does_not_fit_is_refused_and_untouched(row):
    sample = samples_of(row, row.dtypes[-1], CPU)[0]
    specs = parts(getattr(gl.meta, row.name)(*sample.args, **sample.options))
    for index, spec in enumerate(specs):
        other_dtype = np.complex64 if spec.dtype != np.complex64 else np.complex128
        misfits = [
            (blank((1, *spec.shape), spec.dtype), gl.ShapeError, "shape"),
            (blank(spec.shape, other_dtype), gl.DTypeError, "dtype"),
            (read_only(blank(spec.shape, spec.dtype), None), ValueError, "read-only"),
            (blank(spec.shape, spec.dtype).tolist(), TypeError, ""),
        ]
        if spec.size > 1:
            shared = np.lib.stride_tricks.as_strided(blank((), spec.dtype), spec.shape, (0,) * spec.ndim)
            misfits.append((shared, ValueError, "share"))
        for misfit, error, match in misfits:
            targets = [misfit if at == index else blank(other.shape, other.dtype) for at, other in enumerate(specs)]
            with naming(sample, f"out[{index}]", match), pytest.raises(error, match=f"{row.name}: out.*{match}"):
                row.function(*sample.args, **sample.options, out=as_out(targets))
            assert all((storage(target) == FILLER).all() for target in targets if isinstance(target, np.ndarray))

    targets = [blank(spec.shape, spec.dtype) for spec in (*specs, specs[0])]
    with pytest.raises(TypeError, match=f"{row.name}: out"):
        row.function(*sample.args, **sample.options, out=tuple(targets))
