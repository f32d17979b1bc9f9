"""`python -m gpulinalg run`, and other people's tests."""

import importlib.util
import os
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

PROGRAM = """
import sys, numpy, sibling
print(__name__, sys.argv[1:], sys.argv[0].endswith("program.py"), numpy.linalg.inv(sibling.A).sum())
raise {ending}
"""


def run(folder, *arguments):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]), "PYTEST_ADDOPTS": ""}
    return subprocess.run([sys.executable, "-m", *arguments], cwd=folder, env=variables, capture_output=True, text=True)


def write_program(folder, ending):
    (folder / "sibling.py").write_text("import numpy; A = numpy.tile(numpy.eye(2), (500, 1, 1))")
    (folder / "program.py").write_text(PROGRAM.format(ending=ending))


@pytest.mark.parametrize("as_module", [False, True])
def test_a_program_gets_its_arguments_and_gives_its_status(tmp_path, as_module):
    write_program(tmp_path, "SystemExit(3)")
    arguments = ["-h", "--report", "--", "-m", "a b"]
    folder, program = (tmp_path, ["-m", "program"]) if as_module else (tmp_path.parent, [str(tmp_path / "program.py")])
    finished = run(folder, "gpulinalg", "run", "--report", *program, *arguments)
    assert (finished.returncode, finished.stdout) == (3, f"__main__ {arguments} True 1000.0\n")
    assert finished.stderr.splitlines()[1].split()[::6] == ["inv", "gpulinalg"]


def test_a_programs_own_error_shows_as_without_us(tmp_path):
    write_program(tmp_path, "MemoryError('its own')")
    finished = run(tmp_path, "gpulinalg", "run", "program.py")
    assert (finished.returncode, finished.stderr.splitlines()[-1]) == (1, "MemoryError: its own")


LATE = """
import atexit, os, pickle
class Own: pass
file = open("written", "w")
def write(): file.write(str(len(pickle.dumps(Own())) > 0))
atexit.register(write)
os.chdir("/")
assert os.path.exists(__file__)
"""


@pytest.mark.parametrize("program", [["__main__.py"], ["."], ["-m", "late"]])
def test_a_programs_module_lasts_until_python_ends(tmp_path, program):
    for name in "__main__.py", "late.py":
        (tmp_path / name).write_text(LATE)
    finished = run(tmp_path, "gpulinalg", "run", *program)
    assert (finished.returncode, finished.stderr, (tmp_path / "written").read_text()) == (0, "", "True")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["no.py"], "no file 'no.py'"),
    ],
)
def test_a_missing_program_is_named(tmp_path, arguments, message):
    finished = run(tmp_path, "gpulinalg", "run", *arguments)
    assert (finished.returncode, message in finished.stderr) == (2, True)


@pytest.mark.parametrize(
    ("modules", "names"),
    [
        (["numpy.linalg.tests.test_linalg"], "not xerbla and not sdot_bug"),
        (["numpy._core.tests.test_multiarray", "numpy._core.tests.test_ufunc"], "matmul or matvec or vecmat or vecdot"),
    ],
    ids=["linalg", "products"],
)
def test_numpys_own_tests_pass_with_every_size_forced(tmp_path, modules, names):
    if not importlib.util.find_spec(modules[0].rpartition(".")[0]):
        pytest.skip("this NumPy comes without its tests")
    options = ["-q", "-p", "tests.accelerate.forced", "-p", "no:cacheprovider", "-m", "not slow", "-k", names]
    finished = run(tmp_path, "pytest", *options, "--pyargs", *modules)
    assert finished.returncode == 0, finished.stdout[-5000:]
