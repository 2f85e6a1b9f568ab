"""A reader that applies each op's JSON patch has the document that the tree gives."""

import copy
import random

import jsonpatch
import pytest

from takeback.model.ops import Edit, Insert, Move, Patch, Remove, Set
from takeback.model.shapes import is_entry, shape_of
from takeback.model.shapes.deltas import LiveDocument
from takeback.model.tree import Tree
from tests.support.documents import A2UI, EVERY, SLOTS, load

SHARED_CHILD = {
    "root": "a/b",
    "elements": {"a/b": {"children": ["c", "d"]}, "c": {}, "d": {"children": ["c"]}},
}
NO_SHARED_CHILD = {
    "components": [
        {**each, "child": "soon"} if each["id"] == "pay" else each for each in A2UI["components"]
    ]
}
CASES = {
    **EVERY,
    "no shared child": ("a2ui", NO_SHARED_CHILD),
    "shared child": ("json-render", SHARED_CHILD),
}


def live(shape, document):
    nodes = load(document, shape)
    return LiveDocument(Tree(nodes[0], [nodes]), shape_of(shape))


def random_op(chance, tree, slots, number):
    ids = [each for each in tree if not is_entry(each)]
    target, parent, slot = chance.choice(ids), chance.choice(ids), chance.choice(slots)
    index = chance.randint(0, len(tree.children(parent, slot)))
    kind = chance.choice(["set", "patch", "insert", "insert", "remove", "move", "move", "instance"])
    if kind == "patch" and "a/~" not in tree.properties(target):
        return Patch(target, [Edit("add", ['"a/~"'], "", "[]"), Edit("add", ['"a/~"', 0], "", "1")])
    if kind == "insert":
        nodes = [f"n{number}", 0, '\n"type":"x"', f"m{number}", 1, slots[0]]
        return Insert(nodes[0], nodes, parent, index, slot)
    if kind == "instance":
        return Insert(f"n{number}", [f"n{number}", 0, ""])
    if kind == "remove" and target != tree.root_id:
        return Remove(target, [])
    if kind == "move" and tree.parent(target) and target not in tree.path(parent):
        return Move(target, parent, index, slot)
    return Set(target, [('"a/~"', "", chance.choice(["", "1"]))])


@pytest.mark.parametrize("name", CASES)
def test_patches_follow_random_ops(name):
    shape, written = CASES[name]
    slots = [""] if shape == "neo" else SLOTS[shape if isinstance(shape, str) else name]
    for seed in range(25):
        chance, document = random.Random(seed), live(shape, written)
        seen = document.document()
        for number in range(25):
            op = random_op(chance, document.tree, slots, number)
            seen = jsonpatch.apply_patch(seen, copy.deepcopy(document.apply(op)))
            assert seen == document.document(), (seed, op)


def test_a_patch_names_only_what_changed():
    card = live(*EVERY["adaptive-card"])
    assert card.apply(Set("day", [('"text"', '"today"', '"now"')])) == [
        {"op": "add", "path": "/body/1/items/1/inlines/1/text", "value": "now"}
    ]
    assert card.apply(Remove("inner", [])) == [{"op": "remove", "path": "/actions/2/card"}]
    flat = live(*EVERY["json-render"])
    assert flat.apply(Remove("total", [])) == [
        {"op": "remove", "path": "/elements/page/children/1"},
        {"op": "remove", "path": "/elements/total"},
    ]
