"""Making, listing and deleting checkpoints, and what they cost."""

import itertools

import pytest
import redis

from tests.past.activity import trim_journal
from tests.support.world import APP, TREE, World


def test_checkpoints_are_listed_newest_first_and_outlive_their_session(world):
    for number in range(5):
        revision = world.a.set_instance_properties("one", {"x": number}).revision
        assert world.a.create_checkpoint(f"é {{{number}}}").revision == revision
    world.a.disconnect()
    first = world.b.list_checkpoints(limit=3)
    rest = world.b.list_checkpoints(first.cursor)
    names = [each.name for each in first.checkpoints + rest.checkpoints]
    assert (names, rest.cursor) == ([f"é {{{number}}}" for number in range(4, -1, -1)], None)
    assert (first.checkpoints[0].revision, first.checkpoints[0].writer.agent_id) == (revision, "a")
    world.refused(world.b, "list_checkpoints", {"cursor": "+inf"}, reason="invalid-arguments")


def test_a_name_is_used_once_at_a_time(world):
    world.a.create_checkpoint("name")
    world.refused(world.b, "create_checkpoint", {"name": "name"}, reason="checkpoint-exists")
    assert world.b.delete_checkpoint("name", dry_run=True)
    world.b.delete_checkpoint("name")
    assert world.b.create_checkpoint("name", dry_run=True)
    world.refused(world.b, "delete_checkpoint", {"name": "name"}, reason="checkpoint-not-found")
    world.a.remove_component("two")
    world.a.create_checkpoint("name")
    assert world.a.diff_tree({"checkpoint": "name"}).changes == []


def keys_of(server, namespace):
    return {key.rpartition(b"}:")[2] for key in server.keys(f"{namespace}:{{{APP}}}:*")}


def test_memory_follows_what_changes_and_is_given_back(real_client, redis_url, namespace):
    real_client.create_app(APP, {"id": "root", "items": [{"id": f"c{n}"} for n in range(2500)]})
    writer, server = real_client.writer(APP, "a", "1"), redis.Redis.from_url(redis_url)

    def rows():
        return server.zcard(f"{namespace}:{{{APP}}}:saved")

    writer.create_checkpoint("oldest")
    assert rows() == 0
    for number in range(20):
        writer.create_checkpoint("turn")
        writer.set_instance_properties("c0", {"x": number})
        writer.delete_checkpoint("turn")
    assert rows() == 2  # its properties, and who changed them

    writer.create_checkpoint("middle")
    writer.replace_component("root", {})
    writer.create_checkpoint("newest")
    assert len(writer.diff_tree({"checkpoint": "oldest"}).changes) == 2500
    writer.delete_checkpoint("oldest")
    writer.delete_checkpoint("middle")
    assert rows() == 0
    writer.delete_checkpoint("newest")
    assert not [key for key in keys_of(server, namespace) if b"saved" in key or b"check" in key]
    server.close()


def test_deleting_an_app_deletes_its_checkpoints(real_client, redis_url, namespace):
    real_client.create_app(APP, TREE)
    writer = real_client.writer(APP, "a", "1")
    writer.create_checkpoint("start")
    writer.remove_component("left")
    real_client.delete_app(APP)
    with redis.Redis.from_url(redis_url) as server:
        assert keys_of(server, namespace) == set()


def test_a_hosted_checkpoint_is_read_from_the_tree_and_needs_no_host(redis_url, namespace):
    with World(redis_url, hosted=True, namespace=namespace) as world:
        host, writer = world.add_app("page"), world.client.writer("page", "a", "1")
        properties = world.targets["page"].properties["one"]
        properties["text"] = "typed before"
        writer.create_checkpoint("start")
        properties["text"] = "typed after"
        writer.restore({"checkpoint": "start"})
        assert properties["text"] == "typed before"
        host.close()
        read = writer.get_instance_properties("one", ["text"], at={"checkpoint": "start"})
        assert read.properties == {"text": "typed before"}
        assert writer.save_work().op_count == 1


@pytest.mark.parametrize("size", [6, 8100])
def test_long_values_and_trees_that_are_read_in_slices_come_back(real_client, size):
    long = {name: name * 3000 for name in "abc"}
    children = [{"id": f"c{number}"} for number in range(size)]
    tree = {"id": "root", "items": [{"id": "kept", **long}, {"id": "gone", **long}, *children]}
    real_client.create_app(APP, tree)
    writer = real_client.writer(APP, "a", "1")
    writer.create_checkpoint("start")
    writer.set_instance_properties("kept", {"a": "short", "b": "B" * 3000, "d": "d" * 3000})
    writer.remove_component("gone")
    writer.move_component("c5", "root", 0)
    assert writer.get_component_tree(lean=False, at={"revision": 0}).tree == tree
    assert writer.restore({"checkpoint": "start"}).ops == 3
    assert writer.get_component_tree(lean=False).tree == tree


def _set(writer, value):
    return writer.set_instance_properties("one", {"x": value})


def _patch(writer, key):
    return writer.patch_instance_properties("one", [{"op": "add", "path": key, "value": 1}])


@pytest.mark.parametrize(
    ("steps", "is_obstacle"),
    [
        ("set undo", False),
        ("set set undo undo", False),
        ("patch undo", False),
        ("begin set set rollback", False),
        ("set revert", False),
        ("set checkpoint undo redo", False),
        ("set checkpoint revert unrevert", False),
        ("set later undo", False),
        ("set set later undo later undo", False),
        ("set later revert", False),
        ("set later revert later unrevert undo", False),
        ("set later set undo later revert", False),
        ("begin set later set rollback", False),
        ("patch patch-elsewhere undo undo-elsewhere", False),
        ("patch patch-elsewhere revert revert", False),
        ("set checkpoint undo later redo", False),
        ("set checkpoint revert later unrevert", False),
        ("set later undo redo", True),
        ("set later undo set", True),
        ("set revert later unrevert", True),
        ("set checkpoint undo set", True),
        ("set checkpoint set later revert revert", True),
        ("set set undo", True),
        ("set undo redo", True),
        ("set undo set", True),
        ("set revert unrevert", True),
        ("set checkpoint undo", True),
        ("set checkpoint revert", True),
        ("patch patch-elsewhere undo", True),
        ("begin set checkpoint set rollback", True),
    ],
)
def test_without_the_journal_only_work_in_effect_needs_force(world, steps, is_obstacle):
    b, elsewhere = world.b, world.client.writer(APP, "b", "2")
    operator, numbers = world.onlooker, itertools.count()
    actions = {
        "checkpoint": lambda: operator.create_checkpoint("start"),
        "later": lambda: operator.create_checkpoint(f"later-{next(numbers)}"),
        "undo-elsewhere": elsewhere.undo,
        "begin": lambda: b.begin_transaction("several"),
        "set": lambda: _set(b, 1),
        "patch": lambda: _patch(b, "/x/p"),
        "patch-elsewhere": lambda: _patch(elsewhere, "/x/q"),
        "undo": b.undo,
        "redo": b.redo,
        "rollback": b.rollback_transaction,
        "revert": lambda: operator.revert_work(last=1),
        "unrevert": operator.undo,
    }
    _set(world.a, {})
    for step in ("" if "checkpoint" in steps else "checkpoint ").split() + steps.split():
        for writer in world.a, b, elsewhere, operator:
            writer.release_locks()
        actions[step]()
    for writer in b, elsewhere, operator:
        writer.release_locks()
    _set(world.a, "mine")
    world.a.release_locks()
    trim_journal(world)
    answer = world.a.call("restore", {"to": {"checkpoint": "start"}})
    assert answer.get("reason") == ("changed-since" if is_obstacle else None)
