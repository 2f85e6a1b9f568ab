"""A host or target that is slow or fails, rather than dead. No request is lost on purpose."""

import asyncio
from contextlib import AsyncExitStack

import pytest
import redis

import takeback
from takeback import Unavailable
from tests.faults.scenarios import CREATE, MOVE, batch
from tests.support.hosting import HostedTree
from tests.support.waiting import eventually
from tests.support.world import APP, TREE


class Gate:
    """Holds up the next call of a target's method, after it has done its work."""

    def __init__(self, target, method):
        self.reached, self.open = asyncio.Event(), asyncio.Event()
        original = getattr(target, method)

        async def held(*args):
            setattr(target, method, original)
            result = await original(*args)
            self.reached.set()
            await self.open.wait()
            return result

        setattr(target, method, held)


class Scene(AsyncExitStack):
    def __init__(self, url, namespace):
        super().__init__()
        self.url, self.namespace = url, namespace
        self.target = HostedTree(TREE)
        self.redis = self.enter_context(redis.Redis.from_url(url))

    async def connect(self, **settings):
        connecting = takeback.aio.connect(self.url, namespace=self.namespace, **settings)
        return await self.enter_async_context(connecting)

    async def host(self, **settings):
        client = await self.connect(**settings)
        return await self.enter_async_context(client.host(APP, self.target))

    async def writer(self, agent, **settings):
        return (await self.connect(**settings)).writer(APP, agent, "1")

    def key(self, name):
        return f"{self.namespace}:{{{APP}}}:{name}"

    def has_letter(self, word):
        return any(word in letter for letter in self.redis.lrange(self.key("mailbox"), 0, -1))


@pytest.fixture
def play(redis_url, namespace):
    async def within_scene(story):
        async with Scene(redis_url, namespace) as scene:
            await story(scene)

    return lambda story: asyncio.run(within_scene(story))


def test_a_call_that_timed_out_in_the_mailbox_is_never_run(play):
    async def story(scene):
        await scene.host()
        a, b = await scene.writer("a"), await scene.writer("b", call_timeout=0.1)
        gate = Gate(scene.target, "update")
        slow = asyncio.create_task(a.set_instance_properties("one", {"x": 1}))
        await gate.reached.wait()
        with pytest.raises(Unavailable):
            await b.set_instance_properties("two", {"x": 1})
        gate.open.set()
        await slow
        assert (await a.get_instance_properties("two", ["x"])).properties == {}

    play(story)


def test_a_call_that_timed_out_while_its_target_was_read_is_never_run(play):
    async def story(scene):
        await scene.host()
        a = await scene.writer("a", call_timeout=0.1)
        gate = Gate(scene.target, "locate")
        with pytest.raises(Unavailable):
            await a.set_instance_properties("one", {"x": 1})
        gate.open.set()
        patient = await scene.writer("b")
        assert (await patient.get_instance_properties("one", ["x"])).properties == {"x": 0}

    play(story)


def test_a_slow_write_followed_by_a_disconnect_is_applied_once(play):
    async def story(scene):
        await scene.host()
        a, b = await scene.writer("a"), await scene.writer("b")
        writing = Gate(scene.target, "insert")
        create = asyncio.create_task(a.create_component("right", {"id": "new", "ntype": "label"}))
        await writing.reached.wait()
        read = asyncio.create_task(b.find_instances({"ntype": "label"}))
        await eventually(lambda: scene.has_letter(b"find"))
        remove = asyncio.create_task(b.remove_component("new"))
        # The write has taken long enough for its caller to post it again, behind b's calls.
        await eventually(lambda: scene.has_letter(b"remove"))
        await asyncio.wait([create], timeout=0.7)
        reading = Gate(scene.target, "find")
        writing.open.set()
        await create
        await a.disconnect()
        reading.open.set()
        await asyncio.gather(read, remove)
        await b.release_locks()
        assert "items" not in (await b.get_component_tree("right")).tree
        history = await b.list_history(agent_id="a")
        assert [entry.event for entry in history.entries] == ["retire", "commit"]

    play(story)


def test_a_method_that_is_still_running_is_not_reported_as_lost(play):
    async def story(scene):
        async def ring(*_):
            return "rung"

        scene.target.call_method = ring
        await scene.host()
        a = await scene.writer("a")
        gate = Gate(scene.target, "call_method")
        first = asyncio.create_task(a.call_method("one", "ring", request_id="ring"))
        await gate.reached.wait()
        again = asyncio.create_task(a.call_method("one", "ring", request_id="ring"))
        await asyncio.wait([again], timeout=0.05)
        gate.open.set()
        assert (await first).result == (await again).result == "rung"

    play(story)


def test_a_host_that_regains_its_lease_does_not_act_on_what_it_read_before(play):
    async def story(scene):
        first = await scene.host(host_lease_ttl=0.6)
        a = await scene.writer("a")
        await a.set_instance_properties("one", {"x": 1})
        await a.release_locks()
        gate = Gate(scene.target, "locate")
        undo = asyncio.create_task(a.call("undo"))
        await gate.reached.wait()

        # Its lease lapses, and another host comes, serves b's later change and goes.
        other = await scene.connect()
        scene.redis.delete(scene.key("host"))
        scene.redis.delete(scene.key("mailbox"))
        async with other.host(APP, scene.target):
            b = other.writer(APP, "b", "1")
            await b.set_instance_properties("one", {"x": 2})
            await b.release_locks()
        await eventually(lambda: scene.redis.exists(scene.key("host")) and first.active)
        gate.open.set()
        await asyncio.wait([undo])
        undo.exception()
        assert scene.target.properties["one"]["x"] == 2

    play(story)


def test_a_target_that_fails_once_during_a_take_back_is_asked_again(play):
    async def story(scene):
        await scene.host()
        a = await scene.writer("a")

        def fail_once(method):
            async def fail(*_):
                delattr(scene.target, method)
                raise RuntimeError("busy")

            setattr(scene.target, method, fail)

        fail_once("move")
        fail_once("remove")
        assert (await a.call(*batch(CREATE, MOVE)))["reason"] == "target-error"
        assert (await a.get_component_tree(lean=False)).tree == TREE

    play(story)
