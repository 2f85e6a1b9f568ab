import pytest

import takeback
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE


def set_x(writer, value, component="one"):
    return writer.set_instance_properties(component, {"x": value}).tx_id


def stacks(writer):
    listed = writer.list_transactions()
    return [[entry.tx_id for entry in stack] for stack in (listed.committed, listed.redo)]


def test_a_commit_clears_redo_and_evicts_the_oldest(make_world):
    world = make_world(max_stack_depth=2)
    ids = [set_x(world.a, value) for value in (1, 2, 3)]
    assert stacks(world.a) == [ids[1:], []]
    world.a.undo()
    assert stacks(world.a) == [[ids[1]], [ids[2]]]
    newest = set_x(world.a, 4)
    assert stacks(world.a) == [[ids[1], newest], []]


@pytest.mark.parametrize(
    "ending", ["abort_transaction", "rollback_transaction", "commit_transaction"]
)
def test_a_transaction_that_is_not_recorded_leaves_redo_alone(world, ending):
    undone = set_x(world.a, 1)
    world.a.undo()
    world.a.begin_transaction("dropped")
    if ending != "commit_transaction":
        set_x(world.a, 5, "two")
    world.a.call(ending)
    assert world.a.list_transactions().open is None
    assert stacks(world.a) == [[], [undone]]
    assert ("x" in world.tree("two")) == (ending == "abort_transaction")


@pytest.mark.parametrize(
    ("tool", "args", "flag"),
    [
        ("undo", {}, "undone"),
        ("redo", {}, "redone"),
        ("begin_transaction", {"name": "second"}, "opened"),
        ("replay_transaction", None, "replayed"),
    ],
)
def test_what_an_open_transaction_rules_out(world, tool, args, flag):
    archive = {"archiveId": world.a.save_transaction(set_x(world.a, 1)).archive_id}
    opened = world.a.begin_transaction("first")
    args = archive if args is None else args
    answer = world.refused(world.a, tool, args, reason="transaction-already-open")
    assert (answer[flag], answer["txId"]) == (False, opened.tx_id)


@pytest.mark.parametrize(
    ("tool", "args", "reason"),
    [
        ("commit_transaction", {}, "no-open-transaction"),
        ("abort_transaction", {}, "no-open-transaction"),
        ("rollback_transaction", {}, "no-open-transaction"),
        ("undo", {}, "nothing-to-undo"),
        ("redo", {}, "nothing-to-redo"),
        ("begin_transaction", {}, "name-required"),
        ("begin_transaction", {"name": " \t"}, "name-required"),
        ("begin_transaction", {"name": "n" * 201}, "max-label-length"),
        ("discard_transaction", {"txId": "none"}, "transaction-not-found"),
        ("save_transaction", {"txId": "none"}, "transaction-not-found"),
        ("apply", {"ops": []}, "empty-transaction"),
    ],
)
def test_refusals_with_nothing_to_work_on(world, tool, args, reason):
    world.refused(world.a, tool, args, reason=reason)


def test_a_name_used_twice_gives_two_ids(world):
    for value in (1, 2):
        with world.a.transaction("same"):
            set_x(world.a, value)
    assert len(set(stacks(world.a)[0])) == 2


def test_any_node_serves_a_writers_next_call(world):
    nodes = [world.connect().writer(APP, "a", "1") for _ in range(4)]
    opened = nodes[0].begin_transaction("handed on")
    assert set_x(nodes[1], 1) == opened.tx_id
    listed = nodes[2].list_transactions().open
    assert (listed.name, listed.status, listed.labels) == ("handed on", "open", ["set x on one"])
    assert nodes[2].commit_transaction().ops == 1
    assert nodes[3].undo().tx_id == opened.tx_id


def test_the_block_rolls_back_on_an_exception(world):
    with pytest.raises(KeyError), world.a.transaction("fails"):
        world.a.remove_component("left")
        raise KeyError
    assert world.tree() == TREE
    assert world.a.list_transactions().open is None


def test_a_block_that_cannot_roll_back_says_so_and_leaves_nothing_open(world):
    with pytest.raises(KeyError) as raised, world.a.transaction("fails"):
        set_x(world.a, 1)
        world.a.release_locks()
        set_x(world.b, 2)
        raise KeyError
    assert "could not be rolled back" in raised.value.__notes__[0]
    assert world.a.list_transactions().open is None


def test_apply_is_one_transaction_or_part_of_the_open_one(world):
    ops = [
        {"tool": "create_component", "args": {"parentId": "right", "config": {"id": "box"}}},
        {"tool": "move_component", "args": {"componentId": "one", "parentId": "box"}},
        {"tool": "call_method", "args": {"id": "box", "method": "add", "args": [{"ntype": "x"}]}},
        {"tool": "create_instance", "args": {"className": "Store", "config": {"id": "store"}}},
        {"tool": "remove_component", "args": {"componentId": "left"}},
    ]
    applied = world.a.apply(ops, "rebuild")
    added = world.children("box")[1]
    assert [each.get("id") for each in applied.results] == ["box", None, added, "store", None]
    assert world.a.find_instances({"className": "Store"}).instances[0]["id"] == "store"
    assert world.a.undo().reverted == 5
    assert (world.tree(), world.a.find_instances({"id": "store"}).instances) == (TREE, [])
    with world.a.transaction("outer") as tx:
        set_x(world.a, 1, "right")
        assert world.a.apply(ops).tx_id == tx.tx_id
    assert world.a.undo().reverted == 6


def test_apply_is_all_or_nothing(world):
    ops = [
        {"tool": "set_instance_properties", "args": {"id": "one", "properties": {"x": 1}}},
        {"tool": "move_component", "args": {"componentId": "two", "parentId": "right"}},
        {"tool": "remove_component", "args": {"componentId": "left"}},
        {"tool": "set_instance_properties", "args": {"id": "one", "properties": {"x": 2}}},
    ]
    answer = world.refused(world.a, "apply", {"ops": ops}, reason="unresolvable-target")
    assert answer["opIndex"] == 3


@pytest.mark.parametrize("tool", ["remove_component", "commit_transaction", "undo"])
def test_a_timeout_is_reported_once_and_touches_no_tree(make_world, tool):
    world = make_world()
    set_x(world.a, 1, "right")
    opened = world.a.begin_transaction("slow")
    set_x(world.connect(transaction_timeout=0.05).writer(APP, "a", "1"), 1)
    wait_for(lambda: world.a.list_transactions().open is None)
    args = {"componentId": "two"} if tool == "remove_component" else {}
    assert (
        world.refused(world.a, tool, args, reason="transaction-timed-out")["txId"] == opened.tx_id
    )
    assert world.tree("one")["x"] == 1
    assert world.a.call(tool, args).get("reason") in (None, "no-open-transaction")


def test_a_request_id_gives_the_first_answer_and_is_bound_to_its_arguments(world):
    args = {"id": "one", "properties": {"x": 1, "y": 2}}
    first = world.a.call("set_instance_properties", args, request_id="r1")
    undone = world.a.call("undo", request_id="r2")
    again = world.a.set_instance_properties("one", {"y": 2, "x": 1}, request_id="r1")
    assert again.tx_id == first["txId"]
    assert world.a.call("undo", request_id="r2") == undone
    assert world.a.call("redo", request_id="r2")["reason"] == "request-id-reused"
    with pytest.raises(takeback.Refused) as refusal:
        world.a.set_instance_properties("one", {"x": 3}, request_id="r1")
    assert refusal.value.reason == "request-id-reused"
    assert world.tree() == TREE
    assert world.b.call("remove_component", {"componentId": "right"}, request_id="r1")["ok"]


def test_a_resent_refusal_stays_a_refusal(world):
    set_x(world.b, 1)
    args = {"componentId": "one"}
    first = world.a.call("remove_component", args, request_id="r")
    world.b.release_locks()
    assert world.a.call("remove_component", args, request_id="r") == first
    assert first["reason"] == "conflict"


def test_a_block_whose_session_has_ended_writes_no_more(world):
    with pytest.raises(takeback.Refused, match="has ended") as raised, world.a.transaction("cut"):
        set_x(world.a, 1)
        world.connect().writer(APP, "a", "1").disconnect()
        set_x(world.a, 2)
    assert "its changes stay" in raised.value.__notes__[0]
    assert world.tree("one")["x"] == 1
    assert set_x(world.a, 3)


def test_a_default_that_is_spelt_out_is_the_same_request(world):
    set_x(world.a, 1)
    first = world.a.call("undo", request_id="r")
    assert world.a.call("undo", {"force": False}, request_id="r") == first
