"""Replicas, Cluster, Sentinel and TLS, at the level of single commands."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from takeback.errors import ConfigurationError, Unavailable
from takeback.settings import load_settings
from takeback.transport import open_transport, replication
from takeback.transport.failures import Failure
from takeback.transport.health import inspect_server
from takeback.transport.steps import Server
from takeback.transport.topology import Cluster, hash_slot
from tests.support.servers import (
    HOST,
    RedisCluster,
    SentinelGroup,
    free_port,
)
from tests.support.waiting import wait_for
from tests.transport.commands import command, inspect, script


def test_a_node_that_is_primary_again_does_not_wait_for_its_former_replicas():
    first, second = Server(HOST, 1), Server(HOST, 2)
    topology = Cluster([first, second])
    replication.saw_replica(first)
    replication.saw_replica(second)
    topology.follow(Failure(f"MOVED 0 {first}"), second)
    topology.follow(Failure(f"MOVED 1 {second}"), first)
    assert replication.expects_replica(first)
    assert not replication.expects_replica(second)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def tag(request):
    return f"{{{request.node.name}}}"


@pytest.mark.parametrize("plain", [False, True])
def test_commands_go_straight_to_their_shard(connect, cluster, plain):
    def redirects():
        stats = (server.info("errorstats") for server in cluster.servers)
        return [errors.get("errorstat_MOVED") for errors in stats]

    before = redirects()
    transport = connect(cluster.servers[0].url if plain else cluster.url)
    keys = [f"key-{number}" for number in range(30)]
    for key in keys:
        transport.send(script("redis.call('SET', KEYS[1], KEYS[1])", [key]))
    assert transport.send_all([command("GET", key) for key in keys]) == list(map(str.encode, keys))
    assert all(server.client().dbsize() for server in cluster.servers)
    assert redirects() == before
    with pytest.raises(ConfigurationError, match="queue_url"):
        transport.queue_connection()


@pytest.mark.parametrize("key", ["plain", "a{tag}b{c}", "{}{tag}", "}{", "{open", "{{a}}", ""])
def test_a_keys_slot_is_the_one_that_the_cluster_gives(cluster, key):
    slot = cluster.servers[0].client().execute_command("CLUSTER", "KEYSLOT", key)
    assert hash_slot(key.encode()) == slot


def test_one_live_seed_is_enough(connect, cluster, server):
    url = cluster.url.replace("//", f"//{HOST}:{free_port()},")
    transport = connect(url, queue_url=server.url)
    assert transport.send(command("SET", "k", 1)) == b"OK"
    assert transport.queue_connection().dbsize() == 0
    with pytest.raises(ConfigurationError, match="RQ cannot run on Redis Cluster"):
        connect(server.url, queue_url=cluster.servers[0].url).queue_connection()
    info = inspect(url)
    assert (info.kind, info.shards, info.replicas, info.fsync) == ("cluster", 3, 0, "no")
    assert [problem.endswith("to take over if it fails.") for problem in info.problems] == [1] * 3


def test_a_migration_is_followed(connect, cluster, tag):
    transport = connect(cluster.url, retry_timeout=30)
    keys = [f"{tag}{number}" for number in range(3)]
    transport.send_all([command("SET", key, 1) for key in keys])
    whole_slot = script("return redis.call('GET', KEYS[1])", [keys[0], f"{tag}never"])
    with ThreadPoolExecutor(1) as thread:
        with cluster.migrating(tag) as target:
            target.client().script_flush()
            reads = [script("return redis.call('GET', KEYS[1])", [key]) for key in keys]
            assert transport.send_all(reads) == [b"1"] * 3
            assert transport.send(command("SET", f"{tag}new", 1, replicate=True)) == b"OK"
            with pytest.raises(Unavailable, match="TRYAGAIN"):
                connect(cluster.url, retry_timeout=0.05).send(whole_slot)
            waiting = thread.submit(transport.send, whole_slot)
        assert waiting.result() == b"1"
    assert cluster.primary_of(tag) is target
    assert transport.send(command("GET", f"{tag}new")) == b"1"


def test_a_write_does_not_stay_on_a_primary_that_is_being_replaced(tmp_path):
    with SentinelGroup(tmp_path) as group:
        with pytest.raises(ConfigurationError, match="no primary named 'takeback-2'"):
            inspect(f"{group.url}-2")
        with pytest.raises(ConfigurationError, match="is a Sentinel"):
            inspect(group.sentinels[0].url)
        info = inspect(group.url)
        assert (info.kind, info.replicas, info.problems) == ("sentinel", 1, [])

        old, (new,) = group.primary(), group.replicas
        with closing(open_transport(load_settings(redis_url=group.url))) as transport:
            group.sentinels[0].client().execute_command("SENTINEL FAILOVER", group.NAME)
            wait_for(lambda: all(group.primary(sentinel) is new for sentinel in group.sentinels))
            assert old.info()["role"] == "master"
            transport.send(command("SET", "k", 1, replicate=True))
            assert new.client().get("k") == b"1"

            for sentinel in group.sentinels:
                sentinel.kill()
            assert transport.send(command("GET", "k")) == b"1"
            assert "No Sentinel answers" in inspect_server(transport).problems[0]


def test_tls(connect, tls_server):
    url, pem = tls_server
    trusting = f"{url}?ssl_ca_certs={pem}"
    transport = connect(f"{trusting}&ssl_certfile={pem}")
    assert transport.send(command("SET", "k", "x" * 100_000)) == b"OK"
    assert transport.queue_connection().strlen("k") == 100_000
    with pytest.raises(ConfigurationError, match="ssl_ca_certs"):
        connect(url)
    with pytest.raises(ConfigurationError, match="mismatch"):
        connect(f"{trusting}&ssl_certfile={pem}".replace(HOST, "localhost"))
    # Whether the server's alert or its reset arrives first is a race.
    with pytest.raises((ConfigurationError, Unavailable)):
        connect(trusting, retry_timeout=0.05)
