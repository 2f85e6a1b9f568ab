"""From nodes to the forms that users see."""

from typing import Any

from takeback.model.entries import ENTRY_PREFIX, ENTRY_VALUE, SECOND_REFERENCE, is_entry
from takeback.model.flat import Nodes, every_properties, properties_of, slot_of, triples
from takeback.model.shapes.shape import ENVELOPE, NEO, UNATTACHED, WRITTEN_ID, Shape
from takeback.model.shapes.slots import LEFT_OUT, fill, visit_component
from takeback.model.values import Json


def to_config(nodes: Nodes, shape: Shape = NEO) -> Json:
    """A subtree as a create takes it: nested, and with the ids that address its components."""
    return _assemble(nodes, shape)[0]


def to_outline(nodes: Nodes, shape: Shape = NEO) -> Json:
    """The same of nodes that hold only their types. It shows components, and no other entries."""
    if any(map(is_entry, nodes[::3])):
        nodes = [field for node in triples(nodes) if not is_entry(node[0]) for field in node]
    return to_config(nodes, shape)


def to_document(
    nodes: Nodes, shape: Shape = NEO, *, levels: int | None = None, whole: bool = True
) -> Json:
    """A subtree as it was written. `levels` is how deep it was read; `whole` says it is all."""
    if shape.plain:
        return to_config(nodes, shape)
    if shape.flat and whole and levels is None:
        nodes = _without_dead_links(nodes, shape)
    components = _assemble(nodes, shape, by_id=bool(shape.flat))
    depths = (depth for node_id, depth, _ in triples(nodes) if not is_entry(node_id))
    for component, depth in zip(components, depths, strict=False):
        if depth + 1 == levels:
            visit_component(
                component, shape.rules, lambda _, held: LEFT_OUT if held == [] else held
            )
    ids = [component[shape.id] for component in components]
    envelope = components[0].get(ENVELOPE)
    written = [as_written(component, shape) for component in components]
    if not shape.flat:
        return written[0]
    document = dict(envelope) if isinstance(envelope, dict) else {}
    if shape.root:
        return document | {shape.root: ids[0], shape.flat: dict(zip(ids, written, strict=True))}
    return document | {shape.flat: written}


def as_written(component: Json, shape: Shape) -> Json:
    """Drops what only a config shows. A nested component is changed in place."""
    if shape.flat:
        component.pop(UNATTACHED, None)
        component.pop(ENVELOPE, None)
    if shape.root:
        del component[shape.id]
        return {shape.id if name == WRITTEN_ID else name: component[name] for name in component}
    if WRITTEN_ID in component and not (shape.plain or shape.flat):
        component[shape.id] = component.pop(WRITTEN_ID)
    return component


def shown_properties(properties: Json, shape: Shape) -> Json:
    """A component's stored properties, less what is kept for its id and its children."""
    if shape.plain:
        return properties
    shown = {name: properties[name] for name in properties if name not in (shape.id, WRITTEN_ID)}
    visit_component(shown, shape.rules, lambda _, held: LEFT_OUT if held in ([], {}) else held)
    return shown


def with_id(properties: Json, component_id: str, shape: Shape) -> Json:
    if shape.id in properties:
        return {**properties, shape.id: component_id}
    return {shape.id: component_id, **properties}


def drop_empty_singles(component: Json, shape: Shape) -> None:
    visit_component(component, shape.rules, lambda _, held: LEFT_OUT if held == {} else held)


def _assemble(nodes: Nodes, shape: Shape, by_id: bool = False) -> list[Json]:
    """The components in document order, with their children, or children's ids, in their slots."""
    components: list[Json] = []
    latest: dict[int, Json] = {}
    slots: dict[tuple[int, str], tuple[Json, list[Any]]] = {}
    id_name, plain_list = shape.id, shape.plain and shape.children[0]
    for (node_id, depth, lines), properties in zip(
        triples(nodes), every_properties(nodes), strict=True
    ):
        if depth and node_id.startswith(ENTRY_PREFIX):
            child = properties.get(ENTRY_VALUE)
        else:
            if plain_list:
                child = {id_name: node_id, **properties}
            else:
                child = with_id(properties, node_id, shape)
            latest[depth] = child
            components.append(child)
            if by_id:
                child = node_id
        if not depth:
            continue
        parent = latest[depth - 1]
        if plain_list:
            parent.setdefault(plain_list, []).append(child)
        else:
            slots.setdefault((id(parent), slot_of(lines)), (parent, []))[1].append(child)
    # A slot that its parent keeps no place for comes in the declared order: `body`, then `actions`.
    rank = {slot: number for number, slot in enumerate(shape.slots)}
    for key in sorted(slots, key=lambda key: rank.get(key[1], len(rank))):
        parent, children = slots[key]
        fill(parent, key[1], children, shape.holds(key[1]))
    if not plain_list:
        for component in components:
            drop_empty_singles(component, shape)
    return components


def may_be_hidden(node_id: str, lines: str, shape: Shape) -> bool:
    """Whether a node is an entry that a document shows only while its component is there."""
    is_link = SECOND_REFERENCE in lines or not shape.placeholders
    return is_link and bool(shape.flat) and is_entry(node_id)


def _without_dead_links(nodes: Nodes, shape: Shape) -> Nodes:
    """Leaves out each second reference to a component that has been removed."""
    ids = set(nodes[::3])
    kept: Nodes = []
    for node in triples(nodes):
        is_link = may_be_hidden(node[0], node[2], shape)
        named = properties_of(node[2]).get(ENTRY_VALUE) if is_link else None
        if not isinstance(named, str) or named in ids:
            kept += node
    return kept
