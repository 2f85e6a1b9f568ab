import pytest

from tests.support.waiting import wait_for
from tests.support.world import APP

X = {"x": 1}


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("set_instance_properties", {"id": "left", "properties": X}),
        ("set_instance_properties", {"id": "root", "properties": X}),
        ("set_instance_properties", {"id": "one", "properties": X}),
        ("remove_component", {"componentId": "one"}),
        ("create_component", {"parentId": "left", "config": {}}),
        ("create_component", {"parentId": "one", "config": {}}),
        ("move_component", {"componentId": "right", "parentId": "left"}),
        ("move_component", {"componentId": "one", "parentId": "right"}),
        ("call_method", {"id": "one", "method": "destroy", "args": [True]}),
    ],
)
def test_a_write_holds_its_subtree(world, tool, args):
    world.a.set_instance_properties("left", X)
    answer = world.refused(world.b, tool, args, reason="conflict")
    assert answer["heldBy"] == {"agentId": "a", "sessionId": "1"}
    assert world.a.release_locks().released == 1
    assert world.b.call(tool, args)["ok"]


def test_two_agents_build_side_by_side_in_one_container(world):
    for number in range(2):
        world.a.create_component("right", {"id": f"a{number}"})
        world.b.create_component("right", {"id": f"b{number}"}, 0)
    world.b.move_component("one", "right")
    assert world.a.undo() and world.a.undo()
    assert world.children("right") == ["b1", "b0", "one"]
    assert world.b.undo()


def test_another_session_of_the_same_agent_is_another_writer(world):
    world.a.set_instance_properties("one", X)
    second = world.client.writer(APP, "a", "2")
    world.refused(second, "remove_component", {"componentId": "one"}, reason="conflict")
    assert not second.undo()


def test_locks_follow_a_moved_subtree(world):
    world.a.create_component("one", {"id": "inner"})
    world.a.move_component("one", "right")
    assert world.b.set_instance_properties("left", X)
    for held in ("right", "inner"):
        args = {"id": held, "properties": X}
        world.refused(world.b, "set_instance_properties", args, reason="conflict")


def test_a_removed_component_stays_held_so_that_its_undo_works(world):
    world.a.remove_component("one")
    world.refused(world.b, "remove_component", {"componentId": "left"}, reason="conflict")
    again = {"parentId": "right", "config": {"id": "one"}}
    world.refused(world.b, "create_component", again, reason="conflict")
    assert world.a.undo()


def test_another_writers_lock_is_found_among_many_of_ones_own(world):
    creates = [{"parentId": "right", "config": {"id": f"a{n:02}"}} for n in range(30)]
    world.a.apply([{"tool": "create_component", "args": args} for args in creates])
    world.b.create_component("right", {"id": "z"})
    world.refused(world.a, "remove_component", {"componentId": "right"}, reason="conflict")


@pytest.mark.parametrize("tool", ["undo", "redo", "rollback_transaction", "revert_transaction"])
def test_force_never_overrides_a_lock(world, tool):
    if tool == "rollback_transaction":
        world.a.begin_transaction("open")
    written = world.a.set_instance_properties("one", X)
    if tool == "redo":
        world.a.undo()
    world.a.release_locks()
    world.b.set_instance_properties("left", X)
    args = {"force": True} | ({"txId": written.tx_id} if tool == "revert_transaction" else {})
    world.refused(world.a, tool, args, reason="conflict")


def test_undo_is_admitted_on_the_path_that_the_tree_has_now(world):
    world.a.set_instance_properties("one", X)
    world.a.release_locks()
    world.b.move_component("one", "right")
    world.b.release_locks()
    world.b.set_instance_properties("right", X)
    world.refused(world.a, "undo", reason="conflict")
    world.b.release_locks()
    world.b.set_instance_properties("left", X)
    assert world.a.undo()


def test_a_lease_ends_without_the_sweep_and_heartbeats_do_not_extend_it(make_world):
    world = make_world(lock_ttl=0.2)
    world.a.set_instance_properties("one", X)
    world.a.set_instance_properties("right", X)
    args = {"id": "left", "properties": X}
    wait_for(lambda: world.a.heartbeat() and world.b.call("set_instance_properties", args)["ok"])
    assert len(world.a.list_transactions().committed) == 2


def test_a_lease_that_has_ended_does_not_come_back_with_the_next_write(make_world):
    world = make_world()
    world.connect(lock_ttl=0.05).writer(APP, "a", "1").set_instance_properties("one", X)
    wait_for(lambda: not world.locks())
    world.a.set_instance_properties("right", X)
    assert world.locks() == {("a", "right")}


def test_the_ids_inside_a_removed_subtree_stay_taken_until_the_locks_are_released(world):
    saved = world.a.save_transaction(world.a.create_component("one", {"id": "inner"}).tx_id)
    world.a.release_locks()
    world.a.remove_component("left")
    again = {"parentId": "right", "config": {"id": "two"}}
    assert world.refused(world.b, "create_component", again, reason="conflict")["lockedId"] == "two"
    assert "inner" in world.b.replay_transaction(saved.archive_id, {"one": "right"}).id_map
    assert world.a.undo() and world.a.redo()
    assert world.a.release_locks().released == 1
    assert world.b.call("create_component", again)["ok"]
