"""On default settings a write waits for a real replica, and for nothing else."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import takeback
from takeback.transport import replication
from takeback_workers.status import read_status
from tests.support.servers import HOST, RedisServer, free_port, wait_for_replicas
from tests.support.waiting import wait_for
from tests.support.world import World
from tests.transport.commands import calls, command, inspect, script

SET_ONCE = "return redis.call('EXISTS', KEYS[1]) == 1 or redis.call('SET', KEYS[1], 1)"


@contextmanager
def replica_of(server, tmp_path):
    options = ("--replicaof", HOST, server.port, "--appendonly", "no")
    with RedisServer(tmp_path / "replica", *options) as started:
        wait_for_replicas(server, 1)
        yield started


@pytest.fixture
def replica(server, tmp_path):
    with replica_of(server, tmp_path) as started:
        yield started


def planner(client):
    client.create_app("shop")
    writer = client.writer("shop", "planner", "s1")
    return writer, writer.create_component("root", {"id": "banner"}).tx_id


def is_acknowledged(transport, write):
    try:
        return transport.send(write) == b"OK"
    except takeback.Unavailable:
        return False


def assert_waits(transport, write, replica):
    with replica.paused(), pytest.raises(takeback.Unavailable, match="No replica"):
        transport.send(write)


def test_without_replicas_a_write_is_one_request(connect, server, monkeypatch):
    monkeypatch.setattr(replication, "monotonic", lambda: 1000)
    transport = connect(server.url)
    observer = server.client()
    transport.send(command("SET", "k", 1, replicate=True))
    observer.config_resetstat()
    for _ in range(5):
        assert transport.send(command("SET", "k", 1, replicate=True)) == b"OK"
    ran = {name: stat["calls"] for name, stat in observer.info("commandstats").items()}
    assert ran == {"cmdstat_set": 5, "cmdstat_config|resetstat": 1}


def test_a_write_is_acknowledged_once_a_replica_has_it(connect, server, replica):
    patient = connect(server.url, replica_timeout=30)
    hasty = connect(server.url, replica_timeout=0.05)
    write = script(SET_ONCE, ["k"], replicate=True)
    with replica.paused():
        assert hasty.send(command("SET", "other", 1)) == b"OK"
        with pytest.raises(takeback.Unavailable, match="No replica"):
            hasty.send(write)
        # Sent again on another connection it writes nothing, and must wait all the same.
        with pytest.raises(takeback.Unavailable, match="No replica"):
            connect(server.url, replica_timeout=0.05).send(write)
    assert patient.send(write) == 1
    assert sorted(replica.client().keys()) == [b"k", b"other"]

    server.client().config_set("maxmemory", 1)
    assert patient.send(command("DEL", "k", replicate=True)) == 1
    assert replica.client().keys() == [b"other"]
    assert inspect(server.url).replicas == 1
    assert "is a replica" in inspect(replica.url).problems[0]


def test_every_write_waits_by_default_and_no_read_does(server, replica):
    with (
        takeback.connect(server.url, replica_timeout=30) as patient,
        takeback.connect(server.url, replica_timeout=0.05) as hasty,
    ):
        first, tx_id = planner(patient)
        archive_id = first.save_transaction(tx_id).archive_id
        writer = hasty.writer("shop", "planner", "s1")
        with replica.paused():
            for tool, args in [
                ("set_instance_properties", {"id": "banner", "properties": {"text": "Sale"}}),
                ("undo", {}),
                ("redo", {}),
                ("submit_replay", {"archiveId": archive_id}),
            ]:
                with pytest.raises(takeback.Unavailable, match="No replica"):
                    writer.call(tool, args)
            assert writer.get_component_tree().tree
            assert writer.list_transactions().committed
            assert writer.list_history().entries
            assert writer.undo(dry_run=True)


def test_a_hosted_trees_write_waits_too_and_its_read_does_not(server, replica):
    with World(server.url, hosted=True, replica_timeout=30) as world, replica.paused():
        assert world.a.get_instance_properties("one", ["text"])
        with ThreadPoolExecutor(1) as thread:
            write = thread.submit(world.a.set_instance_properties, "one", {"text": "Sale"})
            wait_for(
                lambda: any(
                    each["cmd"] == "wait" and "b" in each["flags"]
                    for each in server.client().client_list()
                )
            )
            assert not write.done()
            replica.process.send_signal(signal.SIGCONT)
            assert write.result()


def test_a_replica_that_joins_later_is_noticed(connect, server, tmp_path):
    transport = connect(server.url, replica_timeout=0.05)
    write = command("SET", "k", 1, replicate=True)
    transport.send(write)
    with replica_of(server, tmp_path) as replica, replica.paused():
        wait_for(lambda: not is_acknowledged(transport, write))


def test_a_primary_that_was_demoted_and_promoted_again_still_waits(
    connect, server, replica, monkeypatch
):
    """A replica refuses WAIT, which must not be taken for a server that has none."""
    monkeypatch.setattr(replication, "monotonic", lambda: 1000)
    transport = connect(server.url, replica_timeout=0.05, retry_timeout=0.1)
    write = command("SET", "k", 1, replicate=True)
    assert_waits(transport, write, replica)
    replica.client().replicaof("NO", "ONE")
    server.client().replicaof(HOST, replica.port)
    with pytest.raises(takeback.Unavailable):
        transport.send(write)
    # A write that the demotion overtook gets no error of its own, and neither does this read.
    with pytest.raises(takeback.Unavailable):
        transport.send(command("GET", "k", replicate=True))
    server.client().replicaof("NO", "ONE")
    replica.client().replicaof(HOST, server.port)
    wait_for_replicas(server, 1)
    assert_waits(transport, write, replica)


def test_a_client_starts_waiting_once_it_is_granted_wait(connect, server, replica, monkeypatch):
    now = 1000
    monkeypatch.setattr(replication, "monotonic", lambda: now)
    transport = connect(server.url, replica_timeout=0.05)
    write = command("SET", "k", 1, replicate=True)
    server.client().execute_command("ACL", "SETUSER", "default", "-wait")
    assert transport.send(write) == b"OK"
    server.client().execute_command("ACL", "SETUSER", "default", "+wait")
    now += replication.WAIT_RETRY_INTERVAL
    assert_waits(transport, write, replica)


def test_writes_go_on_once_a_replica_has_stayed_away(connect, server, replica, monkeypatch):
    now = 1000
    monkeypatch.setattr(replication, "monotonic", lambda: now)
    write = command("SET", "k", 1, replicate=True)
    transport = connect(server.url, replica_timeout=0.05, retry_timeout=0.1)
    assert_waits(transport, write, replica)
    replica.kill()
    wait_for(lambda: server.info()["connected_slaves"] == 0)
    with pytest.raises(takeback.Unavailable, match="No replica"):
        transport.send(write)
    now += replication.REPLICA_GRACE
    assert transport.send(write) == b"OK"
    assert takeback.Settings().retry_timeout > replication.REPLICA_GRACE


@pytest.mark.parametrize("has_written", [False, True])
def test_an_idle_client_does_not_write_to_a_primary_that_is_being_replaced(
    connect, server, replica, monkeypatch, has_written
):
    now = 1000
    monkeypatch.setattr(replication, "monotonic", lambda: now)
    write = command("SET", "k", 1, replicate=True)
    transport = connect(server.url, replica_timeout=0.05, retry_timeout=0.1)
    if has_written:
        wait_for(lambda: is_acknowledged(transport, write))
    now += 3600
    replica.client().replicaof("NO", "ONE")
    wait_for(lambda: server.info()["connected_slaves"] == 0)
    assert not is_acknowledged(transport, write)
    now += replication.REPLICA_GRACE
    assert is_acknowledged(transport, write)


@pytest.mark.parametrize("handshake", [b"REPLCONF rdb-only 1\r\n", b""], ids=["rdb", "follower"])
def test_a_backup_client_is_no_replica(server, handshake):
    """It speaks as `redis-cli --rdb` and `--replica` do, but stays until the test ends."""
    if handshake:
        server.client().config_set("repl-diskless-sync-delay", 1000)
    with (
        takeback.connect(server.url) as client,
        socket.create_connection((HOST, server.port)) as backup,
    ):
        writer, tx_id = planner(client)
        if handshake:
            backup.sendall(b"REPLCONF capa eof\r\n" + handshake)
            wait_for(lambda: backup.recv(100, socket.MSG_PEEK).count(b"OK") == 2)
        backup.sendall(b"SYNC\r\n")
        state = "wait_bgsave" if handshake else "online"
        wait_for(lambda: server.info().get("slave0", {}).get("state") == state)
        with takeback.connect(server.url) as newcomer:
            assert newcomer.writer("shop", "planner", "s1").save_transaction(tx_id).archive_id
        assert writer.undo()
        assert (calls(server, "wait"), inspect(server.url).replicas) == (0, 0)


def test_a_managed_server_without_wait_config_or_aof(tmp_path):
    hidden = ("--rename-command", "WAIT", "", "--rename-command", "CONFIG", "")
    with (
        RedisServer(tmp_path / "redis", "--appendonly", "no", *hidden) as server,
        replica_of(server, tmp_path),
        takeback.connect(server.url) as client,
    ):
        writer, tx_id = planner(client)
        assert writer.save_transaction(tx_id).archive_id
        assert writer.undo()
        status = read_status(client, thorough=True)
        no_aof, no_wait = status.server.warnings
        assert not status.held_up
        assert "provider" in no_aof and "appendonly" not in no_aof
        assert "WAIT" in no_wait


def test_the_default_retry_time_is_long_only_where_a_failover_can_happen(server, tmp_path):
    def retry_seconds(**settings):
        with takeback.connect(server.url, **settings) as client:
            return client.transport.retry_seconds

    assert (retry_seconds(), retry_seconds(retry_timeout=20)) == (2, 20)
    with replica_of(server, tmp_path):
        assert retry_seconds() == 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--maxmemory-policy", "allkeys-lru"), "noeviction"),
        (("--requirepass", "secret"), "needs a password"),
    ],
)
def test_the_queues_server_gets_the_same_checks(server, tmp_path, options, cause):
    with (
        RedisServer(tmp_path / "queue", *options) as queue,
        takeback.connect(server.url, queue_url=queue.url) as client,
    ):
        writer, _ = planner(client)
        with pytest.raises(takeback.ConfigurationError, match=f"queue_url.*{cause}"):
            writer.submit_replay("any")
        assert read_status(client).held_up


def test_status_looks_at_the_queues_server(server, tmp_path):
    with (
        RedisServer(tmp_path / "queue", "--appendonly", "no") as queue,
        takeback.connect(server.url, queue_url=queue.url) as client,
    ):
        assert f"{queue.port} has no AOF" in read_status(client).problems[0]
    down = f"redis://{HOST}:{free_port()}"
    with takeback.connect(server.url, queue_url=down, retry_timeout=0.01) as client:
        assert "queue_url" in read_status(client).problems[0]
