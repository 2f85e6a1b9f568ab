"""Slots that a component was written without, and that children have come into since.

Such a slot goes again with its last child. A config shows it like any other, so an archive names
these beside its config, and a replayed copy then behaves as its source does.
"""

from collections.abc import Mapping, Sequence

from takeback.model.flat import Nodes, slot_of, triples
from takeback.model.lines import value_in, with_values
from takeback.model.shapes.shape import UNATTACHED, Shape
from takeback.model.shapes.slots import steps_of
from takeback.model.values import quote_text


def added_slots(nodes: Nodes) -> dict[str, list[str]]:
    """By component, the names of the members that it has only for its present children."""
    added: dict[str, list[str]] = {}
    path: list[tuple[str, str]] = []
    seen: set[tuple[str, str]] = set()
    for node_id, depth, lines in triples(nodes):
        path[depth:] = [(node_id, lines)]
        if depth and (slot := slot_of(lines)) not in ("", UNATTACHED):
            (parent_id, parent_lines), name = path[-2], steps_of(slot)[0]
            if (parent_id, name) not in seen and not value_in(parent_lines, quote_text(name)):
                added.setdefault(parent_id, []).append(name)
            seen.add((parent_id, name))
    return added


def without_slots(nodes: Nodes, added: Mapping[str, Sequence[str]], shape: Shape) -> Nodes:
    """`nodes`, keeping no place for the slots that `added_slots` found in their source."""
    result: Nodes = []
    for node_id, depth, lines in triples(nodes):
        for name in shape.rules.below.keys() & added.get(node_id, ()):
            lines = with_values(lines, [(quote_text(name), "", "")])
        result += node_id, depth, lines
    return result
