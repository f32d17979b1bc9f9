import subprocess
import sys


def test_nothing_optional_is_imported_by_a_call():
    script = (
        "import sys, gpulinalg as gl; gl.solve([[2.0]], [1.0]); gl.meta.det([[1.0]]);"
        "print(*{'torch', 'jax', 'dask', 'cupy', 'xarray'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split() == []
