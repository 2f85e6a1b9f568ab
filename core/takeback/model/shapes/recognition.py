"""Telling from a document which shape it has, and what a shape would miss in it."""

from collections.abc import Iterator
from typing import Any

from takeback.model.entries import is_entry
from takeback.model.flat import Nodes, every_properties, slot_of, triples
from takeback.model.shapes.linking import is_flat_document
from takeback.model.shapes.shape import ENVELOPE, NAMED_SHAPES, UNATTACHED, Shape
from takeback.model.shapes.slots import as_step

_TYPE_NAMES = ("type", "component", "ntype", "className")
_DEEPEST_SLOT = 3


def recognise(document: Any) -> str | None:
    """The name of the format that a document is in, if it is one of the named ones."""
    if isinstance(document, dict) and document.get("type") == "AdaptiveCard":
        return "adaptive-card"
    for name, shape in NAMED_SHAPES.items():
        if shape.flat and is_flat_document(document, shape) and _lists_components(document, shape):
            return name
    return None


def _lists_components(document: dict[str, Any], shape: Shape) -> bool:
    listed = document[shape.flat or ""]
    if shape.root:
        return isinstance(listed, dict) and shape.root in document
    return isinstance(listed, list) and any(
        isinstance(each, dict) and shape.id in each and shape.type_of(each) for each in listed
    )


def unattached(nodes: Nodes) -> list[str]:
    """The components of a flat document that nothing refers to."""
    return [node_id for node_id, _, lines in triples(nodes) if slot_of(lines) == UNATTACHED]


def undeclared_slots(nodes: Nodes, shape: Shape) -> dict[str, bool]:
    """Where plain properties seem to hold components, and whether each place is a list."""
    loose = set(unattached(nodes))
    found: dict[str, bool] = {}
    for node_id, properties in zip(nodes[::3], every_properties(nodes), strict=True):
        for name, value in properties.items():
            if not (is_entry(node_id) or name in (ENVELOPE, shape.key)):
                found.update(_slots_in(value, as_step(name), shape, loose))
    return {slot: is_list for slot, is_list in found.items() if not shape.holds(slot)}


def _slots_in(value: Any, slot: str, shape: Shape, loose: set[str]) -> Iterator[tuple[str, bool]]:
    def is_component(each: Any, in_list: bool) -> bool:
        if shape.flat:
            return isinstance(each, str) and each in loose
        if not isinstance(each, dict):
            return False
        has_id = isinstance(each.get(shape.id), str)
        has_type = any(isinstance(each.get(name), str) for name in (*shape.types, *_TYPE_NAMES))
        # A lone object with only a type is usually a setting, such as a layout.
        return (has_id or has_type) if in_list else (has_id and has_type)

    is_list = isinstance(value, list)
    if any(is_component(each, is_list) for each in (value if is_list else [value])):
        yield slot, is_list
        # Declaring this slot uncovers the components in it, and so their slots too.
        for each in value if is_list else [value]:
            for name, inner in each.items() if isinstance(each, dict) else ():
                yield from _slots_in(inner, as_step(name), shape, loose)
    elif isinstance(value, dict) and slot.count("/") + 1 < _DEEPEST_SLOT:
        for name, inner in value.items():
            yield from _slots_in(inner, f"{slot}/{as_step(name)}", shape, loose)
