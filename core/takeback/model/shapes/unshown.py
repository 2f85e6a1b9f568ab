"""What nodes know and their config does not show. A feed sends it along, for a mirror.

`addedSlots` are explained in `places.py`. `secondReferences` has by component the ids among its
children that belong to another parent, and that the document hides once that component has gone.
`covered` has by component the members in which a child hides a plain value, such as an Adaptive
Card's `"fallback": "drop"`.
"""

import json
from collections.abc import Iterable

from takeback.model.entries import ENTRY_VALUE, SECOND_REFERENCE, component_of, is_entry
from takeback.model.flat import Nodes, triples
from takeback.model.lines import value_in, with_values
from takeback.model.shapes.places import added_slots, covered_values, without_slots
from takeback.model.shapes.shape import Shape
from takeback.model.values import Json, dumps, quote_text


def _named_in(lines: str) -> object:
    return json.loads(value_in(lines, quote_text(ENTRY_VALUE)))


def unshown(trees: Iterable[Nodes], shape: Shape) -> Json:
    found: Json = {"addedSlots": {}, "secondReferences": {}, "covered": {}}
    for nodes in () if shape.plain else trees:
        found["addedSlots"] |= added_slots(nodes)
        found["covered"] |= covered_values(nodes)
        for node_id, depth, lines in triples(nodes):
            if depth and is_entry(node_id) and SECOND_REFERENCE in lines:
                named = found["secondReferences"].setdefault(component_of(node_id), [])
                named.append(_named_in(lines))
    return {name: value for name, value in found.items() if value}


def with_unshown(nodes: Nodes, found: Json, shape: Shape) -> Nodes:
    if shape.plain:
        return nodes
    nodes, second = (
        without_slots(nodes, found.get("addedSlots", {}), shape),
        found.get("secondReferences", {}),
    )
    for number, (node_id, depth, lines) in enumerate(triples(nodes)):
        if depth and is_entry(node_id):
            is_second = _named_in(lines) in second.get(component_of(node_id), ())
            nodes[3 * number + 2] = (
                lines.replace(SECOND_REFERENCE, "") + SECOND_REFERENCE * is_second
            )
        elif members := found.get("covered", {}).get(node_id):
            changes = [(quote_text(name), "", dumps(value)) for name, value in members.items()]
            nodes[3 * number + 2] = with_values(lines, changes)
    return nodes
