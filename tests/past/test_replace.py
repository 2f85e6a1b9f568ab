"""`replace_component`: a whole subtree in, the fewest ops out."""

import json

from tests.support.world import TREE


def read_left(writer):
    read = writer.get_component_tree("left", lean=False)
    return read.tree, read.revision


def test_only_what_differs_is_written(world):
    config, revision = read_left(world.a)
    one, two, _ = config["items"]
    del one["x"]
    config["items"] = [two, {"ntype": "label"}, one]
    replaced = world.a.replace_component("left", config, based_on=revision)
    (entry,) = world.a.list_history(changes=True).entries
    assert sorted(each["kind"] for each in entry.changes) == ["insert", "move", "remove", "set"]
    assert (replaced.ops, world.children("left")[::2]) == (4, ["two", "one"])
    world.a.undo()
    assert world.tree() == TREE


def test_later_changes_elsewhere_in_the_subtree_stay(world):
    config, revision = read_left(world.a)
    world.b.create_component("left", {"id": "theirs"}, 0)
    world.b.set_instance_properties("one", {"x": 5})
    world.b.move_component("three", "right")
    world.b.release_locks()
    config["items"][0]["text"] = "Mine"
    config["items"].insert(1, {"id": "mine"})
    world.a.replace_component("left", config, based_on=revision)
    assert world.children("left") == ["theirs", "one", "mine", "two"]
    assert (world.tree("one")["text"], world.tree("one")["x"]) == ("Mine", 5)


def test_later_changes_to_the_same_things_are_not_overwritten(world):
    config, revision = read_left(world.a)
    world.b.set_instance_properties("one", {"text": "Theirs"})
    world.b.release_locks()
    overwrites = {**config, "items": [{**config["items"][0], "text": "Mine"}, *config["items"][1:]]}
    for changed in overwrites, {**config, "items": config["items"][1:]}:
        args = {"id": "left", "config": changed, "basedOn": revision}
        world.refused(world.a, "replace_component", args, reason="changed-since")
        ops = [{"tool": "replace_component", "args": args}]
        world.refused(world.a, "apply", {"ops": ops}, reason="changed-since")


def test_bad_configs_are_refused(world):
    cases = [
        ("left", {"id": "right"}, "invalid-arguments"),
        ("left", {"items": [{"id": "right"}]}, "duplicate-id"),
        ("left", {"items": [{"id": "one"}, {"id": "one"}]}, "duplicate-id"),
        ("left", {"text": object}, "op-not-serializable"),
        ("nobody", {}, "unresolvable-target"),
    ]
    for component_id, config, reason in cases:
        args = {"id": component_id, "config": config}
        world.refused(world.a, "replace_component", args, reason=reason)


def test_it_is_an_op_of_apply_and_sees_the_ops_before_it(world):
    create = {"parentId": "right", "config": {"id": "box", "items": [{"id": "old"}]}}
    box = {"id": "box", "items": [{"id": "new"}]}
    ops = [
        {"tool": "create_component", "args": create},
        {"tool": "replace_component", "args": {"id": "box", "config": box}},
        {"tool": "create_component", "args": {"parentId": "new", "config": {"id": "last"}}},
    ]
    applied = world.a.apply(ops)
    assert [each.get("id") for each in applied.results] == ["box", None, "last"]
    assert (world.children("box"), world.children("new")) == (["new"], ["last"])
    world.a.undo()
    ops.append({"tool": "remove_component", "args": {"componentId": "nobody"}})
    assert (
        world.refused(world.a, "apply", {"ops": ops}, reason="unresolvable-target")["opIndex"] == 3
    )


def test_it_is_an_op_of_an_archive(world):
    saved = world.a.save_transaction(world.a.set_instance_properties("one", {"x": 1}).tx_id)
    file = json.loads(world.client.export_archives([saved.archive_id]))
    config = {"id": "right", "ntype": "container", "items": [{"id": "new"}]}
    call = {"tool": "replace_component", "args": {"id": "right", "config": config}}
    file["archives"][0]["archiveId"] = "by-hand"
    file["archives"][0]["ops"][0]["forward"] = call
    world.client.import_archives(json.dumps(file))
    world.a.replay_transaction("by-hand")
    assert world.tree("right") == config
    world.a.undo()
    world.a.replay_transaction("by-hand", {"right": "left"})
    assert world.children("left") == ["new"]


def test_it_joins_an_open_transaction_and_reaches_the_policy(make_world):
    seen = []
    world = make_world(policy="noting", policies={"noting": lambda _, op: not seen.append(op.tool)})
    with world.a.transaction("both"):
        world.a.set_instance_properties("one", {"x": 1})
        world.a.replace_component("right", {"ntype": "container", "items": [{"id": "new"}]})
    assert "create_component" in seen
    world.a.undo()
    assert world.tree() == TREE
