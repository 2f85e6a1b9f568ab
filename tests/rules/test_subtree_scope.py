"""A writer whose scope is one subtree, on every kind of write."""

import pytest

from takeback import Scope
from tests.support.world import APP

LABEL = {"ntype": "label"}
OUTSIDE = {"id": "right", "properties": {"x": 1}}
INSIDE = {"id": "one", "properties": {"x": 1}}


def confined(world):
    """The same writer as `world.a`, under a narrower token."""
    return world.client.writer(APP, "a", "1", scope=Scope(subtree="left"))


def sets(*arguments):
    return [{"tool": "set_instance_properties", "args": each} for each in arguments]


def test_direct_writes_stay_inside(world):
    writer = confined(world)
    world.b.create_component("right", LABEL | {"id": "theirs"})
    world.b.release_locks()
    for tool, arguments in [
        ("set_instance_properties", OUTSIDE),
        ("set_instance_properties", OUTSIDE | {"id": "root"}),
        (
            "patch_instance_properties",
            {"id": "right", "patch": [{"op": "add", "path": "/x", "value": 1}]},
        ),
        ("create_component", {"parentId": "right", "config": LABEL}),
        ("create_instance", {"ntype": "store"}),
        ("remove_component", {"componentId": "theirs"}),
        ("remove_component", {"componentId": "left"}),
        ("move_component", {"componentId": "left", "parentId": "root"}),
        ("move_component", {"componentId": "one", "parentId": "right"}),
        ("move_component", {"componentId": "theirs", "parentId": "left"}),
        ("call_method", {"id": "theirs", "method": "destroy", "args": [True]}),
        ("apply", {"ops": sets(INSIDE, OUTSIDE)}),
        ("apply", {"ops": sets(INSIDE, OUTSIDE), "dryRun": True}),
        ("delete_archive", {"archiveId": "any"}),
    ]:
        world.refused(writer, tool, arguments, reason="out-of-scope")
    if world.hosted:
        world.refused(
            writer, "call_method", {"id": "right", "method": "hide"}, reason="out-of-scope"
        )
    assert writer.get_component_tree(lean=False).tree == world.tree()

    before = world.tree()
    with writer.transaction("inside"):
        writer.set_instance_properties("left", {"x": 1})
        box = writer.create_component("left", {"ntype": "container"}).id
        writer.move_component("one", box)
        writer.remove_component("two")
    assert writer.undo()
    assert world.tree() == before


@pytest.mark.parametrize("force", [False, True])
def test_taking_back_and_replaying_stay_inside(world, force):
    writer, forced = confined(world), {"force": force}
    tx_id = world.a.apply(sets(INSIDE, OUTSIDE)).tx_id
    archive_id = world.a.save_transaction(tx_id).archive_id
    world.refused(writer, "undo", forced, reason="out-of-scope")
    world.refused(writer, "revert_transaction", {"txId": tx_id} | forced, reason="out-of-scope")
    world.a.undo()
    world.refused(writer, "redo", forced, reason="out-of-scope")
    replay = {"archiveId": archive_id} | forced
    world.refused(writer, "replay_transaction", replay, reason="out-of-scope")
    world.a.begin_transaction("outside")
    world.a.apply(sets(OUTSIDE))
    world.refused(writer, "rollback_transaction", forced, reason="out-of-scope")


def test_going_back_stays_inside(world):
    writer = confined(world)
    writer.create_checkpoint("start")
    start, before = {"to": {"checkpoint": "start"}, "force": True}, world.tree()
    world.a.apply(sets(INSIDE, OUTSIDE))
    revision = writer.get_component_tree().revision
    replacement = {"id": "right", "config": {"ntype": "container"}, "basedOn": revision}
    for tool, arguments in [
        ("restore", start),
        ("revert_work", {"last": 1, "onConflict": "skip"}),
        ("replace_component", replacement),
        ("delete_checkpoint", {"name": "start"}),
    ]:
        world.refused(writer, tool, arguments, reason="out-of-scope")
    assert writer.call("restore", start | {"rootId": "left"})["ok"]
    assert world.tree("left") == before["items"][0]


def test_the_place_that_counts_is_the_present_one(world):
    writer = confined(world)
    writer.set_instance_properties("one", {"x": 1})
    writer.release_locks()
    world.b.move_component("one", "right")
    world.b.release_locks()
    world.refused(writer, "undo", reason="out-of-scope")
