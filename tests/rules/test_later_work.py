"""Nobody's later work is lost, and what is not in the way does not block."""

import pytest

from tests.support.world import TREE

PANEL = {"id": "panel", "x": 1, "items": [{"id": "p1", "x": 1}, {"id": "p2"}]}


def as_b(world, tool, args):
    world.a.release_locks()
    assert world.b.call(tool, args)["ok"]
    world.b.release_locks()


@pytest.mark.parametrize(
    ("tool", "args", "named"),
    [
        ("set_instance_properties", {"id": "p1", "properties": {"x": 2}}, ("p1", "x")),
        ("set_instance_properties", {"id": "p2", "properties": {"new": None}}, ("p2", "new")),
        ("set_instance_properties", {"id": "panel", "unset": ["x"]}, ("panel", "x")),
        ("create_component", {"parentId": "p1", "config": {}}, ("p1", "items")),
        ("move_component", {"componentId": "one", "parentId": "p2"}, ("p2", "items")),
        (
            "move_component",
            {"componentId": "p2", "parentId": "panel", "index": 0},
            ("panel", "items"),
        ),
        ("move_component", {"componentId": "panel", "parentId": "left"}, ("panel", "parentId")),
        ("remove_component", {"componentId": "p2"}, ("panel", "items")),
    ],
)
@pytest.mark.parametrize("vanishing_by", ["undo", "redo"])
def test_a_subtree_that_has_changed_does_not_vanish(world, vanishing_by, tool, args, named):
    world.a.create_component("right", PANEL)
    if vanishing_by == "redo":
        world.a.remove_component("panel")
        world.a.undo()
    as_b(world, tool, args)
    answer = world.refused(world.a, vanishing_by, reason="changed-since")
    assert (answer["componentId"], answer["property"]) == named
    assert answer["changedBy"]["agentId"] == "b"
    assert world.a.call(vanishing_by, {"force": True})["ok"]
    assert world.a.find_instances({"id": "panel"}).instances == []


@pytest.mark.parametrize(("mine", "theirs"), [(1, True), (1, 1.0), ({}, []), (2**63, 2**63 + 1)])
def test_values_that_only_look_alike_are_a_change(world, mine, theirs):
    world.a.set_instance_properties("one", {"x": mine})
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": theirs}})
    world.refused(world.a, "undo", reason="changed-since")


def test_an_equal_value_that_another_writer_has_set_is_later_work(world):
    world.a.set_instance_properties("one", {"x": {"a": [1, {"p": '"}', "q": 2}], "b\\": None}})
    same = {"b\\": None, "a": [1, {"q": 2, "p": '"}'}]}
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": same}})
    world.refused(world.a, "undo", reason="changed-since")


def test_the_order_of_a_list_is_a_change(world):
    world.a.set_instance_properties("one", {"x": {"a": [1, 2]}})
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": {"a": [2, 1]}}})
    world.refused(world.a, "undo", reason="changed-since")


def test_a_change_that_was_taken_back_is_not_in_the_way(world):
    world.a.create_component("right", PANEL)
    as_b(world, "set_instance_properties", {"id": "panel", "properties": {"y": 1}, "unset": ["x"]})
    world.b.undo()
    world.b.release_locks()
    assert world.a.undo()


def test_redo_does_not_overwrite_and_a_forced_one_can_be_undone(world):
    world.a.set_instance_properties("one", {"x": 1})
    world.a.undo()
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": 2}})
    world.refused(world.a, "redo", reason="changed-since")
    world.a.redo(force=True)
    assert world.tree("one")["x"] == 1
    world.a.undo()
    assert world.tree("one")["x"] == 2


def test_what_a_forced_undo_overwrote_is_in_the_history(world):
    world.a.set_instance_properties("one", {"x": 1})
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": 2}})
    world.a.undo(force=True)
    assert world.tree() == TREE
    (change,) = world.a.list_history(limit=1, changes=True).entries[0].changes
    assert (change["before"], change["after"]) == (2, 0)
    world.a.redo()
    assert world.tree("one")["x"] == 2


def test_a_later_move_is_not_undone(world):
    world.a.move_component("one", "left", 2)
    as_b(world, "move_component", {"componentId": "one", "parentId": "left", "index": 1})
    assert world.refused(world.a, "undo", reason="changed-since")["property"] == "index"
    as_b(world, "move_component", {"componentId": "one", "parentId": "right"})
    assert world.refused(world.a, "undo", reason="changed-since")["property"] == "parentId"


def test_new_siblings_do_not_block_the_undo_of_a_move(world):
    world.a.move_component("one", "left", 1)
    for index in (0, 2, 4):
        as_b(world, "create_component", {"parentId": "left", "config": {}, "index": index})
    assert world.a.undo()
    known = [each for each in world.children("left") if not each.startswith("tb-")]
    assert known == ["one", "two", "three"]


def test_an_undo_never_makes_a_cycle(world):
    world.a.move_component("one", "right")
    as_b(world, "move_component", {"componentId": "left", "parentId": "one"})
    world.refused(world.a, "undo", {"force": True}, reason="changed-since")


def test_an_id_that_was_taken_meanwhile_is_not_duplicated(world):
    world.a.remove_component("left")
    as_b(world, "create_component", {"parentId": "right", "config": {"id": "two"}})
    world.refused(world.a, "undo", {"force": True}, reason="duplicate-id")


def test_a_rollback_is_refused_whole_and_stays_open(world):
    world.a.begin_transaction("open")
    world.a.set_instance_properties("one", {"x": 1})
    world.a.create_component("right", PANEL)
    world.a.move_component("two", "right", 0)
    world.a.remove_component("three")
    as_b(world, "set_instance_properties", {"id": "one", "properties": {"x": 2}})
    assert (
        world.refused(world.a, "rollback_transaction", reason="changed-since")["rolledBack"]
        is False
    )
    assert world.a.rollback_transaction(force=True).reverted == 4
    assert world.tree() == TREE
