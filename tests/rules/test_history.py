import pytest

import takeback
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE


def set_x(writer, component, value):
    return writer.set_instance_properties(component, {"x": value}).tx_id


def every_entry(writer, **filters):
    page = writer.list_history(limit=2, **filters)
    entries = page.entries
    while page.cursor:
        page = writer.list_history(page.cursor, 2, **filters)
        entries += page.entries
    return entries


def test_every_kind_of_event_is_listed_newest_first_and_outlives_the_sweep(world):
    a = world.a
    first = set_x(a, "one", 1)
    a.undo()
    a.redo()
    replayed = a.replay_transaction(a.save_transaction(first).archive_id)
    a.revert_transaction(replayed.tx_id)
    for ending in (a.commit_transaction, a.rollback_transaction, a.abort_transaction):
        a.begin_transaction("named")
        set_x(a, "two", 1)
        set_x(a, "three", 1)
        ending()
    world.connect(transaction_timeout=0.01).writer(APP, "a", "1").begin_transaction("slow")
    wait_for(lambda: world.client.sweep().timed_out)
    a.disconnect()
    world.client.sweep()
    entries = every_entry(world.b)[::-1]
    assert [entry.event for entry in entries] == [
        "commit", "undo", "redo", "replay", "revert",
        "commit", "rollback", "abort", "timeout", "retire",
    ]  # fmt: skip
    assert (entries[5].name, entries[5].labels) == ("named", ["set x on two", "set x on three"])
    assert {entry.writer.agent_id for entry in entries} == {"a"}
    assert entries[4].revert_of == replayed.tx_id


def test_filters_by_component_agent_and_both(world):
    made = world.a.create_component("right", {"id": "box", "items": [{"id": "inner"}]}).tx_id
    world.a.release_locks()
    by = {"a": [made], "b": []}
    for value in range(3):
        for agent, writer in (("b", world.b), ("a", world.a)):
            by[agent].append(set_x(writer, "inner", value))
            set_x(writer, "one", value)
            writer.release_locks()

    def ids(**filters):
        return [entry.tx_id for entry in every_entry(world.b, **filters)][::-1]

    assert ids(component_id="inner", agent_id="a") == by["a"]
    assert ids(component_id="inner", agent_id="b") == by["b"]
    assert (len(ids(component_id="inner")), len(ids(agent_id="b"))) == (7, 6)
    assert ids(component_id="right") == ids(tx_id=made) == [made]
    assert ids(agent_id="nobody") == []


@pytest.mark.parametrize("ending", ["commit", "abort", "timeout", "disconnect", "expiry"])
def test_anyone_reverts_a_transaction_however_it_ended(world, ending):
    opened = world.a.begin_transaction("bad change")
    world.a.remove_component("left")
    brief = {"timeout": {"transaction_timeout": 0.01}, "expiry": {"session_ttl": 0.01}}
    last = world.connect(**brief.get(ending, {})).writer(APP, "a", "1")
    (world.a if ending == "expiry" else last).create_component("right", {"id": "junk"})
    last.heartbeat()
    if ending in brief:
        wait_for(lambda: world.b.list_history(tx_id=opened.tx_id).entries[0].state != "open")
    else:
        world.a.call(ending if ending == "disconnect" else f"{ending}_transaction")
    world.a.release_locks()
    changed = world.tree()
    reverted = world.b.revert_transaction(opened.tx_id)
    assert world.tree() == TREE
    assert world.b.undo().tx_id == reverted.tx_id != opened.tx_id
    assert world.tree() == changed


def test_a_revert_names_who_is_in_the_way_even_inside_an_open_transaction(world):
    old = set_x(world.a, "one", 1)
    world.a.disconnect()
    later = world.b.begin_transaction("still open").tx_id
    set_x(world.b, "one", 2)
    world.b.release_locks()
    answer = world.refused(world.a, "revert_transaction", {"txId": old}, reason="changed-since")
    assert (answer["changedBy"]["agentId"], answer["changedIn"]) == ("b", later)
    world.refused(world.a, "revert_transaction", {"txId": later}, reason="transaction-not-found")


def test_what_was_undone_is_not_applied_by_a_revert(world):
    tx_id = set_x(world.a, "one", 1)
    world.a.undo()
    world.refused(world.a, "revert_transaction", {"txId": tx_id}, reason="already-undone")


def test_a_dry_run_shows_before_and_after_and_changes_nothing(world):
    ops = [
        {
            "tool": "set_instance_properties",
            "args": {"id": "one", "properties": {"y": None}, "unset": ["x"]},
        },
        {"tool": "move_component", "args": {"componentId": "two", "parentId": "right"}},
        {"tool": "remove_component", "args": {"componentId": "three"}},
        {"tool": "create_component", "args": {"parentId": "left", "config": {"id": "new"}}},
    ]
    before = world.state()
    three = TREE["items"][0]["items"][2]
    assert world.a.apply(ops, dry_run=True).changes == [
        {"kind": "set", "id": "one", "property": "y", "after": None},
        {"kind": "set", "id": "one", "property": "x", "before": 0},
        {
            "kind": "move",
            "id": "two",
            "before": {"parentId": "left", "index": 1},
            "after": {"parentId": "right", "index": 0},
        },
        {"kind": "remove", "id": "three", "parentId": "left", "index": 1, "before": three},
        {"kind": "insert", "id": "new", "parentId": "left", "index": 1, "after": {"id": "new"}},
    ]
    assert world.state() == before


def test_retention_is_bounded_in_bytes_and_a_reader_that_fell_behind_is_told(make_world):
    world = make_world(journal_max_bytes=20_000)
    feed = world.client.watch(APP, timeout=0)
    cursor = next(feed).cursor
    ids = [set_x(world.a, "one", str(n) * 500) for n in range(40)]
    assert 10_000 < world.client.describe_app(APP).journal_bytes <= 20_000
    kept = [entry.tx_id for entry in every_entry(world.a)][::-1]
    assert 3 < len(kept) < 20 and kept == ids[-len(kept) :]
    assert [each.tx_id for each in every_entry(world.a, component_id="one")][::-1] == kept
    world.refused(world.a, "revert_transaction", {"txId": ids[0]}, reason="transaction-not-found")
    assert world.a.save_transaction(ids[0])  # still on the stack
    for reader in (feed, world.client.watch(APP, cursor)):
        with pytest.raises(takeback.FellBehind):
            next(reader)


def test_anyone_can_save_a_commit_a_replay_or_a_revert_after_its_session(world):
    created = world.a.create_component("right", {"ntype": "label"})
    replayed = world.a.replay_transaction(world.a.save_transaction(created.tx_id).archive_id)
    reverted = world.a.revert_transaction(world.a.set_instance_properties("one", {"x": 1}).tx_id)
    world.a.disconnect()
    for made in (created, replayed, reverted):
        (entry,) = world.b.list_history(tx_id=made.tx_id).entries
        archive_id = world.b.save_transaction(made.tx_id).archive_id
        assert world.b.get_archive(archive_id).archive.committed_at == entry.at
