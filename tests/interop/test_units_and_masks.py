"""An array that carries units or a mask is refused, however it is wrapped."""

import numpy as np
import pytest
from pytest import importorskip  # noqa: PT013

import gpulinalg as gl

VALUES, HIDDEN = np.array([3.0, 4.0]), np.array([False, True])
WITH_UNITS = {
    "astropy": lambda: importorskip("astropy.units").Quantity(VALUES, "m"),
    "percent": lambda: importorskip("astropy.units").Quantity(VALUES, "%"),
    "pint": lambda: importorskip("pint").Quantity(VALUES, "m"),
    "unyt": lambda: importorskip("unyt").unyt_array(VALUES, "m"),
    "quantities": lambda: importorskip("quantities").Quantity(VALUES, "m"),
}
WITH_MASKS = {
    "numpy": lambda: np.ma.array(VALUES, mask=HIDDEN),
    "Masked": lambda: importorskip("astropy.utils.masked").Masked(VALUES, mask=HIDDEN),
}
ARRAYS = WITH_UNITS | WITH_MASKS
CONTAINERS = {
    "Column": lambda: importorskip("astropy.table").Column(VALUES, unit="m"),
    "MaskedColumn": lambda: importorskip("astropy.table").MaskedColumn(VALUES, mask=HIDDEN),
    "NDDataArray": lambda: importorskip("astropy.nddata").NDDataArray(VALUES, mask=HIDDEN),
    "nullable": lambda: importorskip("pandas").array([3.0, None]),
    "Series": lambda: importorskip("pandas").Series([3, None], dtype="Int64"),
    "Index": lambda: importorskip("pandas").Index([3, None], dtype="Float64"),
    "DataFrame": lambda: importorskip("pandas").DataFrame({"a": [1.0, 2], "b": [3, None]}).astype({"b": "Int8"}),
    "Arrow": lambda: importorskip("pyarrow").array([3.0, None]),
    "masked when read": lambda: type("Variable", (), {"__array__": lambda *_, **__: WITH_MASKS["numpy"]()})(),
}
ORDINARY = {
    "attrs": lambda: importorskip("xarray").DataArray(VALUES, attrs={"units": "m", "unit": "m", "mask": "land"}),
    "DataFrame": lambda: importorskip("pandas").DataFrame([VALUES], columns=["units", "nnz"]),
    "labels": lambda: importorskip("pandas").Series(VALUES, index=["unit", "mask"]),
    "nullable": lambda: importorskip("pandas").Series(VALUES, dtype="Float64"),
    "Column": lambda: importorskip("astropy.table").Column(VALUES),
    "Arrow": lambda: importorskip("pyarrow").array(VALUES),
    "scalars": lambda: list(VALUES),
}


def refusal(argument):
    return pytest.raises(gl.DTypeError, match=f"^{argument} (has units|is masked)")


@pytest.mark.parametrize("library", [gl, gl.meta], ids=["real", "meta"])
@pytest.mark.parametrize("name", ARRAYS | CONTAINERS)
def test_as_an_operand_in_a_list_and_as_out(name, library):
    value = (ARRAYS | CONTAINERS)[name]()
    with refusal("inner: b"):
        library.inner(VALUES, value)
    if name == "masked when read":
        return
    with refusal("det: A"):
        library.det([[VALUES, value]])
    with refusal("linspace: out"):
        library.linspace(0, 1, 2, out=value)


@pytest.mark.parametrize("name", ARRAYS)
def test_as_an_endpoint_and_among_plain_numbers(name):
    scalar = ARRAYS[name]()[1]
    with refusal("linspace: stop"):
        gl.linspace(0, scalar, 4)
    with refusal("solve: B"):
        gl.solve(np.eye(2), [1.0, scalar])


@pytest.mark.parametrize("name", ["astropy", "pint", "unyt", "Masked"])
def test_inside_xarray(name):
    with refusal("inner: a"):
        gl.inner(importorskip("xarray").DataArray(ARRAYS[name]()), VALUES)


@pytest.mark.parametrize("name", ["astropy", "pint", "numpy"])
def test_inside_dask(name):
    chunked = importorskip("dask.array").from_array(ARRAYS[name](), 1, asarray=False)
    for solve in (gl.solve, importorskip("gpulinalg.dask").solve):
        with refusal("solve: B"):
            solve(np.eye(2), chunked)


@pytest.mark.parametrize("name", ORDINARY)
def test_what_only_looks_like_it_is_served(name):
    assert gl.inner(ORDINARY[name](), VALUES) == 25


def test_nan_in_pandas_plain_floats_is_a_value():
    series = importorskip("pandas").Series([3, np.nan])
    assert np.isnan([gl.inner(series, VALUES), gl.inner(series.array, VALUES)]).all()
