"""However many locks end at once, one script clears only a slice of them."""

import pytest
import redis

from tests.support.waiting import wait_for
from tests.support.world import APP, World

LOCKS, SLICE = 2700, 1000
TREE = {"id": "root", "items": [{"id": f"n{number}"} for number in range(LOCKS)]}


def set_on(component_id):
    return {"tool": "set_instance_properties", "args": {"id": component_id, "properties": {"x": 1}}}


class Watching:
    """Notes how many locks are stored after each command."""

    def __init__(self, transport, stored):
        self.transport, self.stored, self.counts = transport, stored, [stored()]

    def send(self, command):
        reply = self.transport.send(command)
        self.counts.append(self.stored())
        return reply

    def most_cleared(self):
        return max(a - b for a, b in zip(self.counts, self.counts[1:], strict=False))


@pytest.fixture
def world(request, redis_url, namespace):
    """Writer `a` holds every child of the root."""
    hosted = getattr(request, "param", False)
    with World(redis_url, hosted, TREE, namespace=namespace) as world:
        for first in range(0, LOCKS, 900):
            world.a.apply([set_on(f"n{number}") for number in range(first, first + 900)])
        server = world.enter_context(redis.Redis.from_url(redis_url))
        held = f"{namespace}:{{{APP}}}:held"
        world.watching = Watching(world.client.transport, lambda: server.hlen(held))
        yield world


def watched(world, part):
    part.transport = world.watching
    return part


def run_out(world, timer):
    world.connect(**{timer: 0.01}).writer(APP, "a", "1").set_instance_properties("n0", {"x": 2})
    wait_for(lambda: not any(each.locks for each in world.client.list_writers(APP)))


@pytest.mark.parametrize("tool", ["release_locks", "disconnect"])
def test_letting_go(world, tool):
    assert watched(world, world.a).call(tool)["released"] == LOCKS
    assert (world.watching.most_cleared(), world.watching.counts[-1]) == (SLICE, 0)
    world.a.set_instance_properties("n0", {"x": 3})
    assert world.a.call(tool)["released"] == 1


def test_the_bare_sweep(world):
    assert watched(world, world.client.stacks(APP)).sweep({"agentId": "a", "sessionId": "1"}).swept
    assert (world.watching.most_cleared(), world.watching.counts[-1]) == (SLICE, 0)


@pytest.mark.parametrize("timer", ["lock_ttl", "session_ttl"])
def test_the_sweep(world, timer):
    run_out(world, timer)
    client, transport = world.client, world.client.transport
    report = watched(world, client).sweep()
    client.transport = transport
    assert (report.released, report.retired) == (LOCKS, timer == "session_ttl")
    assert (world.watching.most_cleared(), world.watching.counts[-1]) == (SLICE, 0)


@pytest.mark.parametrize("timer", ["lock_ttl", "session_ttl"])
@pytest.mark.parametrize("tool", ["get_component_tree", "list_history", "undo"])
def test_the_writers_next_call_brings_none_back(world, timer, tool):
    run_out(world, timer)
    answer = watched(world, world.a).call(tool)
    assert answer["ok"] or (timer, answer["reason"]) == ("session_ttl", "nothing-to-undo")
    assert world.watching.most_cleared() == SLICE
    assert world.locks() <= {("a", "n0")}


@pytest.mark.parametrize("world", [False, True], indirect=True, ids=["redis", "hosted"])
def test_another_writer_that_comes_upon_them(world):
    run_out(world, "lock_ttl")
    watched(world, world.b).set_instance_properties("root", {"x": 1})
    assert world.watching.most_cleared() == SLICE
    assert world.locks() == {("b", "root")}


def test_a_replay_keeps_an_id_whose_lock_has_ended(world):
    created = world.a.create_component("root", {"id": "zz"})
    archive_id = world.a.save_transaction(created.tx_id).archive_id
    world.a.undo()
    run_out(world, "lock_ttl")
    assert world.b.replay_transaction(archive_id).id_map == {}


def test_stepping_aside_is_one_step_that_spares_an_open_transaction(client):
    client.create_app(APP)
    writer = client.writer(APP, "a", "1")
    with writer.transaction("open"):
        writer.set_instance_properties("root", {"x": 1})
        writer.step_aside()
        assert client.list_locks(APP)
    writer.transport = watching = Watching(writer.transport, lambda: len(client.list_locks(APP)))
    writer.step_aside()
    assert watching.counts == [1, 0]
