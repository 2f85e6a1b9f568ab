"""Every tool that any file in this folder declares."""

from importlib import import_module
from pkgutil import iter_modules

from takeback import tools
from takeback.tools.declaration import Tool, declared

# Listings start with the everyday families. The others follow by name.
_FIRST = ("writing", "undoing", "reading", "session")


def _collect() -> dict[str, Tool]:
    files = {module.name for module in iter_modules(tools.__path__)} - {"registry"}
    ordered = [*_FIRST, *sorted(files.difference(_FIRST))]
    families = [import_module(f"{tools.__name__}.{name}").__name__ for name in ordered]
    listed = sorted(declared.values(), key=lambda tool: families.index(tool.flow.__module__))
    return {tool.name: tool for tool in listed}


TOOLS = _collect()
