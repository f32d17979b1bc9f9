"""Imports, cimports and includes point down. pyproject.toml has the Python layers, and so the families' order."""

import graphlib
import re
import subprocess
import sys
import tomllib

import pytest

from gpulinalg._core.operation import OPERATIONS
from tests.support.processes import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / "pyx").is_dir(), reason="needs the whole checkout")

FRAME = {"pyx": ["core", "runtime", "simd", "blas", "drivers", "gufuncs"], "cuda": ["common", "drivers"]}
SUFFIXES = {"pyx": (".pyx", ".pxd", ".pxi"), "cuda": (".cu", ".cuh")}


def levels(tree):
    """Each folder's height. Families of the same height are independent."""
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (families,) = (contract["layers"] for contract in contracts if contract.get("containers") == ["gpulinalg._ops"])
    layers = [*FRAME[tree], *reversed(families)]
    return {folder: height for height, layer in enumerate(layers) for folder in layer.split(" | ")}


def sources(tree):
    return sorted(path for path in (ROOT / tree).rglob("*") if path.suffix in SUFFIXES[tree])


def needed_by(path):
    text = path.read_text()
    modules = re.findall(r"^\s*(?:from|cimport) (pyx\.[\w.]+)", text, re.MULTILINE)
    return {
        *(ROOT / f"{module.replace('.', '/')}.pxd" for module in modules),
        *(path.parent / name for name in [*re.findall(r'^include "(.*)"', text, re.MULTILINE), *declared_uses(path)]),
        *(ROOT / "cuda" / name for name in re.findall(r'^#include "(.*)"', text, re.MULTILINE)),
    }


def declared_uses(path):
    line = re.search(r"^# Uses: (.*)", path.read_text(), re.MULTILINE)
    return set(line[1].split(", ")) if line else set()


def code_of(path):
    """Without comments and strings, and with each statement on one line."""
    code = re.sub(r'""".*?"""|"[^"\n]*"|#[^\n]*', "", path.read_text(), flags=re.DOTALL)
    count = 1
    while count:
        code, count = re.subn(r"(\([^()\n]*(?:\([^()]*\)[^()\n]*)*)\n", r"\1", code)
    return code


def blocks_of(path):
    """Each top-level statement's first line, and the rest."""
    return re.findall(r"^(\S.*)\n((?:(?: .*)?\n)*)", code_of(path), re.MULTILINE)


def declared_in(statement):
    plain = re.sub(r"\(\*(\w+)\)", r" \1", re.sub(r"\[.*?\]", "", statement))
    return set(re.findall(r"(\w+)\s*(?:,|$)", re.split(r"[(=:]", plain)[0]))


def top_level_names(path):
    statements = []
    for head, body in blocks_of(path):
        if re.match(r"c(type)?def (enum|extern)|cdef:", head):
            statements += re.findall(r"^    (\S.*)", body, re.MULTILINE)
        if not re.match(r"from |c?import |include |@|cdef (enum *:|extern)|cdef:", head):
            statements.append(head)
    return set().union(*map(declared_in, statements))


def free_names(path):
    """Those that are no attributes, parameters or local variables, nor the file's own."""
    names = set()
    for head, body in blocks_of(path):
        declarations = re.findall(r"^ +(?:cdef|def) (.*)", body, re.MULTILINE)
        if re.match(r"c?p?def .*\(.*:", head):
            declarations += re.findall(r"\((.*)\)", head)
        names |= set(re.findall(r"(?<![\w.])\w+", f"{head}\n{body}")).difference(*map(declared_in, declarations))
    return names - top_level_names(path)


def test_python_imports_point_down():
    pytest.importorskip("importlinter")
    program = "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(no_cache=True))"
    finished = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_the_frames_extensions_import_no_family():
    """import-linter reads no Cython."""
    frame = [path for path in sources("pyx") if path.parent.name in FRAME["pyx"]]
    assert [path.name for path in frame if "gpulinalg._ops" in path.read_text()] == []


def test_every_family_has_a_level():
    assert {operation.family for operation in OPERATIONS.values()} <= levels("pyx").keys()


@pytest.mark.parametrize("tree", FRAME)
def test_cimports_and_includes_point_down_and_make_no_cycle(tree):
    height, graph = levels(tree), {path: needed_by(path) for path in sources(tree)}
    assert {path.parent.name for path in graph} <= height.keys()
    assert set() < set().union(*graph.values()) <= graph.keys()
    upward = [
        f"{path.relative_to(ROOT)} needs {other.relative_to(ROOT)}"
        for path, needed in graph.items()
        for other in needed
        if other.parent != path.parent and height[other.parent.name] >= height[path.parent.name]
    ]
    assert upward == []
    graphlib.TopologicalSorter(graph).prepare()


def test_cimports_name_what_they_take():
    starred = {module for path in sources("pyx") for module in re.findall(r"(pyx\.\S+) cimport \*", path.read_text())}
    assert starred <= {"pyx.runtime.threading"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("pyx/*/*.pxi")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_include_names_the_siblings_that_it_uses(path):
    """Its siblings are the other includes of its extension, with which it shares one namespace."""
    extensions = [needed for source in path.parent.glob("*.pyx") if path in (needed := needed_by(source))]
    assert extensions, "no extension includes it"
    siblings = {other for other in set().union(*extensions) if other.suffix == ".pxi"}
    names = free_names(path)
    used = {other.name: found for other in siblings if (found := names & top_level_names(other))}
    assert declared_uses(path) == used.keys(), used
