"""What an installation holds, and what importing it costs."""

import subprocess
import sys
from importlib import resources

OPTIONAL = ("cupy", "dask", "jax", "matplotlib", "scipy", "sympy", "torch")


def test_a_solve_imports_nothing_optional():
    program = "import sys, gpulinalg; gpulinalg.solve([[2.0]], [1.0]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "gpulinalg" in modules
    assert not set(OPTIONAL) & set(modules)


def test_types_are_shipped():
    package = resources.files("gpulinalg")
    assert package.joinpath("py.typed").is_file()
    assert package.joinpath("_core", "route.pyi").is_file()
