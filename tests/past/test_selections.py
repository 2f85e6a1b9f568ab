"""`revert_work` and `save_work`."""

import pytest

from tests.support.world import APP, TREE


def put(writer, name, value=1, component_id="one", **more):
    op = {
        "tool": "set_instance_properties",
        "args": {"id": component_id, "properties": {name: value}},
    }
    answer = writer.apply([op], **more)
    writer.release_locks()
    return answer


def test_one_agents_work_is_taken_back_in_one_undoable_step(world):
    made = [put(world.a, "p").tx_id, world.a.remove_component("two").tx_id]
    world.a.begin_transaction("abandoned")
    made.append(world.a.create_component("right", {"id": "new"}).tx_id)
    world.a.disconnect()
    put(world.a, "undone")
    world.a.undo()
    world.a.release_locks()
    put(world.b, "q")
    before = world.tree()

    reverted = world.onlooker.revert_work(agent_id="a", request_id="once")
    assert (reverted.transactions, reverted.skipped) == (made[::-1], [])
    assert [each["property"] for each in world.b.diff_tree({"revision": 0}).changes] == ["q"]
    assert world.onlooker.revert_work(agent_id="a", request_id="once") == reverted
    world.refused(world.onlooker, "revert_work", {"agentId": "a"}, reason="nothing-to-undo")
    world.onlooker.undo()
    assert world.tree() == before


def test_each_part_of_a_selection_narrows_it(world):
    other_session = world.client.writer(APP, "a", "2")
    first = put(world.a, "p", meta={"turn": 1, "trace": "t"})
    second = put(other_session, "q", meta={"turn": 2, "trace": "t"})
    third = put(world.b, "r")

    def selected(**selection):
        return world.onlooker.revert_work(**selection, dry_run=True).transactions

    assert selected(session_id="1") == [third.tx_id, first.tx_id]
    assert selected(agent_id="a", session_id="2") == selected(meta={"turn": 2}) == [second.tx_id]
    assert selected(meta={"trace": "t"}, last=1) == [second.tx_id]
    since, until = {"revision": first.revision}, {"revision": second.revision}
    assert selected(since=since, until=until) == [second.tx_id]
    assert world.a.save_work(agent_id="a").meta == {"trace": "t"}
    for nothing in {}, {"meta": {}}, {"force": True}:
        world.refused(world.onlooker, "revert_work", nothing, reason="invalid-arguments")


def test_last_walks_back_and_undo_walks_forward(world):
    trees = [world.tree()]
    for number, writer in enumerate([world.a, world.b, world.a]):
        put(writer, "x", number + 1)
        trees.append(world.tree())
    for tree in trees[-2::-1]:
        world.onlooker.revert_work(last=1)
        assert world.tree() == tree
    world.refused(world.onlooker, "revert_work", {"last": 1}, reason="nothing-to-undo")
    for tree in trees[1:]:
        world.onlooker.undo()
        assert world.tree() == tree


def test_last_walks_past_a_transaction_that_changed_nothing(world):
    put(world.a, "x", 1)
    empty = world.a.replace_component("right", world.tree("right"))
    assert world.onlooker.revert_work(last=1).transactions == [empty.tx_id]
    world.onlooker.revert_work(last=1)
    assert world.tree() == TREE


def test_work_that_passed_through_an_undone_component_is_taken_back(world):
    world.b.create_component("right", {"id": "brief"})
    world.b.release_locks()
    moves = [world.a.move_component("one", parent).tx_id for parent in ("brief", "two")]
    world.a.release_locks()
    world.b.undo()
    world.b.release_locks()
    before = world.tree()

    reverted = world.onlooker.revert_work(agent_id="a")
    assert (world.tree(), reverted.transactions) == (TREE, moves[::-1])
    assert world.a.list_history().entries[0].revert_of_all == moves[::-1]
    world.onlooker.undo()
    assert world.tree() == before
    world.onlooker.release_locks()
    world.b.redo()
    assert world.children("right") == ["brief"]


def test_interleaved_transactions_are_taken_back_in_the_order_of_their_writes(world):
    world.a.begin_transaction("first to write, last to commit")
    world.a.remove_component("two")
    world.a.release_locks()
    world.b.create_component("right", {"id": "two"})
    world.b.release_locks()
    world.a.commit_transaction()
    world.onlooker.revert_work(since={"revision": 0})
    assert world.tree() == TREE


@pytest.mark.parametrize("force", [False, True])
def test_what_a_forced_undo_overwrote_does_not_bring_the_undone_value_back(world, force):
    put(world.a, "x", 1)
    put(world.b, "x", 2)
    world.a.undo(force=True)
    world.a.release_locks()
    world.refused(world.onlooker, "revert_work", {"last": 1}, reason="changed-since")
    world.onlooker.revert_work(since={"revision": 0}, force=force)
    assert world.tree() == TREE


@pytest.mark.parametrize(
    ("meanwhile", "is_refused"),
    [("removal", True), ("undo", True), ("revert", True), ("older undo", False), ("slip", False)],
)
def test_a_revert_based_on_its_dry_run_takes_back_that_or_nothing(world, meanwhile, is_refused):
    put(world.a, "p")
    newest = put(world.b, "q", component_id="two")
    args = {"last": 1, "basedOn": world.onlooker.revert_work(last=1, dry_run=True).revision}
    {
        "removal": lambda: world.b.remove_component("three"),
        "undo": world.b.undo,
        "revert": lambda: world.a.revert_transaction(newest.tx_id),
        "older undo": world.a.undo,
        "slip": lambda: (put(world.a, "r"), world.a.undo()),
    }[meanwhile]()
    world.a.release_locks()
    world.b.release_locks()
    if is_refused:
        world.refused(world.onlooker, "revert_work", args, reason="changed-since")
    else:
        assert world.onlooker.call("revert_work", args)["transactions"] == [newest.tx_id]


def test_work_that_others_built_on_is_refused_skipped_or_forced(world):
    put(world.a, "p")
    put(world.a, "q")
    put(world.b, "p", 2)
    operator = world.onlooker
    answer = world.refused(operator, "revert_work", {"agentId": "a"}, reason="changed-since")
    assert [each["property"] for each in answer["conflicts"]] == ["p"]
    assert len(operator.revert_work(agent_id="a", force=True, dry_run=True).changes) == 2
    (skipped,) = operator.revert_work(agent_id="a", on_conflict="skip").skipped
    assert (skipped["property"], skipped["changedBy"]["agentId"]) == ("p", "b")
    assert operator.get_instance_properties("one", ["p", "q"]).properties == {"p": 2}


def test_an_agents_revert_of_its_own_work_does_not_bring_that_back(world):
    world.a.revert_transaction(world.a.create_component("right", {"id": "new"}).tx_id)
    put(world.a, "p")
    assert world.a.save_work(agent_id="a").op_count == 1
    world.onlooker.revert_work(agent_id="a")
    assert world.tree() == TREE


def test_what_a_forced_revert_overwrote_is_taken_back_in_its_turn(world):
    first = put(world.a, "p", 1)
    put(world.b, "p", 2)
    world.b.revert_transaction(first.tx_id, force=True)
    world.b.release_locks()
    world.onlooker.revert_work(since={"revision": 0})
    assert world.tree() == TREE


def test_what_was_undone_and_redone_since_a_point_is_not_new_work(world):
    since = {"revision": put(world.a, "p").revision}
    world.a.undo()
    world.a.redo()
    newer = put(world.a, "q")
    assert world.onlooker.revert_work(since=since).transactions == [newer.tx_id]


@pytest.mark.parametrize("force", [False, True])
def test_a_revert_and_its_target_are_no_obstacle_to_the_rest(world, force):
    world.a.revert_transaction(put(world.a, "p").tx_id)
    other = put(world.a, "q")
    put(world.b, "p", 2)
    assert world.onlooker.revert_work(agent_id="a", force=force).transactions == [other.tx_id]
    assert world.onlooker.get_instance_properties("one", ["p", "q"]).properties == {"p": 2}


def test_an_archive_has_the_net_effect_of_the_selection_alone(world):
    world.a.create_component("right", {"id": "new", "text": "draft"})
    put(world.a, "text", "final", "new")
    put(world.b, "theirs", 1, "new")
    world.a.remove_component(world.a.create_component("left", {"id": "brief"}).id)
    world.b.begin_transaction("open")
    world.b.set_instance_properties("two", {"open": True})

    preview = world.onlooker.save_work(agent_id="a", dry_run=True)
    assert (preview.saved, len(preview.changes), world.a.list_archives().total) == (False, 1, 0)
    saved = world.onlooker.save_work(agent_id="a", name="widget")
    (op,) = world.a.get_archive(saved.archive_id).archive.ops
    assert op.forward.args == {"parentId": "right", "config": {"id": "new", "text": "final"}}
    assert (saved.name, saved.origin_writer.agent_id) == ("widget", "a")
    assert world.onlooker.save_work().op_count == 1


def test_no_work_and_work_that_cancels_out_are_not_saved(world):
    world.refused(world.a, "save_work", {}, reason="empty-transaction")
    put(world.a, "x", 1)
    put(world.a, "x", 0)
    world.refused(world.a, "save_work", {}, reason="empty-transaction")
