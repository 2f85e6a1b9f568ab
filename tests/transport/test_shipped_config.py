"""Every file in config/, on real servers that are restarted."""

import json
import os
import re
from pathlib import Path
from unittest import mock

import pytest

import takeback
import takeback_workers.worker
from takeback.transport import permissions
from takeback_workers.cli import main
from tests.support.servers import CONFIG, RedisCluster, RedisServer, SentinelGroup
from tests.support.waiting import wait_for

SHIPPED_ACL = (CONFIG / "users.acl").read_text().replace(" on ", " on >secret ")


def with_users(tmp_path, acl=SHIPPED_ACL):
    users = tmp_path / "users.acl"
    users.write_text(acl)
    options = ("--aclfile", users, "--appendfsync", "always")
    return RedisServer(tmp_path / "redis", *options, config=CONFIG / "redis.conf")


def url_of(server, user="takeback"):
    return server.url.replace("//", f"//{user}:secret@")


def fill(url, **settings):
    with takeback.connect(url, **settings) as client:
        for app in ("shop", "a blog: {50%}"):
            client.create_app(app)
            writer = client.writer(app, "planner", "s1")
            created = writer.create_component("root", {"id": "banner", "text": "Sale"})
            writer.save_transaction(created.tx_id)
    return contents(url, **settings)


def contents(url, **settings):
    with takeback.connect(url, **settings) as client:
        found = {}
        for app in client.list_apps():
            writer = client.writer(app, "planner", "s1")
            found[app] = (
                writer.get_component_tree(lean=False).tree,
                writer.list_transactions().committed,
                writer.list_history().entries,
                writer.list_archives().archives,
            )
        return found


@pytest.fixture
def cli(capsys):
    def run(url, *args):
        capsys.readouterr()
        with mock.patch.dict(os.environ):
            code = main(["--url", url, *args, "--json"])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("end", ["stop", "kill", "rewrite"])
def test_a_server_with_the_acl_keeps_everything(tmp_path, cli, end):
    with with_users(tmp_path) as server:
        before = fill(url_of(server))
        assert len(before) == 2
        if end == "rewrite":
            operator = server.client(username="operator", password="secret")
            operator.bgrewriteaof()
            wait_for(lambda: not operator.info()["aof_rewrite_in_progress"])
        server.kill() if end == "kill" else server.stop()
        server.start()
        assert contents(url_of(server)) == before
        assert cli(url_of(server), "status")[0] == 0
        with pytest.raises(takeback.ConfigurationError, match="password"):
            takeback.connect(server.url)


def retry_seconds(url):
    with takeback.connect(url, config=CONFIG / "takeback.toml") as client:
        return client.transport.retry_seconds


def seconds_in(file, option):
    return int(re.search(rf"{option} (\d+)", (CONFIG / file).read_text())[1]) / 1000


def test_a_cluster_keeps_everything(tmp_path):
    with RedisCluster(tmp_path) as cluster:
        before = fill(cluster.url)
        for server in cluster.servers:
            server.restart()
        cluster.wait_until_up()
        assert contents(cluster.url) == before
        assert retry_seconds(cluster.url) > 3 * seconds_in("cluster.conf", "cluster-node-timeout")


def test_a_sentinel_group_keeps_everything(tmp_path):
    with SentinelGroup(tmp_path) as group:
        before = fill(group.url, config=CONFIG / "takeback.toml")
        for server in reversed(group.servers):
            server.stop()
        for server in group.servers:
            server.start()
        assert contents(group.url, config=CONFIG / "takeback.toml") == before
        silence = seconds_in("sentinel.conf", "down-after-milliseconds takeback")
        assert retry_seconds(group.url) > 3 * silence


def test_the_steps_that_recover_an_aof_written_under_the_first_acl(tmp_path, cli):
    first_acl = SHIPPED_ACL.replace("user default off ~* &* +@all", "user default off")
    with with_users(tmp_path, first_acl) as server:
        url = url_of(server)
        before = fill(url)
        server.restart()
        # Redis 7.0 has now dropped everything. Later versions have not.
        if contents(url) != before:
            code, status = cli(url, "status")
            assert code == 1
            assert "from its own AOF" in status["problems"][0]
        cli(url, "sweep")

        server.stop()
        (tmp_path / "users.acl").write_text(SHIPPED_ACL)
        server.start()
        assert cli(url, "app", "relist")[0] == 0
        assert contents(url) == before
        assert cli(url, "status")[0] == 0


def test_status_notices_apps_that_the_catalog_lacks(server, cli):
    before = fill(server.url)
    fill(server.url, namespace="takeback:other")
    server.client().delete("takeback:{@apps}:names", "takeback:other:{@apps}:names")
    code, status = cli(server.url, "status")
    assert code == 1
    assert "lacks 2 apps whose data is in Redis: a blog: {50%}, shop" in status["problems"][0]
    assert cli(server.url, "app", "relist")[1]["relisted"] == sorted(before)
    assert contents(server.url) == before
    assert cli(server.url, "status")[0] == 0


@pytest.mark.parametrize(
    ("key", "folder"),
    [
        ("takeback:{shop}:meta", Path(takeback.__file__).parent),
        ("rq:queue:takeback", Path(takeback_workers.worker.__file__).parent),
    ],
)
def test_the_acl_allows_every_command_that_a_script_names(tmp_path, key, folder):
    assert {b"HSET", b"TIME"} < set(permissions.words_in_scripts(folder))
    with with_users(tmp_path) as server:
        user = server.client(username="takeback", password="secret")
        assert user.execute_command(*permissions.ask_for_denied(key, folder)) == []


def test_any_missing_permission_is_refused_before_the_first_write(connect, server):
    operator = server.client()
    known = {name.decode() for name in operator.command_list()}
    needed = {word.decode().lower() for word in permissions.words_in_scripts()} & known
    assert {"pexpireat", "xadd", "hset"} < needed
    for command in needed:
        operator.execute_command(f"ACL SETUSER limited reset on >secret ~* &* +@all -{command}")
        with pytest.raises(takeback.ConfigurationError, match=f"ACL.* denies {command.upper()},"):
            connect(url_of(server, "limited"))
    assert operator.dbsize() == 0


def test_a_user_who_is_limited_to_one_app_may_write_to_it(server):
    fill(server.url)
    server.client().execute_command("ACL SETUSER shop on >secret ~takeback:{shop}:* &* +@all")
    with takeback.connect(url_of(server, "shop")) as client:
        assert client.writer("shop", "planner", "s1").undo()


def test_a_worker_checks_its_own_scripts_permissions(server):
    server.client().execute_command("ACL SETUSER limited on >secret ~* &* +@all -hincrbyfloat")
    with (
        takeback.connect(url_of(server, "limited")) as client,
        pytest.raises(takeback.ConfigurationError, match="denies HINCRBYFLOAT"),
    ):
        takeback_workers.worker.run(client, burst=True)
