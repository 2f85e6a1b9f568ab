"""Slots that a component was written without, and that children have come into since.

Such a slot goes again with its last child. A config shows it like any other, so an archive names
these beside its config, and a replayed copy then behaves as its source does.
"""

import json
from collections.abc import Iterator, Mapping, Sequence

from takeback.model.flat import Nodes, slot_of, triples
from takeback.model.lines import value_in, with_values
from takeback.model.shapes.shape import UNATTACHED, Shape
from takeback.model.shapes.slots import steps_of
from takeback.model.values import Json, quote_text


def _members_with_children(nodes: Nodes) -> Iterator[tuple[str, str, str]]:
    """Each as its component's id, its name, and the JSON text that is stored for it, if any."""
    path: list[tuple[str, str]] = []
    seen: set[tuple[str, str]] = set()
    for node_id, depth, lines in triples(nodes):
        path[depth:] = [(node_id, lines)]
        if depth and (slot := slot_of(lines)) not in ("", UNATTACHED):
            (parent_id, parent_lines), name = path[-2], steps_of(slot)[0]
            if (parent_id, name) not in seen:
                yield parent_id, name, value_in(parent_lines, quote_text(name))
            seen.add((parent_id, name))


def added_slots(nodes: Nodes) -> dict[str, list[str]]:
    """By component, the names of the members that it has only for its present children."""
    added: dict[str, list[str]] = {}
    for component_id, name, stored in _members_with_children(nodes):
        if not stored:
            added.setdefault(component_id, []).append(name)
    return added


def covered_values(nodes: Nodes) -> dict[str, Json]:
    """By component, the members that hold more than an empty slot once their children have gone."""
    covered: dict[str, Json] = {}
    for component_id, name, stored in _members_with_children(nodes):
        if stored not in ("", "[]", "{}"):
            covered.setdefault(component_id, {})[name] = json.loads(stored)
    return covered


def without_slots(nodes: Nodes, added: Mapping[str, Sequence[str]], shape: Shape) -> Nodes:
    """`nodes`, keeping no place for the slots that `added_slots` found in their source."""
    result: Nodes = []
    for node_id, depth, lines in triples(nodes):
        for name in shape.rules.below.keys() & added.get(node_id, ()):
            lines = with_values(lines, [(quote_text(name), "", "")])
        result += node_id, depth, lines
    return result
