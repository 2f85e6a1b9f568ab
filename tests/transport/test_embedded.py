"""The embedded server: one to a data folder, private, and safe to kill."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest
import redis

import takeback
from takeback import embedded
from takeback.embedded import folder
from takeback.embedded.program import Release
from takeback.errors import ConfigurationError, Unavailable
from takeback.settings import load_settings
from tests.support.waiting import wait_for
from tests.transport.commands import command, inspect


@pytest.fixture
def data_dir(tmp_path):
    yield tmp_path / "data"
    embedded.stop(tmp_path / "data")


def start(data_dir):
    return embedded.ensure_running(load_settings(data_dir=data_dir))


def server_pid(data_dir):
    with redis.Redis(unix_socket_path=str(embedded.socket_path(data_dir))) as client:
        return client.info()["process_id"]


def kill(data_dir):
    os.kill(server_pid(data_dir), signal.SIGKILL)
    wait_for(lambda: not embedded.running(data_dir))


def test_start_and_stop(data_dir):
    assert not embedded.running(data_dir)
    assert not embedded.stop(data_dir)
    assert not data_dir.exists()
    with redis.Redis.from_url(start(data_dir)) as client:
        client.set("k", 1)
        assert client.info()["tcp_port"] == 0
    assert embedded.running(data_dir)
    assert (data_dir / "redis").stat().st_mode & 0o077 == 0
    assert embedded.socket_path(data_dir).stat().st_mode & 0o077 == 0
    assert embedded.stop(data_dir)
    assert not embedded.running(data_dir)
    with redis.Redis.from_url(start(data_dir)) as client:
        assert client.get("k") == b"1"
    info = inspect(None, data_dir=data_dir)
    assert (info.kind, info.aof, info.problems) == ("embedded", True, [])


def test_a_transport_revives_it_with_everything_acknowledged(connect, data_dir):
    transport = connect(None)
    queue = transport.queue_connection()
    for round_number in range(1, 4):
        for _ in range(100):
            transport.send(command("INCR", "n"))
        kill(data_dir)
        assert int(transport.send(command("GET", "n"))) == round_number * 100
    assert queue.get("n") == b"300"
    kill(data_dir)
    assert queue.get("n") == b"300"


def test_a_relative_data_dir_stays_where_it_was(connect, data_dir, monkeypatch):
    monkeypatch.chdir(data_dir.parent)
    transport = connect(None, data_dir=data_dir.name)
    transport.send(command("SET", "k", 1))
    monkeypatch.chdir(data_dir)
    kill(data_dir)
    assert transport.send(command("GET", "k")) == b"1"


def test_processes_that_start_at_once_share_one_server(data_dir):
    code = """
import sys, redis
from takeback import embedded, settings
chosen = settings.load_settings(data_dir=sys.argv[1])
print(flush=True)
sys.stdin.read()
print(redis.Redis.from_url(embedded.ensure_running(chosen)).info()["process_id"])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starters = [subprocess.Popen([sys.executable, "-c", code, data_dir], **pipes) for _ in range(3)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    pids = set()
    for starter in starters:
        with starter:
            pids.add(int(starter.stdout.read()))
    assert pids == {server_pid(data_dir)}


@pytest.mark.parametrize("name", ["long-" * 40, "a b'\"#?%41 ü"])
def test_any_folder_name_will_do(connect, tmp_path, name):
    data_dir = tmp_path / name
    try:
        connect(None, data_dir=data_dir).send(command("SET", "k", 1))
        assert connect(start(data_dir)).send(command("GET", "k")) == b"1"
    finally:
        assert embedded.stop(data_dir)
    assert not embedded.socket_path(data_dir).exists()


def test_a_data_dir_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigurationError, match="data_dir"):
        start(tmp_path / "file")


def test_data_from_a_newer_server_is_refused_and_left_alone(data_dir):
    start(data_dir)
    embedded.stop(data_dir)
    record = data_dir / "redis" / "made-by.json"
    newer = json.dumps({**json.loads(record.read_text()), "version": [99, 1]})
    record.write_text(newer)
    with pytest.raises(ConfigurationError, match=r"written by \w+ 99\.1"):
        start(data_dir)
    assert record.read_text() == newer
    assert not embedded.running(data_dir)


@pytest.mark.parametrize(
    ("reader", "maker", "readable"),
    [
        (("Redis", (8, 8)), ("Redis", (7, 0)), True),
        (("Redis", (7, 0)), ("Redis", (7, 2)), False),
        (("Valkey", (9, 1)), ("Redis", (7, 2)), True),
        (("Valkey", (9, 1)), ("Redis", (7, 4)), False),
        (("Redis", (8, 8)), ("Valkey", (9, 1)), False),
    ],
)
def test_which_server_reads_whose_data(reader, maker, readable):
    assert Release(*reader).reads_data_of(Release(*maker)) == readable


def test_a_server_that_cannot_start_says_why(data_dir):
    start(data_dir)
    embedded.stop(data_dir)
    (data_dir / "redis/appendonlydir/appendonly.aof.manifest").write_text("nonsense\n")
    with pytest.raises(Unavailable, match="manifest") as caught:
        start(data_dir)
    assert "overcommit" not in str(caught.value)


def test_every_write_is_synced_unless_all_callers_prefer_speed(data_dir):
    assert inspect(None, data_dir=data_dir, embedded_fsync="no").fsync == "no"
    assert inspect(None, data_dir=data_dir).fsync == "always"
    assert inspect(None, data_dir=data_dir, embedded_fsync="no").fsync == "always"


def stopped_with_two_writes(data_dir):
    """Returns the append-only file."""
    with takeback.connect(data_dir=data_dir) as client:
        client.create_app("shop")
        for text in ("first", "second"):
            client.writer("shop", "a", "1").set_instance_properties("root", {"text": text})
    embedded.stop(data_dir)
    (aof,) = data_dir.glob("redis/appendonlydir/*.incr.aof")
    return aof


@pytest.mark.parametrize(
    ("cut", "filling", "kept"),
    [
        (0, bytes(4096), "second"),
        (0, b"\xffgarbage\r\n", "second"),
        (0, b"*3\r\n$3\r\nSET\r\n$1\r\nk", "second"),
        (40, b"", "first"),
        (40, bytes(4096), "first"),
    ],
    ids=["zeros", "garbage", "half a command", "half a write", "half a write and zeros"],
)
def test_a_damaged_tail_is_repaired_and_a_copy_kept(data_dir, caplog, cut, filling, kept):
    aof = stopped_with_two_writes(data_dir)
    damaged = aof.read_bytes()[: -cut or None] + filling
    aof.write_bytes(damaged)
    with takeback.connect(data_dir=data_dir) as client:
        writer = client.writer("shop", "a", "1")
        assert writer.get_component_tree(lean=False).tree["text"] == kept
        assert writer.undo()
    (copy,) = data_dir.glob("redis/*.damaged-*")
    assert copy.read_bytes() == damaged
    (line,) = caplog.messages
    assert str(copy) in line


def test_damage_before_later_writes_is_left_alone(data_dir):
    aof = stopped_with_two_writes(data_dir)
    damaged = aof.read_bytes().replace(b"*1\r\n", bytes(4), 1)
    aof.write_bytes(damaged)
    with pytest.raises(Unavailable, match="redis-check-aof"):
        start(data_dir)
    assert aof.read_bytes() == damaged


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_write_that_the_disk_cannot_take_is_not_acknowledged(data_dir, monkeypatch):
    aof = stopped_with_two_writes(data_dir)
    with takeback.connect(data_dir=data_dir, retry_timeout=0.1) as client:
        writer = client.writer("shop", "a", "1")
        size = aof.stat().st_size
        resource.prlimit(server_pid(data_dir), resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(server_pid(data_dir), resource.RLIMIT_FSIZE, (size + 100, size + 100))
        with monkeypatch.context() as full_disk:
            full_disk.setattr(folder, "free_bytes", lambda data_dir: 0)
            with pytest.raises(Unavailable, match=r"disk .* is full"):
                writer.set_instance_properties("root", {"text": "third"})
            reader = client.writer("shop", "reader", "1")
            assert reader.get_component_tree(lean=False).tree["text"] == "second"
        writer.set_instance_properties("root", {"text": "fourth"})
    embedded.stop(data_dir)
    with takeback.connect(data_dir=data_dir) as client:
        reader = client.writer("shop", "reader", "1")
        assert reader.get_component_tree(lean=False).tree["text"] == "fourth"


def test_an_old_program_is_passed_over_and_a_failed_install_is_explained(
    tmp_path, monkeypatch, capsys
):
    old = tmp_path / "redis-server"
    old.write_text("#!/bin/sh\necho 'Redis server v=6.2.14 sha=0'\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")

    (tmp_path / "rattler.py").write_text("raise OSError('no network')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ConfigurationError, match=r"no network.*redis_url"):
        embedded.find_server()
    assert "installing Redis" in capsys.readouterr().err
    assert "rattler" not in sys.modules
