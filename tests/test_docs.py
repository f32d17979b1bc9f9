"""The manual's code runs and prints what it shows, its links resolve, and its reference is complete."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import gpulinalg as gl
from gpulinalg._core.operation import OPERATIONS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("examples/*.md")])
OPTIONAL = {"dask", "jax", "numba", "torch", "xarray"}

pytestmark = pytest.mark.skipif(not DOCS.is_dir(), reason="this copy of the tree has no docs/")


def blocks(page):
    """Each python block, padded to its line in the page for tracebacks, and the text block after it, if any."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.DOTALL | re.MULTILINE):
        yield "\n" * text.count("\n", 0, block.start(1)) + block[1], block[2] or ""


def runs():
    """Each page without its GPU blocks, and again with them if it has any."""
    for page in PAGES:
        every = list(blocks(page))
        on_cpu = [(code, shown) for code, shown in every if "cupy" not in code]
        if on_cpu:
            yield pytest.param(page, on_cpu, id=page.name)
        if on_cpu != every:
            yield pytest.param(page, every, id=f"{page.name}-gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("page", "chosen"), list(runs()))
def test_blocks_run_and_print_what_is_shown(page, chosen, capsys):
    namespace = {}
    for code, shown in chosen:
        for library in OPTIONAL.intersection(re.findall(r"^(?:import|from) (?:gpulinalg\.)?(\w+)", code, re.MULTILINE)):
            pytest.importorskip(library)
        exec(compile(code, str(page), "exec"), namespace)
        assert capsys.readouterr().out == shown


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_reference_has_each_public_name_once():
    listed = re.findall(r"^::: gpulinalg\.(.+)", prose(DOCS / "reference.md"), re.MULTILINE)
    modules = {module.name for module in pkgutil.iter_modules(gl.__path__) if not module.name.startswith("_")}
    only_in_meta = {f"meta.{name}" for name in gl.meta.__all__ if name not in gl.__all__}
    assert sorted(listed) == sorted({*gl.__all__, *modules, *only_in_meta})


def documented(function, section):
    """The names that a section of a NumPy-style docstring describes."""
    text = inspect.getdoc(function).partition(f"{section}\n{'-' * len(section)}\n")[2].partition("\n\n")[0]
    return re.findall(r"^(\w+) : ", text, re.MULTILINE)


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_a_docstring_names_the_parameters_and_the_fields_of_the_result(operation):
    function = operation.function
    assert sorted(documented(function, "Parameters")) == sorted(inspect.signature(function).parameters)
    if operation.result_type:
        assert tuple(documented(function, "Returns")) == operation.result_type._fields
