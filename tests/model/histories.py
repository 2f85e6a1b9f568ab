"""Random trees and applied ops, drawn from few ids and values so that they often collide."""

import json

from takeback.model.lines import value_in
from takeback.model.ops import Edit, Insert, Move, Patch, Remove, Set
from takeback.model.shapes import to_config
from takeback.model.tree import TOP, Tree

IDS = list("abcdefghijkl")
SLOTS = ["", "", "", "foot"]
NAMES = ['"x"', '"ntype"', '"o"', '"a\\":b"']
VALUES = ["1", "1.0", "true", '"t"', '{"k":1}', '{"k":2,"l":[1]}']


def contents(tree):
    """Everything about a tree but the order of properties and of instances without a parent."""
    documents = {each: to_config(tree.nodes(each)) for each in tree.children(TOP)}
    return json.dumps(documents, sort_keys=True)


def random_tree(rng, steps=12):
    tree = Tree("root", [["root", 0, ""]])
    random_history(rng, tree, steps, kinds=[_insert, _insert, _set])
    return tree


def random_history(rng, tree, steps, kinds=None):
    """Changes `tree`, and returns the ops as they were applied."""
    ops = []
    for _ in range(steps):
        make = rng.choice(kinds or [_insert, _insert, _set, _set, _patch, _move, _move, _remove])
        if op := make(rng, tree, rng.choice(sorted(tree))):
            tree.apply(op)
            ops.append(op)
    return ops


def _insert(rng, tree, parent):
    free = [each for each in IDS if each not in tree]
    if not free:
        return None
    ids = rng.sample(free, min(len(free), rng.choice([1, 1, 3])))
    nodes = [ids[0], 0, f'\n"x":{rng.choice(VALUES)}']
    for each in ids[1:]:
        nodes += each, rng.randint(1, nodes[-2] + 1), ""
    parent, slot = (TOP, "") if rng.random() < 0.05 else (parent, rng.choice(SLOTS))
    count = len(tree.children(parent, slot))
    index = count if parent == TOP else rng.randint(0, count)
    appended = index == count and rng.random() < 0.5
    return Insert(ids[0], nodes, parent, index, slot, appended, [*tree.path(parent), ids[0]])


def _set(rng, tree, chosen):
    names = rng.sample(NAMES, rng.randint(1, 2))
    lines = tree.lines(chosen)
    changes = [(name, value_in(lines, name), rng.choice([*VALUES, ""])) for name in names]
    return Set(chosen, changes, tree.path(chosen))


def _patch(rng, tree, chosen):
    name, new = rng.choice(NAMES), rng.choice(VALUES)
    old = value_in(tree.lines(chosen), name)
    value = json.loads(old or "null")
    if not isinstance(value, dict):
        edits = [Edit("replace" if old else "add", [name], old, new)]
        edits += [Edit("add", [name, '"m"'], "", "5")] * new.startswith("{")
    elif isinstance(value.get("l"), list):
        edits = [Edit("add", [name, '"l"', rng.randint(0, len(value["l"]))], "", new)]
    elif "k" in value:
        edits = [Edit("remove", [name, '"k"'], json.dumps(value["k"]), "")]
    else:
        edits = [Edit("add", [name, '"k"'], "", "3")]
    return Patch(chosen, edits, tree.path(chosen))


def _move(rng, tree, chosen):
    old_parent, old_slot = tree.list_of(chosen)
    parent, slot = rng.choice([old_parent, rng.choice(sorted(tree))]), rng.choice(SLOTS)
    if old_parent == TOP or chosen in tree.path(parent):
        return None
    index = rng.randint(0, len([each for each in tree.children(parent, slot) if each != chosen]))
    paths = [*tree.path(parent), chosen], tree.path(chosen)
    return Move(chosen, parent, index, slot, False, *paths, tree.index(chosen), old_slot)


def _remove(rng, tree, chosen):
    if chosen == "root":
        return None
    parent, slot = tree.list_of(chosen)
    return Remove(
        chosen, tree.nodes(chosen), parent, tree.index(chosen), slot, path=tree.path(chosen)
    )
