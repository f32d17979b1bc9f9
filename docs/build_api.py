"""Write docs/api.md from the NumPy-style docstrings of gpulinalg's public names."""

import inspect
import re
from pathlib import Path
from typing import Any

import gpulinalg as gl

INTRODUCTION = """\
# API reference

<!-- Built from the docstrings by docs/build_api.py. Edit those, not this page. -->

`...` in a shape stands for any batch axes. The [guide](guide.md) has the rules that all functions share, and
[interop.md](interop.md) covers `gpulinalg.torch` and `gpulinalg.dask`."""


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower().replace('.', '')})"


def signature(name: str, function: Any) -> str:
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return f"`{name}{inspect.Signature(parameters)}`"


def entries(section: str) -> str:
    """Each ``name : type`` line and its indented description, as an item of a list."""
    items = []
    for entry in re.split(r"\n(?=\S)", section.strip()):
        head, *description = entry.splitlines()
        name, _, kind = head.partition(" : ")
        label = f"`{name}`" + (f": *{kind}*" if kind else "")
        items.append(" ".join([f"- {label}.", *map(str.strip, description)]))
    return "\n".join(items)


def describe(name: str, thing: Any) -> str:
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(thing))
    parts = [f"### {name}"]
    if inspect.isfunction(thing) or "Parameters" in sections:
        parts.append(signature(name, thing))
    parts.append(summary)
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", entries(section)]
    return "\n\n".join(parts).replace("``", "`")


def page() -> str:
    public = {name: getattr(gl, name) for name in gl.__all__}
    properties = inspect.getmembers(gl.meta.Spec, lambda member: isinstance(member, property))
    groups = {
        "Functions": {name: thing for name, thing in public.items() if inspect.isfunction(thing)},
        "Errors and classes": {name: thing for name, thing in public.items() if inspect.isclass(thing)},
        "Shapes without data": {"meta": gl.meta, "meta.Spec": gl.meta.Spec}
        | {f"meta.Spec.{name}": member for name, member in properties},
    }
    parts = [INTRODUCTION, "\n".join(f"- {title}: {', '.join(map(link, group))}" for title, group in groups.items())]
    for title, group in groups.items():
        parts += [f"## {title}", *(describe(name, thing) for name, thing in group.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
