"""A long write pauses for other apps, and is atomic even so."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import takeback
from takeback.store.scripts import unpack
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for
from tests.support.world import APP

CHILDREN = [{"id": f"n{number}", "text": "old"} for number in range(2500)]
TREE = {"id": "root", "items": [{"id": "list", "items": CHILDREN}, {"id": "aside"}]}
TURNED = {"id": "list", "items": [{**child, "text": "new"} for child in CHILDREN[::-1]]}
AFTER = {"id": "root", "items": [TURNED, {"id": "aside"}]}


class Watching:
    """Calls `on(redirect, how many of those there have been)` after each reply that has one."""

    def __init__(self, writer, on):
        self.transport, self.on, self.redirects = writer.transport, on, []
        writer.transport = self

    def send(self, command):
        reply = self.transport.send(command)
        if command.function and (redirect := unpack(reply).get("redirect")):
            self.redirects.append(redirect)
            self.on(redirect, self.redirects.count(redirect))
        return reply

    def __getattr__(self, name):
        return getattr(self.transport, name)


def at_pause(writer, number, act):
    return Watching(
        writer, lambda redirect, count: (redirect, count) == ("paused", number) and act()
    )


def tree_of(client):
    return client.writer(APP, "reader", "1").get_component_tree(lean=False).tree


def events(client):
    return [entry.event for entry in client.writer(APP, "reader", "1").list_history().entries]


@pytest.fixture
def writer(real_client):
    real_client.create_app(APP, TREE)
    return real_client.writer(APP, "long", "1")


def test_nothing_is_stored_before_the_last_slice(real_client, redis_url, namespace, writer):
    real_client.create_app("other")
    other = real_client.writer("other", "a", "1")
    writer.create_checkpoint("start")
    with redis.Redis.from_url(redis_url) as server:
        read = {
            b"hash": server.hgetall,
            b"zset": server.zcard,
            b"stream": server.xlen,
            b"list": server.llen,
        }

        def stored():
            keys = server.keys(f"{namespace}:{{{APP}}}:*")
            # The reads that a call is planned from renew its session.
            return {key: read[server.type(key)](key) for key in keys if not key.endswith(b"long:1")}

        def look(*_):
            other.set_instance_properties("root", {"served": True})
            assert stored() == before

        watching = Watching(writer, look)
        for call, outcome in [
            (lambda: writer.replace_component("list", TURNED), AFTER),
            (writer.undo, TREE),
            (writer.redo, AFTER),
            (lambda: writer.restore({"checkpoint": "start"}), TREE),
            (lambda: writer.remove_component("list"), {"id": "root", "items": [{"id": "aside"}]}),
            (writer.undo, TREE),
        ]:
            watching.redirects.clear()
            before = stored()
            call()
            assert watching.redirects.count("paused") >= 4
            assert tree_of(real_client) == outcome


def test_a_usual_batch_does_not_pause(writer):
    watching = Watching(writer, lambda *_: None)
    sets = [{"id": child["id"], "properties": {"x": 1}} for child in CHILDREN[:1000]]
    writer.apply([{"tool": "set_instance_properties", "args": args} for args in sets])
    writer.undo()
    assert watching.redirects == []


def test_another_writer_of_the_app_waits_for_its_end(real_client, writer):
    other = real_client.writer(APP, "other", "1")
    others, waiting = Watching(other, lambda *_: None), []
    with ThreadPoolExecutor() as pool:

        def start_other():
            waiting.append(pool.submit(other.call, "remove_component", {"componentId": "n7"}))
            wait_for(lambda: others.redirects)

        at_pause(writer, 2, start_other)
        writer.replace_component("list", TURNED)
        assert waiting[0].result()["reason"] == "conflict"
    assert set(others.redirects) == {"busy"}
    assert tree_of(real_client) == AFTER


class WithoutFunctions:
    """As a node that may not call functions, and so does not wait for a paused call."""

    def __init__(self, writer):
        self.transport, writer.transport = writer.transport, self

    def send(self, command):
        return self.transport.send(command._replace(function=None))


@pytest.mark.parametrize("pause", [1, 3, 7])
def test_what_was_written_during_a_pause_is_not_lost(real_client, writer, pause):
    writer.replace_component("list", TURNED)
    writer.release_locks()
    other = real_client.writer(APP, "other", "1")
    WithoutFunctions(other)

    def overwrite():
        other.set_instance_properties("n0", {"text": "theirs"})
        other.release_locks()

    watching = at_pause(writer, pause, overwrite)
    refusal = writer.call("undo")
    assert (refusal["reason"], refusal["changedBy"]["agentId"]) == ("changed-since", "other")
    assert watching.redirects == ["paused"] * pause
    assert tree_of(real_client)["items"][0]["items"][-1] == {"id": "n0", "text": "theirs"}


def test_a_session_that_ended_during_a_pause_has_nothing_to_undo(real_client, writer):
    writer.replace_component("list", TURNED)
    at_pause(writer, 3, real_client.writer(APP, "long", "1").disconnect)
    assert writer.undo().reason == "nothing-to-undo"
    assert tree_of(real_client) == AFTER


def test_a_caller_that_dies_in_a_pause_leaves_nothing(real_client, writer):
    def die():
        raise KeyboardInterrupt

    at_pause(writer, 7, die)
    with pytest.raises(KeyboardInterrupt):
        writer.replace_component("list", TURNED)
    assert (tree_of(real_client), events(real_client)) == (TREE, [])
    assert real_client.writer(APP, "other", "1").remove_component("list")


def test_a_restart_in_a_pause_only_costs_time(tmp_path):
    with RedisServer(tmp_path) as server, takeback.connect(server.url) as client:
        client.create_app(APP, TREE)
        writer = client.writer(APP, "long", "1")
        at_pause(writer, 7, lambda: (server.kill(), server.start()))
        writer.replace_component("list", TURNED)
        assert (tree_of(client), events(client)) == (AFTER, ["commit"])


def test_a_policy_s_dry_run_pauses_too(redis_url, namespace):
    seen = []
    policies = {"noting": lambda writer, op: not seen.append(op)}
    with takeback.connect(redis_url, namespace=namespace, policies=policies) as client:
        client.create_app(APP, TREE, policy="noting")
        answer = client.writer(APP, "long", "1").replace_component("list", TURNED)
        assert (len(seen), tree_of(client)) == (answer.ops, AFTER)


def test_only_a_few_calls_are_paused_at_once(tmp_path):
    with RedisServer(tmp_path) as server, takeback.connect(server.url) as client:
        watchers = []

        def write(number):
            writer = client.writer(f"app{number}", "long", "1")
            watchers.append(at_pause(writer, 1, lambda: write(number + 1)))
            writer.remove_component("list")

        for number in range(4):
            client.create_app(f"app{number}", TREE)
        write(0)
        assert [bool(each.redirects) for each in watchers] == [True, True, True, False]


def milliseconds_at(server):
    seconds, microseconds = server.time()
    return seconds * 1000 + microseconds // 1000


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_the_past_has_a_long_write_from_when_it_was_stored(
    real_client, redis_url, writer, has_checkpoint
):
    if has_checkpoint:
        writer.create_checkpoint("start")
    with redis.Redis.from_url(redis_url) as server:
        times = []
        Watching(writer, lambda *_: times.append(milliseconds_at(server)))
        writer.replace_component("list", TURNED)
    assert writer.list_history().entries[0].at > times[-1]


def test_a_caller_that_stalls_for_longer_than_a_session_can_still_undo(redis_url, namespace):
    with (
        takeback.connect(redis_url, namespace=namespace, session_ttl=3) as client,
        redis.Redis.from_url(redis_url) as server,
    ):

        def stall():
            until = milliseconds_at(server) + 3500
            wait_for(lambda: milliseconds_at(server) > until)

        client.create_app(APP, TREE)
        writer = client.writer(APP, "long", "1")
        at_pause(writer, 2, stall)
        writer.remove_component("list")
        assert writer.undo()
        assert tree_of(client) == TREE


def test_a_call_that_was_lost_does_not_pause_again(tmp_path):
    with (
        RedisServer(tmp_path) as server,
        takeback.connect(server.url) as client,
        redis.Redis.from_url(server.url) as admin,
    ):
        client.create_app(APP, TREE)
        writer = client.writer(APP, "long", "1")
        watching = Watching(writer, lambda _, count: count < 5 and admin.function_flush())
        writer.replace_component("list", TURNED)
        assert (watching.redirects, tree_of(client)) == (["paused"], AFTER)


def test_apps_of_one_name_in_two_databases_do_not_displace_each_other_for_ever(tmp_path):
    with (
        RedisServer(tmp_path) as server,
        takeback.connect(f"{server.url}/1") as one,
        takeback.connect(f"{server.url}/2") as two,
    ):

        def give_up(_, count):
            assert count < 100

        def write(client):
            writer = client.writer(APP, "long", "1")
            Watching(writer, give_up)
            writer.replace_component("list", TURNED)
            return tree_of(client)

        for client in (one, two):
            client.create_app(APP, TREE)
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(write, (one, two))) == [AFTER, AFTER]


def test_locks_that_were_half_cleared_during_a_pause_are_taken_again(
    real_client, redis_url, namespace, writer
):
    with (
        takeback.connect(redis_url, namespace=namespace, lock_ttl=1) as brief,
        redis.Redis.from_url(redis_url) as server,
    ):
        same_writer = brief.writer(APP, "long", "1")
        same_writer.replace_component("list", TURNED)
        ended, transport = milliseconds_at(server) + 1000, same_writer.transport

        class DiesAfterOneSlice:
            def send(self, command):
                transport.send(command)
                raise takeback.Unavailable("The connection broke.")

        def clear_a_slice():
            wait_for(lambda: milliseconds_at(server) > ended)
            same_writer.transport = DiesAfterOneSlice()
            with pytest.raises(takeback.Unavailable):
                same_writer.list_transactions()

        at_pause(writer, 3, clear_a_slice)
        writer.undo()
        assert server.hlen(f"{namespace}:{{{APP}}}:held") == len(CHILDREN)
