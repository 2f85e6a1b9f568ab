"""Reading and comparing at points, and what a bad point is told."""

import time

import pytest

from tests.past.activity import trim_journal
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE

START = {"revision": 0}


def text_at(world, point):
    return world.onlooker.get_instance_properties("one", ["text"], at=point).properties["text"]


def test_a_time_means_the_last_change_up_to_it(world):
    times = []
    for text in "abc":
        world.a.set_instance_properties("one", {"text": text})
        times.append(world.a.list_history(limit=1).entries[0].at)
        wait_for(lambda: time.time() * 1000 > times[-1] + 2)
    assert [text_at(world, {"time": at}) for at in times] == ["a", "b", "c"]
    assert [text_at(world, {"time": at - 1}) for at in times] == ["One", "a", "b"]
    assert text_at(world, {"time": 0}) == "One"
    assert text_at(world, {"time": time.time() * 1000}) == "c"


@pytest.mark.parametrize("point", [START, {"checkpoint": "start"}])
def test_reads_of_the_past_take_the_options_of_the_present(world, point):
    reader = world.onlooker

    def reads(**at):
        return [
            reader.get_component_tree(**at),
            reader.get_component_tree("left", 1, False, **at),
            reader.get_component_tree(depth=2, lean=False, **at),
            reader.get_instance_properties("two", ["id", "parentId", "text", "none"], **at),
        ]

    reader.create_checkpoint("start")
    before = reads()
    world.a.move_component("two", "right")
    world.a.remove_component("left")
    world.a.create_component("root", {"id": "new"})
    assert reads(at=point) == before
    assert world.client.mirror_at(APP, point).tree == TREE
    mirror, changes = world.client.look_back(APP, point)
    assert mirror.tree == TREE
    assert changes == world.client.writer(APP, "reader", "s").diff_tree(point).changes != []
    answer = world.refused(
        reader, "get_component_tree", {"rootId": "new", "at": point}, reason="unresolvable-target"
    )
    assert "at that point" in answer["message"]


def test_a_diff_is_net_and_in_the_form_of_a_dry_run(world):
    for text in "ab":
        world.a.set_instance_properties("one", {"text": text})
    world.a.create_component("right", {"id": "brief"})
    world.a.remove_component("brief")
    halfway = {"revision": world.a.move_component("three", "right").revision}
    world.a.remove_component("two")

    moved = {"before": {"parentId": "left", "index": 2}, "after": {"parentId": "right", "index": 0}}
    assert world.b.diff_tree(START, halfway).changes == [
        {"kind": "move", "id": "three", **moved},
        {"kind": "set", "id": "one", "property": "text", "before": "One", "after": "b"},
    ]
    removed = {"parentId": "left", "index": 1, "before": TREE["items"][0]["items"][1]}
    assert world.b.diff_tree(halfway).changes == [{"kind": "remove", "id": "two", **removed}]
    assert world.b.diff_tree(halfway, halfway).changes == []
    assert [each["id"] for each in world.b.diff_tree(START, root_id="one").changes] == ["one"]


def test_the_history_takes_points(world):
    ids = [world.a.set_instance_properties("one", {"x": 1}).tx_id]
    world.a.create_checkpoint("middle")
    ids += [world.a.set_instance_properties("one", {"x": 2}).tx_id]
    middle = {"checkpoint": "middle"}
    assert [each.tx_id for each in world.a.list_history(since=middle).entries] == ids[1:]
    assert [each.tx_id for each in world.a.list_history(until=middle).entries] == ids[:1]


@pytest.mark.parametrize(
    ("point", "reason", "advice"),
    [
        ({"revision": 99}, "invalid-arguments", "revision 0"),
        ({"time": 10**14}, "invalid-arguments", "future"),
        ({"checkpoint": "strat"}, "checkpoint-not-found", "'start'"),
        ({"revision": -1}, "invalid-arguments", "revision"),
        ({"time": float("nan")}, "invalid-arguments", "time"),
        ({}, "invalid-arguments", "exactly one"),
        ({"revision": 0, "time": 1}, "invalid-arguments", "exactly one"),
        ("10m", "invalid-arguments", "object"),
    ],
)
def test_a_bad_point_is_told_what_would_work(client, point, reason, advice):
    client.create_app("app", TREE)
    writer = client.writer("app", "a", "1")
    writer.create_checkpoint("start")
    fields = {"get_component_tree": "at", "diff_tree": "since", "restore": "to"}
    fields |= dict.fromkeys(["revert_work", "save_work", "list_history"], "since")
    for tool, field in fields.items():
        answer = writer.call(tool, {field: point})
        assert (answer["reason"], advice in answer["message"]) == (reason, True), answer


def test_a_trimmed_point_names_the_oldest_that_works(world):
    world.a.create_checkpoint("start")
    world.a.set_instance_properties("one", {"text": "kept"})
    world.a.release_locks()
    trim_journal(world)
    for point in START, {"time": 0}:
        answer = world.refused(world.a, "restore", {"to": point}, reason="history-trimmed")
        assert str(answer["oldestRevision"]) in answer["message"]
        assert text_at(world, {"revision": answer["oldestRevision"]}) == "kept"
        assert text_at(world, {"time": answer["oldestTime"]}) == "kept"
    since_start = {"since": {"checkpoint": "start"}}
    world.refused(world.a, "revert_work", since_start, reason="history-trimmed")
    world.refused(world.a, "save_work", {}, reason="history-trimmed")
