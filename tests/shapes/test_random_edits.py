"""Random edits in every kind of slot, then each way of repeating them and of taking them back."""

import random

import pytest

import takeback
from takeback.model.shapes import shape_of
from tests.support.documents import EVERY, SLOTS, document_of

STEPS = 20
EXPECTED_REFUSALS = {"invalid-arguments", "duplicate-id", "nothing-to-undo"}


def components_of(config, shape):
    yield config
    for _, child in shape.children_of(config):
        yield from components_of(child, shape)


def random_call(chance, writer, shape, slots, number):
    tree = writer.get_component_tree(lean=False, nested=True).tree
    components = list(components_of(tree, shape))
    target, parent = (chance.choice(components) for _ in range(2))
    place = {"parentId": parent["id"], "slot": chance.choice(slots), "index": chance.randrange(3)}
    config = {"id": chance.choice(["later", f"n{number}"]), slots[0]: [{"id": f"m{number}"}]}
    wrapped = {
        "x": number,
        slots[0]: [
            {"id": f"w{number}", slots[0]: [child for _, child in shape.children_of(target)]}
        ],
    }
    return chance.choice(
        [
            ("create_component", {**place, "config": config}),
            ("move_component", {**place, "componentId": target["id"]}),
            ("move_component", {"parentId": parent["id"], "componentId": target["id"]}),
            ("remove_component", {"componentId": target["id"]}),
            ("set_instance_properties", {"id": target["id"], "properties": {"x": number}}),
            ("replace_component", {"id": target["id"], "config": wrapped}),
            ("undo", {}),
        ]
    )


@pytest.mark.parametrize("name", EVERY)
def test_edits_are_mirrored_replayed_restored_and_reverted(real_client, request, name):
    declared, written = EVERY[name]
    shape = shape_of(declared)
    for seed in range(request.config.getoption("--examples") // 10):
        chance, app = random.Random(seed), f"app-{seed}"
        real_client.create_app(app, written, shape=declared)
        writer = real_client.writer(app, "a", "1")
        first, feed = document_of(writer), real_client.watch(app, timeout=0)
        snapshot = next(feed)
        real_client.create_app(
            f"copy-{seed}", writer.get_component_tree(lean=False, nested=True).tree, shape=declared
        )
        writer.create_checkpoint("start")
        for number in range(STEPS):
            answer = writer.call(*random_call(chance, writer, shape, SLOTS[name], number))
            assert answer["ok"] or answer["reason"] in EXPECTED_REFUSALS, (seed, answer)
        last = document_of(writer)
        assert real_client.describe_app(app).components == len(writer.find_instances({}).instances)

        copy = real_client.writer(f"copy-{seed}", "a", "1")
        copy.replay_transaction(writer.save_work().archive_id)
        assert without_empty_lists(document_of(copy)) == without_empty_lists(last), seed
        for tool, args in (
            ("revert_work", {"agentId": "a"}),
            ("restore", {"to": {"checkpoint": "start"}}),
        ):
            answer = writer.call(tool, args)
            assert answer["ok"], (seed, answer)
            assert document_of(writer) == first, seed
            writer.undo()
            assert document_of(writer) == last, seed

        mirror, follower, shown = takeback.Mirror(), takeback.Mirror(), []
        for event in [snapshot, *feed]:
            shown.append(event.model_dump_json(by_alias=True, exclude_unset=True))
            mirror.apply(event)
            follower.apply(type(event).model_validate_json(shown[-1]))
            assert follower.tree == mirror.tree, seed
        assert mirror.tree == last, seed
        history = writer.call("list_history", {"changes": True, "limit": 100})
        assert "tb-entry" not in str([shown, history, real_client.export_archives()]), seed


def without_empty_lists(value):
    """A config does not say whether a list with children was there before they came."""
    if isinstance(value, dict):
        members = {name: without_empty_lists(member) for name, member in value.items()}
        return {name: member for name, member in members.items() if member not in ([], {})}
    return list(map(without_empty_lists, value)) if isinstance(value, list) else value
