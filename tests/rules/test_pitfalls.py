"""Situations that other undo systems get wrong, each with its right outcome."""

import pytest

import takeback
from tests.support.servers import RedisServer
from tests.support.world import APP, TREE

PANEL = {"id": "panel", "ntype": "container", "items": [{"id": "title", "ntype": "label"}]}


def test_create_undo_redo_brings_the_same_id_back(world):
    world.a.create_component("right", PANEL)
    world.a.undo()
    assert world.tree() == TREE
    world.a.redo()
    assert world.tree("right")["items"] == [PANEL]


def test_remove_undo_redo_is_gone_again(world):
    world.a.remove_component("two")
    world.a.undo()
    world.a.redo()
    assert world.children("left") == ["one", "three"]


def test_a_removed_container_comes_back_whole_and_in_its_place(world):
    world.a.remove_component("left")
    assert world.children("root") == ["right"]
    world.a.undo()
    assert world.tree() == TREE


def test_a_create_without_ids_cycles_without_end(world):
    made = world.a.create_component("left", {"ntype": "container", "items": [{"ntype": "x"}]}, 1)
    built = world.tree()
    assert world.children("left") == ["one", made.id, "two", "three"]
    for _ in range(3):
        assert world.a.undo()
        assert world.tree() == TREE
        assert world.a.redo()
        assert world.tree() == built


def test_an_undo_with_one_target_gone_is_refused_whole_and_can_be_discarded(world):
    world.a.set_instance_properties("right", {"x": 1})
    with world.a.transaction("two sets") as tx:
        world.a.set_instance_properties("one", {"x": 1})
        world.a.set_instance_properties("two", {"x": 1})
    world.a.release_locks()
    world.b.remove_component("one")
    world.b.release_locks()
    answer = world.refused(world.a, "undo", reason="unresolvable-target")
    assert (answer["undone"], answer["componentId"]) == (False, "one")
    assert answer["changedBy"] == {"agentId": "b", "sessionId": "1"}
    world.a.discard_transaction(tx.tx_id)
    assert world.a.undo()
    assert "x" not in world.tree("right")
    assert world.tree("two")["x"] == 1


def test_one_op_past_the_cap_is_refused_and_the_batch_stays_open(make_world):
    world = make_world(max_ops_per_transaction=2)
    world.a.begin_transaction("batch")
    world.a.set_instance_properties("one", {"x": 1})
    world.a.set_instance_properties("one", {"x": 2})
    third = {"id": "two", "properties": {"x": 3}}
    world.refused(world.a, "set_instance_properties", third, reason="max-ops-per-transaction")
    assert world.a.commit_transaction().ops == 2


def test_an_oversized_set_is_refused_so_undo_takes_back_the_right_step(make_world):
    world = make_world(max_op_payload_bytes=1000)
    first = world.a.set_instance_properties("one", {"x": 1})
    large = {"id": "one", "properties": {"text": "é" * 600}}
    world.refused(world.a, "set_instance_properties", large, reason="max-op-payload-bytes")
    assert world.a.undo().tx_id == first.tx_id
    assert world.tree() == TREE


def test_a_later_edit_is_not_overwritten(world):
    world.a.set_instance_properties("one", {"text": "A"})
    world.a.release_locks()
    edit = world.b.set_instance_properties("one", {"text": "B"})
    world.b.release_locks()
    answer = world.refused(world.a, "undo", reason="changed-since")
    named = [answer[field] for field in ("componentId", "property", "expected", "found")]
    assert named == ["one", "text", "A", "B"]
    assert (answer["changedBy"]["agentId"], answer["changedIn"]) == ("b", edit.tx_id)


def test_undo_inside_an_open_batch_is_refused(world):
    world.a.set_instance_properties("one", {"x": 1})
    world.a.begin_transaction("batch")
    world.a.set_instance_properties("one", {"x": 2})
    world.refused(world.a, "undo", reason="transaction-already-open")


def test_a_new_property_is_absent_after_undo(world):
    world.a.set_instance_properties("two", {"badge": None})
    assert world.tree("two")["badge"] is None
    world.a.undo()
    assert world.a.get_instance_properties("two", ["badge", "text"]).properties == {"text": "Two"}


@pytest.mark.parametrize(
    "config",
    [{"id": "one"}, {"items": [{"id": "one"}]}, {"id": "new", "items": [{"id": "new"}]}],
)
def test_an_id_in_use_is_refused(world, config):
    args = {"parentId": "right", "config": config}
    world.refused(world.a, "create_component", args, reason="duplicate-id")


def test_only_the_writers_own_property_goes_back(world):
    world.a.set_instance_properties("one", {"x": 1})
    world.a.release_locks()
    world.b.set_instance_properties("one", {"y": 2})
    world.b.release_locks()
    world.a.undo()
    assert world.a.get_instance_properties("one", ["x", "y"]).properties == {"x": 0, "y": 2}


def test_a_child_that_another_writer_added_survives(world):
    world.a.create_component("right", PANEL)
    world.a.release_locks()
    world.b.create_component("panel", {"id": "theirs"})
    world.b.release_locks()
    answer = world.refused(world.a, "undo", reason="changed-since")
    assert (answer["componentId"], answer["property"]) == ("panel", "items")
    assert answer["changedBy"]["agentId"] == "b"


def test_no_orphan_comes_back_under_a_removed_parent(world):
    world.a.remove_component("one")
    world.a.release_locks()
    world.b.remove_component("left")
    world.b.release_locks()
    world.refused(world.a, "undo", reason="unresolvable-target")
    assert world.a.find_instances({"id": "one"}).instances == []


def test_a_batch_that_sets_twice_undoes_to_the_value_before_it(world):
    with world.a.transaction("twice"):
        world.a.set_instance_properties("one", {"x": 1})
        world.a.set_instance_properties("one", {"x": 2})
    world.a.undo()
    assert world.tree() == TREE


def test_a_batch_that_sets_and_removes_undoes_to_the_original(world):
    with world.a.transaction("set and remove"):
        world.a.set_instance_properties("one", {"x": 1})
        world.a.remove_component("one")
    world.a.undo()
    assert world.tree() == TREE


def test_an_empty_batch_is_no_step(world):
    written = world.a.set_instance_properties("one", {"x": 1})
    world.a.begin_transaction("nothing")
    assert world.a.call("commit_transaction")["reason"] == "empty-transaction"
    assert world.a.undo().tx_id == written.tx_id


def test_a_named_batch_keeps_its_name_id_and_provenance(world):
    with world.a.transaction("add a panel") as tx:
        world.a.create_component("right", PANEL)
    who = {"agentId": "a", "sessionId": "1"}
    before = world.a.list_transactions(), world.client.stacks(APP).stack_of(who)
    assert world.a.undo().tx_id == world.a.redo().tx_id == tx.tx_id
    assert (world.a.list_transactions(), world.client.stacks(APP).stack_of(who)) == before
    assert before[0].committed[0].name == "add a panel"
    op = before[1].committed[0].ops[0]
    assert (op["originWriter"], op["targetSubtreePath"]) == (who, ["root", "right", "panel"])


def test_undo_and_archives_outlive_a_restart_of_redis_and_every_node(tmp_path):
    with RedisServer(tmp_path) as server:
        with takeback.connect(server.url) as client:
            client.create_app(APP, TREE)
            writer = client.writer(APP, "a", "1")
            saved = writer.save_transaction(writer.remove_component("left").tx_id)
        server.restart()
        with takeback.connect(server.url) as client:
            writer = client.writer(APP, "a", "1")
            assert writer.undo()
            assert writer.get_component_tree(lean=False).tree == TREE
            assert writer.get_archive(saved.archive_id).archive.origin_writer == saved.origin_writer


def test_a_create_that_is_sent_again_makes_one_component(world):
    args = {"parentId": "right", "config": {"ntype": "label"}}
    first = world.a.call("create_component", args, request_id="r")
    other_node = world.connect().writer(APP, "a", "1")
    assert other_node.call("create_component", args, request_id="r") == first
    assert world.children("right") == [first["id"]]


def test_a_write_that_fails_after_admission_leaves_no_lock(make_world):
    world = make_world(max_reverse_payload_bytes=20)
    args = {"componentId": "left"}
    world.refused(world.a, "remove_component", args, reason="max-reverse-payload-bytes")
    assert world.b.set_instance_properties("left", {"x": 1})


def test_a_replay_that_is_refused_at_its_last_op_applies_and_locks_nothing(world):
    with world.a.transaction("three ops") as tx:
        world.a.create_component("right", PANEL)
        world.a.move_component("two", "right")
        world.a.set_instance_properties("one", {"x": 1})
    saved = world.a.save_transaction(tx.tx_id)
    world.a.undo()
    world.a.release_locks()
    world.b.set_instance_properties("one", {"y": 1})
    args = {"archiveId": saved.archive_id}
    answer = world.refused(world.a, "replay_transaction", args, reason="conflict")
    assert (answer["replayed"], answer["opIndex"]) == (False, 2)


def test_a_job_that_is_delivered_again_applies_once_even_after_its_session(world):
    saved = world.a.save_transaction(world.a.create_component("right", {"ntype": "x"}).tx_id)
    args = {"archiveId": saved.archive_id}
    first = world.b.call("replay_transaction", args, request_id="job:1")
    world.b.disconnect()
    assert world.b.call("replay_transaction", args, request_id="job:1") == first
    assert world.a.get_archive(saved.archive_id).archive.replay_count == 1
    world.a.delete_archive(saved.archive_id)
    assert world.b.call("replay_transaction", args, request_id="job:1") == first
    assert len(world.children("right")) == 2


@pytest.mark.parametrize("tool", ["get_archive", "replay_transaction", "delete_archive"])
def test_an_outage_is_not_a_missing_archive(tmp_path, tool):
    with (
        RedisServer(tmp_path) as server,
        takeback.connect(server.url, retry_timeout=0.05) as client,
    ):
        server.kill()
        with pytest.raises(takeback.Unavailable) as outage:
            client.writer(APP, "a", "1").call(tool, {"archiveId": "x"}, request_id="r")
    assert outage.value.request_id == "r"
