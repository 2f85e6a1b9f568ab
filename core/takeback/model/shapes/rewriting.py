"""What a config that is written over a subtree means, given the subtree that is there."""

import json
from collections import defaultdict

from takeback.model.entries import ENTRY_VALUE, following_parent, is_entry
from takeback.model.flat import Nodes, slot_of, to_lines, triples
from takeback.model.lines import split_lines, value_in, with_values
from takeback.model.shapes.linking import check_links
from takeback.model.shapes.shape import ENVELOPE, WRITTEN_ID, Shape
from takeback.model.shapes.slots import steps_of
from takeback.model.tree import Tree
from takeback.model.values import quote_text


def rewritten(nodes: Nodes, base: Tree, shape: Shape) -> Nodes:
    """`nodes`, changed so that they differ from `base` only where their document does."""
    if shape.plain:
        return nodes
    old = base.nodes(nodes[0])
    if shape.flat:
        nodes = _with_named_children(nodes, base, set(old[::3]))
        check_links(nodes, "config", shape, set(base))
    else:
        nodes = _with_old_addresses(nodes, old)
    wanted = Tree(trees=[nodes])
    nodes[2::3] = [
        slot_of(lines) + _with_old_places(node_id, wanted, base, shape)
        for node_id, _, lines in triples(nodes)
    ]
    return nodes


def _with_named_children(nodes: Nodes, base: Tree, old_ids: set[str]) -> Nodes:
    """In a flat shape, an id in a slot keeps that component of the subtree as it is."""
    placed = set(nodes[::3])
    result: Nodes = []
    for node_id, depth, lines in triples(nodes):
        named = is_entry(node_id) and json.loads(value_in(lines, quote_text(ENTRY_VALUE)))
        if not (isinstance(named, str) and named in old_ids and named not in placed):
            result += node_id, depth, lines
            continue
        kept = base.nodes(named, keep=lambda each: each not in placed)
        kept[1::3] = [depth + below for below in kept[1::3]]
        kept[2] = slot_of(lines) + kept[2]
        placed.update(kept[::3])
        result += kept
    return result


def _with_old_addresses(nodes: Nodes, old: Nodes) -> Nodes:
    """A document hides the addresses of components that share an id, so they match in order."""
    name, ids, old_ids = quote_text(WRITTEN_ID), set(nodes[::3]), set(old[::3])
    free: defaultdict[str, list[str]] = defaultdict(list)
    for node_id, _, lines in reversed(list(triples(old))):
        if node_id not in ids and (written := value_in(lines, name)):
            free[written].append(node_id)
    result: Nodes = []
    addresses: dict[str, str] = {}
    for node_id, depth, lines in triples(Tree(trees=[nodes]).nodes(nodes[0])):
        written = value_in(lines, name) or quote_text(node_id)
        if is_entry(node_id):
            node_id = following_parent(node_id, addresses)
        elif node_id not in old_ids and free.get(written):
            addresses[node_id] = node_id = free[written].pop()
            lines = with_values(lines, [(name, "", written)])
        result += node_id, depth, lines
    return result


def _with_old_places(node_id: str, wanted: Tree, base: Tree, shape: Shape) -> str:
    """Its lines. A place kept for its id or for a slot is no change, unless that would show."""
    if node_id not in base:
        return wanted.lines(node_id)
    if is_entry(node_id):
        return base.lines(node_id)
    new, old = split_lines(wanted.lines(node_id)), split_lines(base.lines(node_id))
    filled = {quote_text(steps_of(slot)[0]) for slot in wanted.slots(node_id) if "/" not in slot}
    for name in (quote_text(shape.id), *filled):
        if name not in old and new.get(name) in ("null", "[]", "{}"):
            del new[name]
    unseen = [
        quote_text(shape.id),
        *(name for name in map(quote_text, shape.child) if old.get(name) == "{}"),
    ]
    if shape.flat and node_id == base.root_id:
        unseen.append(quote_text(ENVELOPE))
    elif shape.flat:
        new.pop(quote_text(ENVELOPE), None)
    return to_lines({name: old[name] for name in unseen if name in old} | new)
