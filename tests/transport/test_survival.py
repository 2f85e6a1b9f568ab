"""The library itself on each kind of server, with the files in config/, while things break."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import takeback
from takeback import embedded
from tests.support.servers import (
    CONFIG,
    HOST,
    RedisCluster,
    RedisServer,
    SentinelGroup,
    wait_for_replicas,
)
from tests.support.waiting import wait_for
from tests.transport.commands import calls
from tests.transport.load import APPS, Load

# Longer than the default, because on a busy machine an election can take several rounds.
PATIENT = {"patient": True, "retry_timeout": 60}
SHOP = "takeback:{shop}:meta"


def test_load_goes_on_through_a_migration_and_a_primarys_death(tmp_path):
    with (
        RedisCluster(tmp_path, replicas=1) as cluster,
        Load(cluster.url, **PATIENT) as load,
    ):
        assert len({cluster.primary_of(f"{{{app}}}") for app in APPS}) > 1
        with cluster.migrating(SHOP):
            load.wait_for_progress(apps=[app for app in APPS if app != "shop"])
        load.wait_for_progress()
        dead = cluster.kill_primary(SHOP)
        load.wait_for_progress()
        assert cluster.primary_of(SHOP) is not dead
        assert calls(cluster.primary_of(SHOP), "fcall")


def test_load_goes_on_through_a_sentinel_failover(tmp_path):
    with SentinelGroup(tmp_path) as group, Load(group.url, **PATIENT) as load:
        queue = load.client.transport.queue_connection()
        queue.set("before", 1)
        group.sentinels[0].kill()
        load.wait_for_progress()
        dead = group.kill_primary()
        load.wait_for_progress()
        assert group.primary() is not dead
        assert calls(group.primary(), "fcall")
        assert queue.incr("before") == 2


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_manual_failover_loses_no_write_of_a_new_client_or_an_old_one(tmp_path, replicas):
    with (
        SentinelGroup(tmp_path, replicas=replicas) as group,
        takeback.connect(group.url, retry_timeout=60) as early,
    ):
        acknowledged = []

        def write(client):
            name = f"c{len(acknowledged)}"
            client.writer("shop", name, "s").create_component("root", {"id": name})
            acknowledged.append(name)

        def promoted():
            return [each for each in group.replicas if each.info()["role"] == "master"]

        def write_as_a_newcomer():
            # The Sentinels that do not lead the failover name the old primary for a while yet.
            url = f"redis+sentinel://{HOST}:{group.sentinels[1].port}/{group.NAME}"
            with takeback.connect(url, retry_timeout=60) as late:
                late.writer("shop", "late", "s").create_component("root", {"id": "late"})

        early.create_app("shop")
        write(early)
        group.fail_over()
        (new,) = wait_for(promoted)
        with ThreadPoolExecutor(1) as thread:
            newcomer = thread.submit(write_as_a_newcomer)
            write(early)
            newcomer.result()
        with takeback.connect(new.url) as survivor:
            tree = survivor.writer("shop", "reader", "s").get_component_tree().tree
        assert {each["id"] for each in tree["items"]} == {*acknowledged, "late"}


def test_under_sentinel_a_replica_that_stalls_holds_up_only_one_write(tmp_path):
    with SentinelGroup(tmp_path, replicas=2) as group, takeback.connect(group.url) as client:
        writer, _ = build(client)
        with group.replicas[0].paused():
            for number in range(50):
                writer.set_instance_properties("banner", {"text": number})
            assert client.transport.courier.topology.primary.replicas == 1


def test_killing_the_embedded_server_loses_nothing(tmp_path):
    try:
        with Load(None, data_dir=tmp_path) as load:
            for _ in range(3):
                os.kill(int((tmp_path / "redis" / "redis.pid").read_text()), signal.SIGKILL)
                load.wait_for_progress()
    finally:
        embedded.stop(tmp_path)


def test_killing_a_production_server_loses_nothing(tmp_path):
    config = CONFIG / "redis.conf"
    with (
        RedisServer(tmp_path, "--appendfsync", "always", config=config) as server,
        Load(server.url),
    ):
        server.kill()
        server.start()


def build(client, app="shop"):
    client.create_app(app)
    writer = client.writer(app, "planner", "s1")
    with writer.transaction("add a banner") as transaction:
        writer.create_component("root", {"id": "banner", "ntype": "label", "text": "Sale"})
    return writer, transaction.tx_id


def tell_the_whole_story(client):
    writer, tx_id = build(client)
    assert writer.undo()
    assert writer.redo()
    saved = writer.save_transaction(tx_id)
    assert list(client.watch("shop", timeout=0.01))
    assert writer.list_history().entries
    client.create_app("preview")
    other = client.writer("preview", "reviewer", "s2")
    assert other.replay_transaction(saved.archive_id).ops == 1
    writer.disconnect()
    client.sweep()
    assert client.delete_app("shop")
    assert client.list_apps() == ["preview"]
    return other, saved.archive_id


def test_over_tls(tls_server):
    url, pem = tls_server
    with takeback.connect(f"{url}?ssl_ca_certs={pem}&ssl_certfile={pem}") as client:
        tell_the_whole_story(client)


def test_the_shipped_acl_lets_nobody_in_until_it_has_passwords(tmp_path):
    with RedisServer(tmp_path, "--aclfile", CONFIG / "users.acl") as server:
        for login in ("", "takeback:@", "operator:@"):
            with pytest.raises(takeback.ConfigurationError, match="password"):
                takeback.connect(server.url.replace("//", f"//{login}"))


def test_the_shipped_acl_is_enough_for_library_and_worker(tmp_path):
    users = tmp_path / "users.acl"
    users.write_text((CONFIG / "users.acl").read_text().replace(" on ", " on >secret "))
    login = ("--aclfile", users, "--masteruser", "operator", "--masterauth", "secret")
    with (
        RedisServer(tmp_path / "primary", *login) as server,
        RedisServer(tmp_path / "replica", *login, "--replicaof", HOST, server.port),
    ):
        operator = server.client(username="operator", password="secret")
        wait_for(lambda: operator.info().get("slave0", {}).get("state") == "online")
        url = server.url.replace("//", "//takeback:secret@")
        with takeback.connect(url, replica_timeout=10) as client:
            writer, archive_id = tell_the_whole_story(client)
            job = writer.submit_replay(archive_id)
            worker = [sys.executable, "-m", "takeback_workers", "worker", "--burst"]
            subprocess.run(worker, env={**os.environ, "TAKEBACK_REDIS_URL": url}, check=True)
            assert job.wait(timeout=10).tx_id
            assert operator.acl_log() == []
            for denied in (
                "FLUSHALL",
                "CONFIG GET masterauth",
                "CLIENT PAUSE 1",
                "GET another-program",
            ):
                with pytest.raises(redis.exceptions.NoPermissionError):
                    client.transport.queue_connection().execute_command(denied)


def test_a_save_waits_for_a_replica(server, tmp_path):
    with (
        RedisServer(tmp_path / "replica", "--replicaof", HOST, server.port) as replica,
        takeback.connect(server.url) as patient,
        takeback.connect(server.url, replica_timeout=0.05, replicate_every_write=False) as hasty,
    ):
        wait_for_replicas(server, 1)
        _, tx_id = build(patient)
        with replica.paused():
            writer = hasty.writer("shop", "planner", "s1")
            writer.set_instance_properties("banner", {"text": "other writes do not wait"})
            with pytest.raises(takeback.Unavailable, match="No replica") as caught:
                writer.save_transaction(tx_id)
            with pytest.raises(takeback.Unavailable, match="No replica"):
                writer.save_transaction(tx_id, request_id=caught.value.request_id)
        writer = patient.writer("shop", "planner", "s1")
        saved = writer.save_transaction(tx_id, request_id=caught.value.request_id)
        server.kill()
        replica.client().replicaof("NO", "ONE")
        with takeback.connect(replica.url) as client:
            listed = client.writer("shop", "reviewer", "s2").list_archives().archives
        assert [archive.archive_id for archive in listed] == [saved.archive_id]


def test_at_maxmemory_writes_are_refused_whole_and_the_rest_works(server):
    with takeback.connect(server.url) as client:
        writer, tx_id = build(client)
        archive_id = writer.save_transaction(tx_id).archive_id
        writer.set_instance_properties("banner", {"text": "Half price"})
        writer.undo()
        leaver, _ = build(client, "spare")
        with takeback.connect(server.url, session_ttl=0.05) as brief:
            brief.writer("shop", "gone", "s").create_component("root", {"ntype": "label"})

        def state():
            return writer.get_component_tree(lean=False), writer.list_transactions()

        before = state()
        server.client().config_set("maxmemory", 1)
        change = {"id": "banner", "properties": {"text": "Gone"}}
        remove = {"componentId": "banner"}
        writes = {
            "set_instance_properties": change,
            "create_component": {"parentId": "root", "config": {"ntype": "label"}},
            "move_component": {"componentId": "banner", "parentId": "root", "index": 1},
            "remove_component": remove,
            "apply": {"ops": [{"tool": "remove_component", "args": remove}]},
            "redo": {},
            "save_transaction": {"txId": tx_id},
            "replay_transaction": {"archiveId": archive_id},
            "submit_replay": {"archiveId": archive_id},
        }
        reasons = {tool: writer.call(tool, args).get("reason") for tool, args in writes.items()}
        assert reasons == dict.fromkeys(writes, "out-of-memory")
        assert state() == before
        with pytest.raises(takeback.Refused, match="out-of-memory"):
            client.create_app("another")

        assert writer.get_archive(archive_id).archive.ops
        assert writer.list_history().entries
        wait_for(lambda: client.sweep().apps and client.describe_app("shop").sessions == 1)
        assert leaver.disconnect().swept
        writer.delete_archive(archive_id)
        assert client.delete_app("spare")
        with takeback.connect(server.url) as newcomer:
            assert newcomer.list_apps() == ["shop"]

        assert writer.undo()

        server.client().config_set("maxmemory", 0)
        assert writer.redo()
