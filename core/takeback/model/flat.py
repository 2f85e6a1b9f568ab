"""Between a nested tree and the flat form that scripts work on.

`nodes` is `[id, depth, lines, ...]` in document order. The lines are `\\n"name":value` for each
property, as JSON text. Any text before the first of them is the slot, the child list of its parent
that the component is in. The default slot has no text, and a subtree's root has its slot in the op.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from takeback.errors import Refused
from takeback.model.names import MAX_NAME_CHARS, is_name
from takeback.model.values import ValueFault, encode, not_data, quote_text, size_of, too_large
from takeback.settings import Settings

Nodes = list[Any]
Tree = dict[str, Any]

STRUCTURE = frozenset({"id", "items", "parentId", "module"})


def structure_fault(name: str) -> ValueFault:
    if name == "module":
        return not_data("names a class (use ntype or className)")
    return ValueFault("invalid-arguments", "is the tree's structure, and not a property to set")


def flatten(
    tree: Any, where: str, settings: Settings, room: int, new_id: Callable[[], str] | None
) -> Nodes:
    """Check a config and give its components ids. Without `new_id`, it was read from a target."""
    nodes: Nodes = []
    ids: set[str] = set()
    nesting = settings.max_nesting

    def visit(config: Any, depth: int) -> None:
        nonlocal room
        if not isinstance(config, dict):
            encode(config, nesting, room)
            raise ValueFault("invalid-arguments", "must be an object, a component's config")
        if depth == settings.max_tree_depth:
            raise ValueFault("max-nesting", "is more levels deep than max_tree_depth")
        lines = []
        name = ""
        try:
            for name, value in config.items():
                if not isinstance(name, str):
                    raise not_data(f"is a key of type {type(name).__name__}")
                if name not in STRUCTURE:
                    line = f"\n{quote_text(name)}:{encode(value, nesting, room)}"
                    lines.append(line)
                    if (room := room - size_of(line, value)) < 0:
                        raise too_large()
                elif new_id and name in ("parentId", "module"):
                    raise structure_fault(name)
            name, component_id = "id", config.get("id")
            if component_id is None and new_id:
                component_id = new_id()
            elif not is_name(component_id):
                encode(component_id, nesting, room)
                raise ValueFault(
                    "invalid-arguments", f"must be text of 1 to {MAX_NAME_CHARS} characters"
                )
            assert component_id is not None
            if (room := room - len(component_id) - 8) < 0:
                raise too_large()
            nodes.extend((component_id, depth, "".join(lines)))
            name, children = "items", config.get("items")
            if children is not None and not isinstance(children, list):
                encode(children, nesting, room)
                raise ValueFault("invalid-arguments", "must be a list of components' configs")
        except ValueFault as fault:
            raise fault.passing(config, f".{name}") from None
        for index, child in enumerate(children or ()):
            try:
                visit(child, depth + 1)
            except ValueFault as fault:
                raise fault.passing(config, f".items[{index}]") from None

    try:
        visit(tree, 0)
    except ValueFault as fault:
        raise fault.refusal(where) from None
    for component_id in nodes[::3]:
        if component_id in ids:
            message = f"{where} has the id {component_id!r} twice."
            raise Refused("duplicate-id", message, componentId=component_id)
        ids.add(component_id)
    return nodes


def to_lines(properties: Mapping[str, str]) -> str:
    """From names and values that are JSON text already."""
    return "".join(f"\n{name}:{value}" for name, value in properties.items())


def _as_object(lines: str) -> str:
    return "{" + lines.partition("\n")[2].replace("\n", ",") + "}"


def slot_of(lines: str) -> str:
    return "" if lines[:1] == "\n" else lines.partition("\n")[0]


def properties_of(lines: str) -> dict[str, Any]:
    properties: dict[str, Any] = json.loads(_as_object(lines))
    return properties


def every_properties(nodes: Nodes) -> list[dict[str, Any]]:
    """The properties of each node. One call of the decoder is much quicker than many."""
    every: list[dict[str, Any]] = json.loads("[" + ",".join(map(_as_object, nodes[2::3])) + "]")
    return every


def unflatten(nodes: Nodes) -> Tree:
    every = every_properties(nodes)
    latest: dict[int, Tree] = {}
    for (component_id, depth, lines), properties in zip(triples(nodes), every, strict=True):
        latest[depth] = component = {"id": component_id, **properties}
        if depth:
            latest[depth - 1].setdefault(slot_of(lines) or "items", []).append(component)
    return latest[0]


def triples(flat: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
    return zip(flat[::3], flat[1::3], flat[2::3], strict=True)
