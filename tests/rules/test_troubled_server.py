"""History and recovery when callers disagree, agents die, and Redis is full or refuses writes."""

import re

import pytest

import takeback
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for
from tests.support.world import APP, TREE, World


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


def write_history(writer, count):
    return [writer.set_instance_properties("one", {"x": n}).tx_id for n in range(count)]


def test_a_caller_with_a_smaller_journal_does_not_cut_the_history(world):
    write_history(world.a, 40)
    thrifty = world.connect(journal_max_bytes=5000)
    thrifty.writer(APP, "b", "1").set_instance_properties("two", {"x": 1})
    thrifty.writer(APP, "b", "1").disconnect()
    thrifty.sweep()
    assert len(world.a.list_history(agent_id="a", limit=100).entries) == 40
    world.client.configure_app(APP, journal_max_bytes=5000)
    write_history(world.a, 2)
    assert 0 < world.client.describe_app(APP).journal_entries < 40


def test_a_transaction_that_was_trimmed_is_not_said_never_to_have_existed(make_world):
    world = make_world(journal_max_bytes=5000)
    oldest = write_history(world.a, 40)[0]
    args = {"txId": oldest}
    message = world.b.call("revert_transaction", args)["message"]
    assert "trimmed" in message and re.search(r"\d{4}-\d\d-\d\d", message), message
    assert all(world.a.undo() for _ in range(40))
    assert world.tree() == TREE


@pytest.mark.parametrize("timer", ["transaction_timeout", "session_ttl"])
def test_a_dead_agents_work_is_listed_and_revertible_with_no_sweep(world, timer):
    tx_id = world.a.begin_transaction("never ends").tx_id
    world.a.set_instance_properties("one", {"x": 1})
    dying = world.connect(**{timer: 0.2, "lock_ttl": 0.2}).writer(APP, "a", "1")
    (world.a if timer == "session_ttl" else dying).remove_component("two")
    dying.heartbeat()
    wait_for(lambda: not world.client.list_transactions(APP, "a", "1").open)
    entries = world.b.list_history(agent_id="a").entries
    assert {(each.tx_id, each.state) for each in entries if each.tx_id} == {(tx_id, "in-effect")}
    assert world.b.revert_transaction(tx_id).reverted == 2
    assert world.tree() == TREE
    world.client.sweep()
    world.refused(world.b, "revert_transaction", {"txId": tx_id}, reason="already-undone")


def refuse_for_want_of_replicas(server):
    server.client().config_set("min-replicas-to-write", 1)


def refuse_for_a_failed_snapshot(server):
    (server.directory / "dump.rdb").mkdir()
    server.client().config_set("save", "3600 1")
    server.client().bgsave()
    wait_for(lambda: server.info()["rdb_last_bgsave_status"] == "err")


@pytest.mark.parametrize("refuse", [refuse_for_want_of_replicas, refuse_for_a_failed_snapshot])
def test_reads_work_while_redis_refuses_writes(server, refuse):
    with World(server.url, hosted=False, retry_timeout=0.05) as world:
        saved = world.a.save_transaction(write_history(world.a, 1)[0])
        reads = {
            "get_component_tree": {},
            "get_instance_properties": {"id": "one", "properties": ["x"]},
            "find_instances": {"selector": {"x": 0}},
            "list_transactions": {},
            "list_history": {},
            "list_archives": {},
            "get_archive": {"archiveId": saved.archive_id},
            "undo": {"dryRun": True},
        }
        before = {tool: world.a.call(tool, args) for tool, args in reads.items()}
        refuse(server)
        # With a longer life for its session, each read would like to renew it.
        reader = world.connect(session_ttl=7200).writer(APP, "a", "1")
        assert {tool: reader.call(tool, args) for tool, args in reads.items()} == before
        assert reader.call("list_locks")["locks"]
        with pytest.raises(takeback.Unavailable):
            reader.remove_component("two")
        server.kill()


@pytest.mark.parametrize("hosted", [False, True])
def test_work_can_be_taken_back_on_a_full_server(server, hosted):
    with World(server.url, hosted) as world:
        world.a.remove_component("two")
        world.b.begin_transaction("aborted")
        world.b.set_instance_properties("three", {"x": 1})
        with pytest.raises(takeback.Refused, match="out-of-memory"), world.a.transaction("fills"):
            world.a.set_instance_properties("one", {"x": 1})
            world.a.create_component("right", {"id": "n"})
            server.client().config_set("maxmemory", 1)
            world.a.set_instance_properties("one", {"x": 2})
        assert world.a.undo()
        assert world.b.abort_transaction().kept == 1
        assert world.a.release_locks() and world.b.disconnect()
        server.client().config_set("maxmemory", 0)
        assert world.tree("three").pop("x") == 1
        assert [world.tree(key) for key in ("one", "two", "right")] == [
            *TREE["items"][0]["items"][:2],
            TREE["items"][1],
        ]
