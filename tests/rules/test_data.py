"""Values come back exactly, and what is not data or is over a cap is refused first."""

import json

import pytest

from tests.support.world import APP, TREE

VALUES = [
    {}, [], None, 1.0, -0.0, 1e308, 2**63, -(10**30), True, "", "null", "\0\n\"\\\u2028",
    "naïve 日本 🙂", "\ud83d", {"b": [{}, [], None], "a": {"": 1}}, {"module": "inside a value"},
]  # fmt: skip


def nested(levels):
    value = 0
    for _ in range(levels):
        value = [value]
    return value


def cyclic():
    value = {"a": []}
    value["a"].append(value)
    return value


def test_values_come_back_exactly_through_undo_redo_and_an_archive(world):
    properties = {f'p{n}\n":{n}': value for n, value in enumerate([*VALUES, nested(128)])}
    with world.a.transaction("values") as tx:
        world.a.create_component("right", {"id": "made", **properties})
        for name, value in properties.items():
            world.a.set_instance_properties("right", {name: value})
    expected = {"id": "right", "ntype": "container", **properties}
    expected["items"] = [{"id": "made", **properties}]
    world.a.undo()
    assert world.tree() == TREE
    world.a.redo()
    assert json.dumps(world.tree("right")) == json.dumps(expected)
    archive_id = world.a.save_transaction(tx.tx_id).archive_id
    exported = world.client.export_archives()
    world.a.delete_archive(archive_id)
    world.client.import_archives(exported)
    world.add_app("copy")
    other = world.client.writer("copy", "c", "1")
    other.replay_transaction(archive_id)
    assert json.dumps(other.get_component_tree("right", lean=False).tree) == json.dumps(expected)


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (print, ""),
        (int, ""),
        (b"bytes", ""),
        ({1}, ""),
        ((1, 2), ""),
        (float("nan"), ""),
        ({"a": [0, float("inf")]}, ".a[1]"),
        ({"a": {1: 2}}, ".a"),
        (10**5000, ""),
        (cyclic(), ".a"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_not_data_is_refused_with_its_path(world, value, path):
    args = {"id": "one", "properties": {"v": value}}
    answer = world.refused(world.a, "set_instance_properties", args, reason="op-not-serializable")
    assert answer["path"].startswith(f"properties.v{path}") and len(answer["path"]) < 30
    create = {"parentId": "right", "config": {"items": [{}, {"v": value}]}}
    ops = [{"tool": "create_component", "args": create}]
    answer = world.refused(world.a, "apply", {"ops": ops}, reason="op-not-serializable")
    assert f"ops[0].args.config.items[1].v{path}" in answer["message"]


def test_configs_that_are_not_data(world):
    own_child = {"items": []}
    own_child["items"].append(own_child)
    for config in ({"module": "Button"}, {"items": [{"module": 1}]}, {5: "x"}, own_child):
        args = {"parentId": "right", "config": config}
        world.refused(world.a, "create_component", args, reason="op-not-serializable")


def test_a_value_that_shares_its_parts_is_refused_without_being_spelt_out(make_world):
    world = make_world(max_op_payload_bytes=10_000)
    value = config = {}
    for _ in range(60):
        value, config = [value, value], {"items": [config, config]}
    for bomb in ({"v": value}, config):
        args = {"parentId": "right", "config": bomb}
        world.refused(world.a, "create_component", args, reason="max-op-payload-bytes")


def test_nesting_and_tree_depth_are_capped(make_world):
    world = make_world(max_nesting=4, max_tree_depth=4)
    assert world.a.set_instance_properties("one", {"v": nested(4)})
    args = {"id": "one", "properties": {"v": nested(5)}}
    world.refused(world.a, "set_instance_properties", args, reason="max-nesting")
    world.a.create_component("one", {"id": "fourth"})
    fifth = {"parentId": "fourth", "config": {}}
    world.refused(world.a, "create_component", fifth, reason="max-nesting")
    move = {"componentId": "left", "parentId": "right"}
    if not world.hosted:  # a move does not read a hosted subtree
        world.refused(world.a, "move_component", move, reason="max-nesting")
    world.a.undo()
    assert world.a.call("move_component", move)["ok"]


def test_a_transaction_is_capped_in_bytes(make_world):
    world = make_world(max_transaction_bytes=2500)
    world.a.begin_transaction("large")
    world.a.set_instance_properties("one", {"v": "x" * 1000})
    args = {"id": "one", "properties": {"v": "y" * 1000}}
    world.refused(world.a, "set_instance_properties", args, reason="max-transaction-bytes")


def test_very_many_properties_count_as_components(make_world):
    world = make_world(max_components_per_transaction=10)

    def properties(count):
        return {f"p{number}": "v" * 30 for number in range(count)}

    world.a.set_instance_properties("one", properties(50))
    wide = {"id": "one", "properties": properties(70)}
    world.refused(world.a, "set_instance_properties", wide, reason="max-components")
    large = {"parentId": "right", "config": properties(150)}
    world.refused(world.a, "create_component", large, reason="max-components")


def test_a_generated_label_is_shortened(make_world):
    world = make_world(max_label_chars=10)
    world.a.set_instance_properties("one", {"é" * 50: 1})
    assert world.a.list_transactions().committed[0].labels == ["set ééééé…"]


@pytest.mark.parametrize(
    ("tool", "args", "field"),
    [
        ("set_instance_properties", {"id": "one", "properties": {"id": "x"}}, "properties.id"),
        ("set_instance_properties", {"id": "one", "properties": {"items": []}}, "properties.items"),
        ("set_instance_properties", {"id": "one", "unset": ["parentId"]}, "unset"),
        ("set_instance_properties", {"id": "one", "properties": {"x": 1}, "unset": ["x"]}, "unset"),
        ("set_instance_properties", {"id": "one", "properties": {}}, "properties"),
        ("set_instance_properties", {"id": 1, "properties": {"x": 1}}, "id"),
        ("create_component", {"parent_id": "left", "config": {}}, "parent_id"),
        ("create_component", {"parentId": "left", "config": {}, "index": -1}, "index"),
        ("create_component", {"parentId": "left", "config": {}, "index": True}, "index"),
        ("create_component", {"parentId": "left", "config": {"id": ""}}, "config.id"),
        ("create_component", {"parentId": "left", "config": {"items": 1}}, "config.items"),
        ("create_instance", {"config": {}}, "ntype"),
        ("create_instance", {"ntype": "a", "className": "B"}, "ntype"),
        ("move_component", {"componentId": "left", "parentId": "one"}, "parentId"),
        ("move_component", {"componentId": "root", "parentId": "one"}, "root"),
        ("remove_component", {"componentId": "root"}, "root"),
        ("apply", {"ops": [{"tool": "remove_component", "args": {}}]}, "ops[0].args.componentId"),
        ("apply", {"ops": [{"tool": "call_method", "args": {"id": "x", "method": "y"}}]}, "method"),
        ("call_method", {"id": "one", "method": "focus"}, "method"),
        ("list_history", {"cursor": "nonsense"}, "cursor"),
        ("list_archives", {"limit": 1001}, "limit"),
        ("undo", [], "args"),
    ],
)
def test_bad_arguments_name_their_field(world, tool, args, field):
    answer = world.a.call(tool, args)
    assert (answer["reason"], field in answer["message"]) == ("invalid-arguments", True), answer
    assert world.tree() == TREE


def test_unknown_tools_apps_and_writers(world):
    assert "Did you mean undo?" in world.refused(world.a, "undoo", reason="unknown-tool")["message"]
    world.refused(world.a, "apply", {"ops": [{"tool": "undo", "args": {}}]}, reason="unknown-tool")
    world.refused(world.client.writer("nowhere", "a", "1"), "undo", reason="unknown-app")
    for agent, session in (("", "1"), ("a", None), (5, "1")):
        nobody = world.client.writer(APP, agent, session)
        assert world.refused(nobody, "undo", reason="no-writer-identity")["undone"] is False


def test_names_are_only_text(world):
    identities = [("a:1", "x"), ("a", "1:x"), ("a%3A1", "x"), ("{a}*", "\0 é"), ("a", "1:undo")]
    writers = [world.client.writer(APP, *identity) for identity in identities]
    for writer, (agent, session) in zip(writers, identities, strict=True):
        writer.create_component("right", {"id": f"{agent}\0{session}"})
    held = world.a.call("remove_component", {"componentId": "{a}*\0\0 é"})["heldBy"]
    assert held == {"agentId": "{a}*", "sessionId": "\0 é"}
    assert all(writer.undo() and not writer.undo() for writer in writers)
    assert world.tree() == TREE


def test_reads(world):
    lean = world.a.get_component_tree(depth=2).tree
    containers = [{"id": name, "ntype": "container"} for name in ("left", "right")]
    assert lean == {"id": "root", "ntype": "viewport", "items": containers}
    assert world.a.get_component_tree("left", 1).tree == containers[0]
    asked = ["text", "absent", "parentId"]
    assert world.a.get_instance_properties("two", asked).properties == {
        "text": "Two",
        "parentId": "left",
    }
    found = world.a.find_instances({"ntype": "button", "parentId": "left"}, ["x"]).instances
    assert [(each["id"], each["properties"]) for each in found] == [("one", {"x": 0}), ("two", {})]
    assert world.a.find_instances({"text": "Three"}).instances == [TREE["items"][0]["items"][2]]
    world.refused(world.a, "get_component_tree", {"rootId": "no"}, reason="unresolvable-target")


def test_large_values_beside_small_ones(world):
    first, second, long_name = ["a"] * 3000, "b" * 9000, "n" * 5000
    config = {"id": "grid", "rows": first, "x": 1, long_name: 1, "ntype": second}
    world.a.create_component("right", config)
    world.a.set_instance_properties("grid", {"x": 2})
    world.a.set_instance_properties("grid", {"rows": second, "x": first}, unset=["ntype"])
    changed = {"id": "grid", "rows": second, "x": first, long_name: 1}
    assert world.a.find_instances({"rows": second}).instances == [changed]
    assert world.a.get_instance_properties("grid", ["x"]).properties == {"x": first}
    world.a.remove_component("grid")
    assert world.a.undo() and world.tree("grid") == changed
    assert world.a.undo() and world.a.undo() and world.tree("grid") == config
    assert world.a.get_component_tree("grid").tree == {"id": "grid", "ntype": second}
    assert world.a.undo() and world.tree() == TREE
