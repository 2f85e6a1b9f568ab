"""Positions among many siblings, whose gaps run out and are spread again."""

import random

import pytest

import takeback

PATTERNS = {
    "second": lambda size, chance: min(1, size),
    "last but one": lambda size, chance: max(0, size - 1),
    "middle": lambda size, chance: size // 2,
    "first": lambda size, chance: 0,
    "anywhere": lambda size, chance: chance.randint(0, size),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_any_pattern_of_inserts_keeps_its_order(real_client, pattern):
    real_client.create_app("app")
    writer = real_client.writer("app", "a", "1")
    chance, expected = random.Random(1), []

    def children():
        return [child["id"] for child in writer.get_component_tree().tree.get("items", [])]

    for _ in range(3):
        before, ops = list(expected), []
        for _ in range(500):
            key, index = f"n{len(expected)}", PATTERNS[pattern](len(expected), chance)
            expected.insert(index, key)
            args = {"parentId": "root", "config": {"id": key}, "index": index}
            ops.append({"tool": "create_component", "args": args})
        writer.apply(ops, dry_run=True)
        assert children() == before
        writer.apply(ops)
        assert children() == expected
    for _ in range(3):
        writer.undo()
    assert children() == []


def test_depth_stays_capped_after_a_subtree_has_shrunk_and_grown_again(url, namespace):
    def chain(*ids):
        return {"id": ids[0], "items": [chain(*ids[1:])] if ids[1:] else []}

    with takeback.connect(url, namespace=namespace, max_tree_depth=6) as client:
        client.create_app("app", {"id": "root", "items": [chain(*"xyabc"), chain(*"pq")]})
        writer = client.writer("app", "a", "1")
        writer.remove_component("a")
        writer.move_component("x", "p")
        writer.create_component("y", chain(*"de"))
        move = {"componentId": "x", "parentId": "q"}
        assert writer.call("move_component", move)["reason"] == "max-nesting"
