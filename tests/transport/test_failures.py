"""Outages are `Unavailable`, and what only a person can fix is a `ConfigurationError`."""

import socketserver
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import hiredis
import pytest

from takeback.errors import ConfigurationError, Refused, Unavailable
from takeback.transport.url import parse_url
from tests.support.servers import RedisServer, free_port
from tests.support.waiting import wait_for
from tests.transport.commands import command, inspect, script

SECRET = "hunter2"


@contextmanager
def raises_without_secret(kind, match):
    with pytest.raises(kind, match=match) as caught:
        yield
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@contextmanager
def canned_server(reply):
    """Gives the same reply to every command."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            reader = hiredis.Reader()
            while data := self.request.recv(4096):
                reader.feed(data)
                while reader.gets():
                    self.request.sendall(reply)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:6379", "must start with"),
        (f"http://:{SECRET}@host", "must start with"),
        (f"redis://:{SECRET}@host:99999", "port"),
        (f"redis://:{SECRET}", "port"),
        (f"redis://user:1/{SECRET}@host", "percent-encode"),
        (f"redis://:1?{SECRET}=x@host", "percent-encode"),
        (f"redis://:1#{SECRET}@host", "percent-encode"),
        (f"redis://:[{SECRET}]@host", "percent-encode"),
        ("redis://a..b", "host"),
        ("redis://host/zero", "database"),
        ("redis://a,b", r"redis\+cluster"),
        ("redis://host?decode_responses=1", "no option 'decode_responses'"),
        ("redis://host?ssl_ca_certs=ca.crt", "no option 'ssl_ca_certs'"),
        ("rediss://host?ssl_ca_certs=/absent.crt", "cannot load ssl_ca_certs=/absent.crt"),
        ("rediss://host?ssl_cert_reqs=maybe", "ssl_cert_reqs"),
        ("redis+sentinel://host", "name the primary"),
        ("unix://relative.sock", "whole path"),
    ],
)
def test_a_bad_url_names_the_cause(url, cause):
    with raises_without_secret(ConfigurationError, f"redis_url: .*{cause}"):
        parse_url(url)


def test_a_url_is_read_in_full():
    location = parse_url("redis+sentinel://me:p%40ss@a,[::1]:5/main/2?sentinel_password=s%26")
    assert location.hosts == (("a", 26379), ("::1", 5))
    assert (location.name, location.db) == ("main", 2)
    assert (location.login.username, location.login.password) == ("me", "p@ss")
    assert location.sentinel_login.password == "s&"
    assert "p@ss" not in repr(location)


def test_a_bad_queue_url_is_named(connect):
    with pytest.raises(ConfigurationError, match="queue_url"):
        connect("memory://", queue_url="nonsense")


@pytest.mark.parametrize("scheme", ["redis", "rediss", "redis+cluster", "redis+sentinel"])
def test_a_server_that_is_down_is_unavailable(connect, scheme):
    port = free_port()
    url = f"{scheme}://:{SECRET}@127.0.0.1:{port}/0"
    with raises_without_secret(Unavailable, f"127.0.0.1:{port}"):
        connect(url, retry_timeout=0.05)


def test_passwords_and_databases(connect, tmp_path):
    with RedisServer(tmp_path, "--requirepass", SECRET) as server:
        right, wrong = (server.url.replace("//", f"//:{word}@") for word in (SECRET, SECRET * 2))
        transport = connect(f"{right}/3")
        transport.send(command("SET", "k", 1))
        assert transport.queue_connection().get("k") == b"1"
        assert server.client(password=SECRET, db=3).get("k") == b"1"
        assert SECRET not in repr(inspect(right))
        with raises_without_secret(ConfigurationError, "did not accept"):
            connect(wrong)
        with raises_without_secret(ConfigurationError, "needs a password"):
            connect(server.url)
        with raises_without_secret(ConfigurationError, "SELECT 99"):
            connect(f"{right}/99")
        server.client(password=SECRET).config_set("requirepass", "")
        with raises_without_secret(ConfigurationError, "takes no password"):
            connect(right)


def test_an_acl_denial_is_named_also_from_inside_a_script(connect, server):
    server.client().execute_command("ACL SETUSER limited on >pw ~* &* +@all")
    transport = connect(server.url.replace("//", "//limited:pw@"))
    server.client().execute_command("ACL SETUSER limited -set")
    for denied in (command("SET", "k", 1), script("redis.call('SET', KEYS[1], 1)", ["k"])):
        with pytest.raises(ConfigurationError, match="ACL"):
            transport.send(denied)


def test_an_old_server_is_refused(connect):
    info = b"redis_version:6.2.14\r\n"
    with (
        canned_server(b"$%d\r\n%b\r\n" % (len(info), info)) as url,
        pytest.raises(ConfigurationError, match=r"6\.2\.14.*7 or newer"),
    ):
        connect(url)


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400 Bad Request\r\n", b":1\r\n"])
def test_something_that_is_not_redis_gets_a_clear_error(connect, reply):
    with canned_server(reply) as url, pytest.raises((Unavailable, ConfigurationError)):
        connect(url, retry_timeout=0.01)


def test_the_kind_of_url_must_fit_the_server(connect, server):
    with pytest.raises(ConfigurationError, match="not part of a cluster"):
        connect(server.url.replace("redis", "redis+cluster"))
    with pytest.raises(ConfigurationError, match="not a Sentinel"):
        connect(server.url.replace("redis", "redis+sentinel") + "/takeback")


@pytest.mark.parametrize(
    ("policy", "limit"), [("allkeys-lru", "1gb"), ("allkeys-random", "0"), ("volatile-ttl", "1gb")]
)
def test_a_server_that_evicts_is_refused_even_without_config(connect, tmp_path, policy, limit):
    options = ("--maxmemory-policy", policy, "--maxmemory", limit, "--rename-command", "CONFIG", "")
    with (
        RedisServer(tmp_path, *options) as server,
        pytest.raises(ConfigurationError, match=f"{policy}.*maxmemory-policy noeviction"),
    ):
        connect(server.url)


def test_a_restart_goes_unnoticed(connect, server):
    transport = connect(server.url, retry_timeout=0.001)
    read, pop = script("return redis.call('GET', KEYS[1])", ["k"]), ("BLPOP", "list", 0.01)
    transport.send(command("SET", "k", 1))
    for _ in range(2):
        assert transport.send(read) == b"1"
        assert transport.send(command(*pop, blocks=0.01)) is None
        server.kill()
        server.start()


def test_a_call_waits_for_a_server_that_is_coming_back(connect, server):
    transport = connect(server.url, retry_timeout=30)
    server.kill()
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(transport.send, command("ECHO", "back"))
        server.start()
        assert reply.result() == b"back"


def test_a_silent_server_is_unavailable_and_its_late_reply_goes_nowhere(connect, server):
    transport = connect(server.url, socket_timeout=0.3, retry_timeout=0.01)
    with server.paused(), pytest.raises(Unavailable):
        transport.send(command("ECHO", "late"))
    assert transport.send(command("ECHO", "next")) == b"next"


def test_what_was_unsent_when_a_call_gave_up_never_arrives(connect, server):
    # More than a paused server's socket takes in, and less than the client's can hold back.
    transport = connect(server.url, socket_timeout=0.3, retry_timeout=0.01)
    with server.paused(), pytest.raises(Unavailable):
        transport.send(command("SET", "late", "x" * 2**20))
    observer = server.client()
    wait_for(lambda: len(observer.client_list()) == 1)
    assert not observer.exists("late")


FAILS_AT_FIRST = """
if redis.call('INCR', KEYS[1]) <= tonumber(ARGV[2]) then return {err = ARGV[1] .. ' for now'} end
return 'done'
"""


def test_passing_errors_are_retried_and_then_unavailable(connect, server):
    patient, hasty = connect(server.url), connect(server.url, retry_timeout=0.01)
    codes = "LOADING READONLY TRYAGAIN CLUSTERDOWN MASTERDOWN BUSY MISCONF NOREPLICAS"
    for code in codes.split():
        assert patient.send(script(FAILS_AT_FIRST, [code], code, 3)) == b"done"
        with pytest.raises(Unavailable, match=code):
            hasty.send(script(FAILS_AT_FIRST, [code], code, 1000))


def test_a_pipeline_resends_only_what_failed(connect, server):
    flaky = script(FAILS_AT_FIRST, ["tries"], "TRYAGAIN", 2)
    assert connect(server.url).send_all([command("INCR", "n"), flaky]) == [1, b"done"]
    assert server.client().get("n") == b"1"


def test_a_full_server_refuses_writes_and_still_reads(connect, server):
    transport = connect(server.url)
    transport.send(command("SET", "k", 1))
    server.client().config_set("maxmemory", 1)
    for write in (command("SET", "k", 2), script("redis.call('SET', KEYS[1], 2)", ["k"])):
        with pytest.raises(Refused) as caught:
            transport.send(write)
        assert caught.value.reason == "out-of-memory"
    assert transport.send(command("GET", "k")) == b"1"


def test_health_of_a_sound_server(server):
    info = inspect(server.url)
    assert (info.kind, info.address) == ("standalone", f"127.0.0.1:{server.port}")
    assert (info.aof, info.fsync, info.replicas, info.problems) == (True, "no", 0, [])
    assert info.version in server.info("server").values()
    assert info.used_memory > info.max_memory == 0
    assert (inspect("memory://").kind, inspect("memory://").problems) == ("memory", [])


def test_a_server_without_aof_is_told_the_safe_way_to_get_one(server):
    server.client().config_set("appendonly", "no")
    (warning,) = inspect(server.url).warnings
    assert "CONFIG SET appendonly yes" in warning


@pytest.mark.parametrize(
    ("setting", "value", "problem"),
    [
        ("maxmemory", 1000, "of its maxmemory"),
        ("maxmemory-policy", "volatile-lru", "noeviction"),
        ("min-replicas-to-write", 1, "until a replica is back"),
    ],
)
def test_health_names_what_is_wrong(server, setting, value, problem):
    server.client().config_set(setting, value)
    (found,) = inspect(server.url).problems
    assert problem in found
