"""Flat documents, whose components name their children by id."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from takeback.errors import Refused
from takeback.model.entries import ENTRY_VALUE, SECOND_REFERENCE, is_entry
from takeback.model.flat import Nodes, properties_of, triples
from takeback.model.lines import value_in
from takeback.model.names import MAX_NAME_CHARS, is_name
from takeback.model.shapes.shape import ENVELOPE, UNATTACHED, WRITTEN_ID, Shape
from takeback.model.shapes.slots import visit_component
from takeback.model.values import Json, quote_text

_IDS_IN_MESSAGE = 8


def is_flat_document(value: Any, shape: Shape) -> bool:
    """As opposed to one component's config."""
    return isinstance(value, dict) and shape.flat in value and shape.type_of(value) is None


def nest(document: Any, where: str, shape: Shape, whole: bool) -> Json:
    """A flat document as a nested config. Unless it is `whole`, it must be just one subtree."""
    components = _by_id(document, where, shape)
    links = {each: _named_children(component, shape) for each, component in components.items()}
    _refuse_cycles(links, where)
    named = {child for children in links.values() for child in children}
    tops = [each for each in components if each not in named]
    root_id = _root_of(document, components, tops, where, shape)
    unattached = [each for each in tops if each != root_id]
    if unattached and not whole:
        raise _fault(where, f"has {unattached[0]!r}, which nothing refers to", unattached[0])

    unclaimed = {each: component for each, component in components.items() if each != root_id}

    def claim(slot: str, held: Any) -> Any:
        if isinstance(held, list):
            return [unclaimed.pop(each, each) if isinstance(each, str) else each for each in held]
        return unclaimed.pop(held, held) if isinstance(held, str) else held

    # A child belongs to the first component that names it, but the root's own tree comes first.
    attached = _reachable(root_id, links)
    for each in sorted(components, key=lambda each: each not in attached):
        visit_component(components[each], shape.rules, claim)
    root = components[root_id]
    if unattached:
        root[UNATTACHED] = [components[each] for each in unattached]
    members = [name for name in (shape.root, shape.flat) if name]
    if whole and list(document) != members:
        root[ENVELOPE] = {**document, **dict.fromkeys(members)}
    return root


def _fault(where: str, problem: str, component_id: str | None = None) -> Refused:
    details = {"componentId": component_id} if component_id else {}
    return Refused("invalid-arguments", f"{where} {problem}.", path=where, **details)


def _by_id(document: Any, where: str, shape: Shape) -> dict[str, Json]:
    """Copies of a document's components, each with its id."""
    listed = document.get(shape.flat) if isinstance(document, dict) else None
    if not (listed and isinstance(listed, dict if shape.root else list)):
        form = "an object of components by id" if shape.root else "a list of components"
        raise _fault(where, f"must have `{shape.flat}`, {form} that is not empty")
    components: dict[str, Json] = {}
    for key, component in listed.items() if isinstance(listed, dict) else enumerate(listed):
        at = f"{where}.{shape.flat}[{key!r:.{MAX_NAME_CHARS}}]"
        if not isinstance(component, dict):
            raise _fault(at, "must be an object, a component")
        component_id: Any = key if shape.root else component.get(shape.id)
        if not is_name(component_id):
            raise _fault(at, f"needs an id, as text of 1 to {MAX_NAME_CHARS} characters")
        if component_id in components:
            message = f"{where} has the id {component_id!r} twice."
            raise Refused("duplicate-id", message, componentId=component_id)
        if shape.root:
            renamed = {
                WRITTEN_ID if name == shape.id else name: component[name] for name in component
            }
            components[component_id] = {shape.id: component_id, **renamed}
        else:
            components[component_id] = dict(component)
    return components


def _root_of(
    document: Json, components: Collection[str], tops: list[str], where: str, shape: Shape
) -> str:
    if not shape.root:
        return "root" if "root" in components else tops[0]
    root_id: Any = document.get(shape.root)
    if not is_name(root_id):
        raise _fault(where, f"must have `{shape.root}`, the id of its root")
    if root_id not in components:
        raise _fault(where, f"has the root {root_id!r}, which is not in `{shape.flat}`", root_id)
    return str(root_id)


def _named_children(component: Json, shape: Shape) -> list[str]:
    """The ids that a component's slots hold."""
    ids: list[str] = []

    def collect(slot: str, held: Any) -> Any:
        listed = held if isinstance(held, list) else [held]
        ids.extend(each for each in listed if isinstance(each, str))
        return held

    visit_component(dict(component), shape.rules, collect)
    return ids


def _reachable(root_id: str, links: Mapping[str, list[str]]) -> set[str]:
    reached, pending = {root_id}, [root_id]
    while pending:
        fresh = {child for child in links.get(pending.pop(), ()) if child not in reached}
        reached |= fresh
        pending += fresh
    return reached


def _refuse_cycles(links: Mapping[str, list[str]], where: str) -> None:
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = [repr(each) for each in cycle[:_IDS_IN_MESSAGE]]
        path = " > ".join(shown + ["..."] * (len(cycle) > _IDS_IN_MESSAGE))
        raise _fault(
            where, f"has a cycle: {cycle[0]!r} is inside itself ({path})", cycle[0]
        ) from None


def _links(nodes: Nodes) -> Iterator[tuple[str, str]]:
    """(parent, child) for each child that is stored, and for each that is only named."""
    path: list[str] = []
    for node_id, depth, lines in triples(nodes):
        path[depth:] = [node_id]
        if is_entry(node_id):
            if depth and isinstance(named := properties_of(lines)[ENTRY_VALUE], str):
                yield path[-2], named
        elif depth:
            yield path[-2], node_id


def dangling(nodes: Nodes, shape: Shape) -> list[tuple[str, str]]:
    """(parent, id) for each id in a slot that names none of the nodes."""
    ids = set(nodes[::3])
    return [link for link in _links(nodes) if link[1] not in ids] if shape.flat else []


def mark_second_references(nodes: Nodes) -> None:
    ids = set(map(quote_text, nodes[::3]))
    for number, (node_id, _, lines) in enumerate(triples(nodes)):
        if is_entry(node_id) and value_in(lines, quote_text(ENTRY_VALUE)) in ids:
            nodes[3 * number + 2] = lines + SECOND_REFERENCE


def check_links(nodes: Nodes, where: str, shape: Shape, elsewhere: Collection[str]) -> None:
    """Refuses a cycle. Without placeholders, each child must be in `nodes` or `elsewhere`."""
    ids = set(nodes[::3])
    links: dict[str, list[str]] = {}
    for parent, child in _links(nodes):
        if not (child in ids or child in elsewhere or shape.placeholders):
            child = child[:MAX_NAME_CHARS]
            problem = (
                f"names {child!r} as a child of {parent!r}, but has no such component."
                " Include it, or leave its id out and create or move it there afterwards"
            )
            raise _fault(where, problem, child)
        links.setdefault(parent, []).append(child)
    _refuse_cycles(links, where)
