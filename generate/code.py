"""Python's typed methods, and the public namespace of results."""

import subprocess
import sys
import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from takeback.model.answers import Model
from takeback.tools.registry import TOOLS

NOTE = "# Written by `make generate`. Change the declarations in `tools/`, not this file."


def tidied(source):
    """As ruff leaves it, with the imports sorted and the unused ones gone."""
    for command in (["check", "--fix-only", "--select", "I,F401"], ["format"]):
        source = subprocess.check_output(
            [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", "made.py"],
            input=source,
            encoding="utf-8",
            cwd=Path(__file__).parents[1],
        )
    return source


def spelt(kind):
    """A field's type as a caller sees it: without constraints, and with `Json` for any object."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return spelt(parts[0])
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(map(spelt, parts)))
    if origin is Literal:
        return f"Literal{list(parts)}"
    if origin is list or (origin is dict and parts[1] is not Any):
        return f"{origin.__name__}[{', '.join(map(spelt, parts))}]"
    if kind is NoneType:
        return "None"
    return kind.__name__ if kind in (str, int, float, bool, Any) else "Json"


def parameters(tool):
    fields = tool.arguments.model_fields
    required = [name for name in fields if fields[name].is_required() or name in tool.required]
    by_keyword = [name for name in fields if name not in (*required, *tool.positional)]

    def declared(name):
        field, kind = fields[name], spelt(fields[name].annotation).removesuffix(" | None")
        if name in required:
            return f"{name}: {kind}"
        if field.default is None or field.default_factory:
            return f"{name}: {kind} | None = None"
        return f"{name}: {kind} = {field.default!r}"

    keywords = list(map(declared, by_keyword))
    if tool.tier != "read":
        keywords.append("request_id: str | None = None")
    leading = ["self", *map(declared, [*required, *tool.positional])]
    return ", ".join([*leading, "*", *keywords] if keywords else leading)


def docstring(tool):
    text = tool.summary + (f" On `{tool.falsy_on}`, the result is falsy." if tool.falsy_on else "")
    lines = textwrap.wrap('"""' + text, 100 - len('        """'))
    return "\n        ".join([*lines, '"""']) if len(lines) > 1 else lines[0] + '"""'


def method(tool):
    fields = tool.arguments.model_fields
    given = "{" + ", ".join(f"{field.alias!r}: {name}" for name, field in fields.items()) + "}"
    passed = f"{tool.name!r}, {given}, {None if tool.tier == 'read' else 'request_id'}"
    result = "J" if tool.starts_job else f"r.{tool.result.__name__}"
    call = f"_submit({passed})" if tool.starts_job else f"_typed({result}, {passed})"
    return f"""
    @operation
    def {tool.name}({parameters(tool)}) -> Flow[{result}]:
        {docstring(tool)}
        return self.{call}
"""


def methods():
    return tidied(f'''{NOTE}
"""A typed method for each tool."""

from typing import Any, Literal

from takeback import results as r
from takeback.client.dispatch import Dispatcher, J
from takeback.results import Json
from takeback.store.flow import Flow, operation


class ToolMethods(Dispatcher[J]):{"".join(map(method, TOOLS.values()))}''')


def descendants(model):
    yield model
    for child in model.__subclasses__():
        yield from descendants(child)


def results():
    homes = {"Json": "takeback.model.values"}
    for model in descendants(Model):
        name, home = model.__name__, model.__module__
        if not name.startswith("_") and homes.setdefault(name, home) != home:
            sys.exit(f"{home} and {homes[name]} both have a result called {name}.")
    imports = "\n".join(f"from {home} import {name}" for name, home in homes.items())
    return tidied(f'''{NOTE}
"""Typed answers. `model_dump(by_alias=True)` gives the camelCase form that `call` returns."""

{imports}

__all__ = {sorted(homes)}
''')
