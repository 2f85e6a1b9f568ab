"""Large trees are created and read in slices, and are still one revision."""

import random

import pytest
import redis

import takeback
from takeback.store import large_trees, staging

BALLAST = {"id": "m", "items": [{"id": f"m{number}"} for number in range(8100)]}
# Slices go by the parent's id, so `a` is read before the ballast and `z` after it.
TREE = {
    "id": "root",
    "ntype": "viewport",
    "items": [
        {"id": "z", "items": [{"id": "z1", "ntype": "label", "long": "é" * 5000, "n": 1}]},
        BALLAST,
        {
            "id": "a",
            "items": [{"id": "a1", "items": [{"id": "a2", "n": 1, "o": {"x": 1, "y": 2}}]}],
        },
    ],
}


class Meddling:
    """Calls `meddle` before each request."""

    def __init__(self, transport, meddle):
        self._transport, self._meddle = transport, meddle

    def send(self, command):
        self._meddle()
        return self._transport.send(command)


@pytest.fixture
def shop(real_client):
    real_client.create_app("shop", TREE)
    return real_client


@pytest.fixture
def writer(shop):
    return shop.writer("shop", "writer", "1")


def test_every_kind_of_read(shop, writer):
    made = writer.create_instance(ntype="store")
    assert writer.get_component_tree(lean=False).tree == TREE
    assert writer.get_component_tree("m", lean=False).tree == BALLAST
    outline = writer.get_component_tree(depth=3).tree
    assert outline["items"][0] == {"id": "z", "items": [{"id": "z1", "ntype": "label"}]}
    assert outline["items"][2] == {"id": "a", "items": [{"id": "a1"}]}
    for selector, ids in [
        ({"n": 1}, ["z1", "a2"]),
        ({"n": True}, []),
        ({"o": {"y": 2, "x": 1}}, ["a2"]),
        ({"n": 1, "parentId": "a1"}, ["a2"]),
        ({"ntype": "store"}, [made.id]),
    ]:
        assert [each["id"] for each in writer.find_instances(selector).instances] == ids
    feed = shop.watch("shop", timeout=0)
    snapshot = next(feed)
    assert (snapshot.tree, snapshot.instances) == (TREE, [{"id": made.id, "ntype": "store"}])
    changed = writer.set_instance_properties("m5", {"n": 1})
    assert [change.tx_id for change in feed] == [changed.tx_id]
    assert [each["id"] for each in writer.find_instances({"n": 1}).instances] == ["z1", "m5", "a2"]


def test_a_staged_tree_takes_writes_like_any_other(writer):
    writer.create_component("m", {"id": "new"}, 4000)
    writer.move_component("a1", "m", 2000)
    writer.remove_component("z")
    children = writer.get_component_tree("m").tree["items"]
    assert [children[index]["id"] for index in (1999, 2000, 4001)] == ["m1999", "a1", "new"]
    for _ in range(3):
        writer.undo()
    assert writer.get_component_tree(lean=False).tree == TREE


@pytest.mark.parametrize("journal_max_bytes", [None, 2000])
def test_a_read_is_one_revision_whatever_is_written_between_its_slices(
    redis_url, shop, writer, journal_max_bytes
):
    shop.configure_app("shop", journal_max_bytes=journal_max_bytes)
    chance, ids = random.Random(1), ["a1", "a2", "z1", "b", "y"]

    def write_something():
        one, parent = chance.choice(ids), chance.choice(["a", "z", *ids])
        writer.call(
            *chance.choice(
                [
                    ("set_instance_properties", {"id": one, "properties": {"n": chance.random()}}),
                    ("move_component", {"componentId": one, "parentId": parent, "index": 0}),
                    ("remove_component", {"componentId": one}),
                    ("create_component", {"parentId": parent, "config": {"id": one}}),
                    ("undo", {}),
                ]
            )
        )

    for _ in range(3):
        with takeback.connect(redis_url, namespace=shop.settings.namespace) as client:
            reader = client.writer("shop", "reader", "1")
            reader.transport = Meddling(client.transport, lambda: [write_something() for _ in ids])
            for _ in range(2):  # The second read starts from the first one's copy.
                read = reader.get_component_tree(lean=False)
                z, a = (writer.get_component_tree(each, lean=False) for each in "za")
                assert read.tree["items"] == [z.tree, BALLAST, a.tree]
                assert read.revision == a.revision


def test_a_copy_is_not_taken_for_a_later_app_of_the_same_name(shop, writer):
    writer.get_component_tree(lean=False)
    shop.delete_app("shop")
    shop.create_app("shop", {**TREE, "n": 2})
    assert writer.get_component_tree(lean=False).tree["n"] == 2


def test_an_app_that_is_deleted_during_a_read_is_unknown(shop, writer):
    steps = iter([None, None, lambda: shop.delete_app("shop")])
    writer.transport = Meddling(shop.transport, lambda: (next(steps, None) or bool)())
    with pytest.raises(takeback.Refused, match="unknown-app"):
        writer.get_component_tree()


def test_no_reply_has_more_than_a_slice_and_a_second_read_has_only_the_changes(writer, redis_url):
    def bytes_sent():
        return redis.Redis.from_url(redis_url).info("stats")["total_net_output_bytes"]

    marks = []
    writer.transport = Meddling(writer.transport, lambda: marks.append(bytes_sent()))
    writer.get_component_tree(lean=False)
    assert len(marks) > len(BALLAST["items"]) / large_trees.COMPONENTS_PER_SLICE
    whole = bytes_sent() - marks[0]
    writer.set_instance_properties("m1", {"n": 1})
    before = bytes_sent()
    assert writer.get_component_tree(lean=False).tree["items"][1]["items"][1]["n"] == 1
    assert bytes_sent() - before < whole / 10


def test_a_tree_that_is_read_again_is_the_callers_own(client):
    client.create_app("small", {"id": "root", "style": {"color": "red"}})
    writer = client.writer("small", "a", "1")
    for _ in range(3):
        read = writer.get_component_tree(lean=False)
        assert read.tree == {"id": "root", "style": {"color": "red"}}
        read.tree["style"].clear()
    client.writer("small", "b", "1").set_instance_properties("root", {"style": None})
    assert writer.get_component_tree(lean=False).tree["style"] is None
    assert writer.get_component_tree().tree == {"id": "root"}


@pytest.fixture
def keys(redis_url, namespace, monkeypatch):
    monkeypatch.setattr(staging, "COMPONENTS_PER_CHUNK", 2)
    server = redis.Redis.from_url(redis_url)
    return lambda: {key: server.ttl(key) for key in server.scan_iter(f"{namespace}:{{shop}}:*")}


SMALL = {**TREE, "items": TREE["items"][::2]}


def test_a_tree_appears_whole_and_the_first_to_finish_wins(redis_url, real_client, keys):
    with takeback.connect(redis_url, namespace=real_client.settings.namespace) as other:

        def look_then_overtake():
            if keys() and not other.list_apps():
                assert all(ttl > 0 for ttl in keys().values()), "an abandoned load must expire"
                assert other.create_app("shop", {**SMALL, "n": 2})

        real_client.transport, transport = (
            Meddling(real_client.transport, look_then_overtake),
            real_client.transport,
        )
        created = real_client.create_app("shop", SMALL)
        real_client.transport = transport
    assert not created
    assert set(keys().values()) == {-1}
    assert real_client.writer("shop", "a", "1").get_component_tree(lean=False).tree == {
        **SMALL,
        "n": 2,
    }


def test_chunks_that_a_failover_dropped_are_loaded_again(redis_url, real_client, keys, monkeypatch):
    dropped = []

    def drop_once():
        if not dropped and (staged := keys()):
            dropped.append(redis.Redis.from_url(redis_url).delete(*staged))

    with monkeypatch.context() as patch:
        patch.setattr(real_client, "transport", Meddling(real_client.transport, drop_once))
        assert real_client.create_app("shop", SMALL)
    assert dropped
    assert real_client.writer("shop", "a", "1").get_component_tree(lean=False).tree == SMALL


def test_a_staged_tree_is_stored_as_one_that_is_created_at_once(
    redis_url, real_client, monkeypatch
):
    server = redis.Redis.from_url(redis_url)

    def stored(app):
        real_client.create_app(app, SMALL)
        prefix = f"{real_client.settings.namespace}:{{{app}}}:"
        hashes = [server.hgetall(prefix + name) for name in ("props", "links")]
        return hashes, server.zrange(prefix + "order", 0, -1)

    at_once = stored("one")
    monkeypatch.setattr(staging, "COMPONENTS_PER_CHUNK", 2)
    assert stored("two") == at_once


def test_a_few_large_components_are_read_in_slices_too(real_client):
    tree = {"id": "root", "items": [{"id": f"c{n}", "text": str(n) * 2**21} for n in range(5)]}
    real_client.create_app("heavy", tree)
    writer, requests = real_client.writer("heavy", "a", "1"), []
    writer.transport = Meddling(writer.transport, lambda: requests.append(1))
    assert writer.get_component_tree(lean=False).tree == tree
    assert len(requests) > 3
    assert writer.find_instances({"parentId": "root"}).instances == tree["items"]
    assert next(real_client.watch("heavy")).tree == tree


def test_a_large_document_keeps_its_slots_and_what_is_no_component(real_client):
    rows = [{"id": each["id"], "type": "row"} for each in BALLAST["items"]]
    message = {"id": "root", "elements": ["->", {"id": "last", "type": "row"}], "blocks": rows}
    real_client.create_app("message", message, shape={"children": ["blocks", "elements"]})
    writer = real_client.writer("message", "a", "1")
    assert writer.get_component_tree(lean=False).tree == message
    assert len(writer.find_instances({"parentId": "root"}).instances) == len(rows) + 1
