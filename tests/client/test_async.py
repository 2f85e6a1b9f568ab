"""The async client, the feed, and `memory://` as users' own tests use it."""

import asyncio
import inspect

import pytest

import takeback
from takeback.tools.registry import TOOLS
from tests.support.world import APP, TREE


def test_every_tool_has_a_typed_method_on_both_writers():
    for writer in (takeback.Writer, takeback.aio.AsyncWriter):
        for tool in TOOLS.values():
            taken = set(inspect.signature(inspect.unwrap(getattr(writer, tool.name))).parameters)
            assert taken - {"self", "request_id"} == tool.arguments.model_fields.keys(), tool.name


def test_the_whole_story_under_asyncio(namespace):
    async def story():
        async with takeback.aio.connect(f"memory://{namespace}") as client:
            await client.create_app(APP, TREE)
            writer = client.writer(APP, agent_id="planner", session_id="s1")
            async with writer.transaction("add a banner") as tx:
                await writer.create_component("root", {"id": "sale", "ntype": "label"})
            assert (await writer.undo()).reverted == (await writer.redo()).reapplied == 1
            assert not await writer.redo()
            saved = await writer.save_transaction(tx.tx_id, name="banner")

            await client.create_app("preview")
            other = client.writer("preview", agent_id="reviewer", session_id="s2")
            replayed = await (await other.submit_replay(saved.archive_id)).wait(timeout=10)
            assert (await other.undo()).tx_id == replayed.tx_id
            with pytest.raises(takeback.Refused, match="archive-not-found"):
                await (await other.submit_replay("none")).wait(timeout=10)

    asyncio.run(story())


def test_concurrent_writers_and_a_watcher_that_waits_for_them(url, namespace):
    async def run():
        client = await takeback.aio.connect(url, namespace=namespace)
        await client.create_app(APP)
        feed, mirror = client.watch(APP), takeback.Mirror()
        mirror.apply(await anext(feed))

        async def build(number):
            writer = client.writer(APP, "builder", str(number))
            made = await writer.create_component("root", {"n": number}, 0)
            await writer.create_instance("store", {"owner": made.id})
            await writer.set_instance_properties(made.id, {"n": -number})

        async def follow():
            for _ in range(3 * 16):
                mirror.apply(await anext(feed))

        await asyncio.gather(follow(), *map(build, range(16)))
        snapshot = await anext(client.watch(APP))
        assert (mirror.tree, mirror.instances) == (snapshot.tree, snapshot.instances)
        assert (len(mirror.tree["items"]), feed.cursor) == (16, snapshot.cursor)
        await client.close()

    asyncio.run(run())


def test_the_feed_shows_writes_inside_an_open_transaction_once(client):
    client.create_app(APP, TREE)
    feed = client.watch(APP, timeout=0, snapshot=False)
    assert list(feed) == []
    writer = client.writer(APP, "a", "1")
    with writer.transaction("open") as tx:
        writer.remove_component("one")
        (write,) = feed
    (commit,) = feed
    assert [(each.event, each.tx_id, len(each.changes)) for each in (write, commit)] == [
        ("write", tx.tx_id, 1),
        ("commit", tx.tx_id, 0),
    ]


def test_a_cursor_is_good_for_one_life_of_one_app(client):
    client.create_app(APP, TREE)
    feed = client.watch(APP, timeout=0)
    cursor = next(feed).cursor
    client.delete_app(APP)
    with pytest.raises(takeback.Refused, match="unknown-app"):
        list(feed), list(feed)
    client.create_app(APP, TREE)
    with pytest.raises(takeback.FellBehind):
        next(client.watch(APP, cursor))
    with pytest.raises(takeback.Refused, match="cursor"):
        next(client.watch(APP, "nonsense"))


def test_a_mirror_keeps_the_order_of_instances(client):
    client.create_app(APP)
    feed, mirror = client.watch(APP, timeout=0), takeback.Mirror()
    mirror.apply(next(feed))
    writer = client.writer(APP, "a", "1")
    first, _ = (writer.create_instance("store").id for _ in range(2))
    writer.remove_component(first)
    writer.undo()
    for event in feed:
        mirror.apply(event)
    assert mirror.instances == next(client.watch(APP)).instances
