"""`restore`: whose work it may take back, and that it is one ordinary transaction."""

import itertools
import threading
from unittest import mock

import pytest

from tests.past.activity import trim_journal
from tests.support.world import APP, TREE, World

START = {"checkpoint": "start"}
PATCH = [{"op": "add", "path": "/opts", "value": {}}]
OTHERS_WORK = {
    "set": ("set_instance_properties", {"id": "two", "properties": {"text": "B"}}),
    "patch": ("patch_instance_properties", {"id": "two", "patch": PATCH}),
    "create": ("create_component", {"parentId": "mine", "config": {"id": "theirs"}}),
    "remove": ("remove_component", {"componentId": "two"}),
    "swap": ("move_component", {"componentId": "one", "parentId": "left", "index": 1}),
    "swap back": ("move_component", {"componentId": "two", "parentId": "left", "index": 0}),
}


@pytest.fixture(params=["redis", "hosted"])
def make_world(request, redis_url, namespace):
    worlds = []

    def make(**settings):
        worlds.append(World(redis_url, request.param == "hosted", namespace=namespace, **settings))
        worlds[0].a.create_checkpoint("start")
        return worlds[0]

    yield make
    worlds[0].close()


def done(writer, tool, args):
    answer = writer.call(tool, args)
    assert answer["ok"], answer
    writer.release_locks()
    return answer


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize("work", OTHERS_WORK)
def test_another_agents_work_needs_force(world, work, trimmed):
    done(world.a, "create_component", {"parentId": "right", "config": {"id": "mine"}})
    theirs = done(world.b, *OTHERS_WORK[work])["txId"]
    if trimmed:
        trim_journal(world)
    answer = world.refused(world.a, "restore", {"to": START}, reason="changed-since")
    (conflict,) = answer["conflicts"]
    assert (conflict["changedBy"]["agentId"], conflict["changedIn"]) == ("b", theirs)
    assert "force" in answer["message"]
    changes = world.a.restore(START, force=True, dry_run=True).changes
    assert [each["changedBy"]["agentId"] for each in changes if "changedBy" in each] == ["b"]
    world.a.restore(START, force=True)
    assert world.tree() == TREE


def test_own_work_and_work_that_was_taken_back_are_no_obstacle(world):
    change = "set_instance_properties", {"id": "one", "properties": {"x": 1}}
    done(world.b, *change)
    done(world.b, "undo", {})
    done(world.onlooker, "revert_transaction", {"txId": done(world.b, *change)["txId"]})
    done(world.client.writer(APP, "a", "another session"), *change)
    world.a.restore(START)
    assert world.tree() == TREE


def test_an_undo_of_earlier_work_is_its_writers_work(world):
    done(world.b, "remove_component", {"componentId": "two"})
    world.a.create_checkpoint("later")
    done(world.b, "undo", {})
    world.refused(world.a, "restore", {"to": {"checkpoint": "later"}}, reason="changed-since")


def test_a_subtree_is_restored_alone(world):
    world.a.set_instance_properties("one", {"x": 1})
    world.a.move_component("two", "right")
    world.a.remove_component("left")
    world.a.release_locks()
    world.b.create_component("root", {"id": "theirs"}, 0)
    world.a.restore(START, root_id="left")
    assert world.tree("left") == TREE["items"][0]
    assert world.children("root") == ["left", "theirs", "right"]
    world.refused(world.a, "restore", {"to": START, "rootId": "no"}, reason="unresolvable-target")


def test_a_subtree_whose_parent_is_gone_names_where_to_restore_from(world):
    world.a.remove_component("left")
    args = {"to": START, "rootId": "one"}
    assert (
        "'left'" in world.refused(world.a, "restore", args, reason="unresolvable-target")["message"]
    )


def test_it_is_one_transaction_even_if_nothing_differs(world):
    world.a.remove_component("two")
    restored = world.a.restore(START, request_id="once")
    world.a.remove_component("three")
    assert world.a.restore(START, request_id="once") == restored
    assert world.children("left") == ["one", "two"]
    world.a.undo()
    idle = world.a.restore(START)
    assert [world.a.undo().tx_id, world.a.undo().tx_id] == [idle.tx_id, restored.tx_id]
    assert world.children("left") == ["one", "three"]


def test_instances_without_a_parent_are_restored_too(world):
    world.a.create_instance("store", {"id": "old", "data": [1]})
    point = {"revision": world.a.create_checkpoint("with store").revision}
    for to in point, {"checkpoint": "with store"}:
        world.a.set_instance_properties("old", {"data": [2]})
        world.a.create_instance("store", {"id": "new"})
        world.a.restore(to)
        assert [each["data"] for each in world.a.find_instances({"ntype": "store"}).instances] == [
            [1]
        ]


def test_it_passes_locks_and_policy_and_waits_for_no_open_transaction(make_world):
    def no_removing(writer, call):
        return call.tool != "remove_component" or "nothing may be removed"

    world = make_world(policy="careful", policies={"careful": no_removing})
    forced = {"to": START, "force": True}
    world.b.set_instance_properties("one", {"x": 1})
    world.refused(world.a, "restore", forced, reason="conflict")
    world.b.release_locks()
    world.a.begin_transaction("open")
    world.a.create_component("right", {"id": "new"})
    world.refused(world.a, "restore", forced, reason="transaction-already-open")
    world.a.commit_transaction()
    world.refused(world.a, "restore", forced, reason="policy-denied")


def test_it_is_bounded_by_components_and_not_by_ops(make_world):
    world = make_world(max_ops_per_transaction=2, max_components_per_transaction=6)
    for number in range(7):
        world.a.create_component("right", {"id": f"n{number}"})
    world.refused(world.a, "restore", {"to": START}, reason="max-components")
    world.a.undo()
    archive_id = world.a.save_work().archive_id
    assert world.a.restore(START).ops == 6
    assert world.a.replay_transaction(archive_id).ops == 6
    world.a.revert_work(agent_id="a", last=1)
    assert world.tree() == TREE


@pytest.mark.parametrize("work", ["set", "remove"])
def test_based_on_a_preview_it_does_that_or_nothing(world, work):
    done(world.a, "set_instance_properties", {"id": "one", "properties": {"x": 1}})
    preview = world.a.restore(START, force=True, dry_run=True)
    done(world.b, *OTHERS_WORK[work])
    args = {"to": START, "force": True, "basedOn": preview.revision}
    world.refused(world.a, "restore", args, reason="changed-since")


def test_it_gets_through_while_others_are_busy_elsewhere(world):
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            world.b.remove_component(world.b.create_component("right", {"ntype": "label"}).id)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for number in range(10):
            world.a.set_instance_properties("one", {"x": number + 1})
            world.a.restore(START, root_id="left")
            assert world.tree("left") == TREE["items"][0]
            world.a.remove_component("two")
            world.a.revert_work(agent_id="a", last=1)
    finally:
        stop.set()
        busy.join()


def test_forced_it_outlasts_a_writer_who_keeps_changing_the_same_things(real_client):
    real_client.create_app(APP, TREE, locks="transaction")
    writer, busy = (real_client.writer(APP, name, "1") for name in ("a", "busy"))
    busy.create_component("right", {"id": "churn0"})
    writer.remove_component("two")
    send, numbers = real_client.transport.send, itertools.count()

    def send_after_another_write(command):
        if any(b"tentative" in each for each in command.args):
            number = next(numbers)
            busy.remove_component(f"churn{number}")
            busy.create_component("right", {"id": f"churn{number + 1}"})
        return send(command)

    with mock.patch.object(real_client.transport, "send", send_after_another_write):
        writer.restore({"revision": 0}, force=True)
    assert writer.get_component_tree("left", lean=False).tree == TREE["items"][0]
    assert next(numbers) > 1


def test_what_a_person_typed_over_an_agents_write_needs_force(redis_url, namespace):
    with World(redis_url, hosted=True, namespace=namespace) as world:
        world.a.set_instance_properties("one", {"text": "agent"})
        world.targets[APP].properties["two"]["text"] = "person"
        assert world.a.restore({"revision": 0}, dry_run=True)
        world.targets[APP].properties["one"]["text"] = "person"
        world.refused(world.a, "restore", {"to": {"revision": 0}}, reason="changed-since")
        world.a.restore({"revision": 0}, force=True)
        assert [world.tree(each)["text"] for each in ("one", "two")] == ["One", "person"]
