"""Turns a public name in single backticks into a link, so that the docstrings stay plain for `help`."""

import re

import griffe

_NAME = re.compile(r"(?<!`)`(\w+)`(?!`)")


class LinkPublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        def link(name: re.Match[str]) -> str:
            return f"[{name[0]}][{pkg.name}.{name[1]}]" if name[1] in pkg.exports else name[0]

        for name in pkg.exports:
            if docstring := pkg[name].docstring:
                docstring.value = _NAME.sub(link, docstring.value)
