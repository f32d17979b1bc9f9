"""The oldest versions of the optional libraries."""

import importlib
import re
import sys
import tomllib
from pathlib import Path

import pytest

import gpulinalg as gl
from gpulinalg._core import route
from gpulinalg._core.optional import OLDEST

USES = {
    "torch": lambda torch: gl.det(torch.eye(2)),
    "jax": lambda jax: gl.meta.det(jax.numpy.eye(2)),
    "sympy": lambda sympy: gl.meta.Spec((sympy.Symbol("n"),), float),
    "cupy": lambda cupy: gl.det(cupy.eye(2)),
}


def test_the_extras_declare_them():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    requirements = [line for extra in project["optional-dependencies"].values() for line in extra]
    declared = {(re.match(r"\w+", line)[0], line.partition(">=")[2]) for line in requirements}
    assert {pair for pair in declared if pair[0] in OLDEST} == set(OLDEST.items())


@pytest.mark.parametrize(
    ("name", "too_old"),
    [
        ("torch", "2.5.1+cu124"),
        ("jax", "0.4.9"),
        ("sympy", "1.8"),
        pytest.param("cupy", "14.0.1", marks=pytest.mark.gpu),
    ],
)
def test_an_older_library_is_refused_on_use(name, too_old, monkeypatch):
    library = pytest.importorskip(name)
    route.forget_plans()
    monkeypatch.setattr(library, "__version__", too_old)
    with pytest.raises(ImportError, match=f"needs {name} {OLDEST[name]} or later; found {re.escape(too_old)}"):
        USES[name](library)
    assert gl.det([[2.0]]) == 2
    monkeypatch.setattr(library, "__version__", OLDEST[name])
    USES[name](library)


@pytest.mark.parametrize("name", ["torch", "dask"])
def test_an_older_library_is_refused_on_import(name, monkeypatch):
    monkeypatch.setattr(pytest.importorskip(name), "__version__", "2.5.1")
    monkeypatch.delitem(sys.modules, f"gpulinalg.{name}", raising=False)
    with pytest.raises(ImportError, match=f"gpulinalg.{name} needs {name} {OLDEST[name]} or later"):
        importlib.import_module(f"gpulinalg.{name}")
