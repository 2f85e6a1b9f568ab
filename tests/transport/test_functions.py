"""A script runs as a Redis function where it can, and once either way."""

import pytest

from takeback.errors import Refused
from takeback.transport import ServerError
from takeback.transport.command import Function
from tests.support.servers import RedisServer
from tests.transport.commands import script

BODY = "return {redis.call(args[1], keys[1]), '%s'}"
LIBRARY = (
    f"#!lua name=f\nredis.register_function('f', function(keys, args) {BODY % 'function'} end)"
)


def run(name):
    as_script = script(f"local keys, args = KEYS, ARGV {BODY % 'script'}", ["n"], name)
    return as_script._replace(function=Function(b"f", LIBRARY))


def test_a_missing_function_is_loaded(connect, server):
    transport = connect(server.url)
    assert transport.send(run("INCR")) == [1, b"function"]
    server.client().function_flush()
    assert transport.send_all([run("INCR"), run("INCR")]) == [[2, b"function"], [3, b"function"]]
    server.client().function_delete("f")
    assert transport.send(run("INCR")._replace(replicate=True)) == [4, b"function"]


@pytest.mark.parametrize(
    "denial",
    [
        ("--user", "default", "on", "nopass", "~*", "+@all", "-fcall"),
        ("--user", "default", "on", "nopass", "~*", "+@all", "-function"),
        ("--rename-command", "FCALL", ""),
        ("--rename-command", "FUNCTION", ""),
    ],
)
def test_where_functions_are_denied_they_are_tried_once(connect, tmp_path, denial):
    with RedisServer(tmp_path, *denial) as server:
        transport = connect(server.url)
        assert transport.send(run("INCR")) == [1, b"script"]
        observer = server.client()
        errors = observer.info()["total_error_replies"]
        assert transport.send(run("INCR")) == [2, b"script"]
        assert transport.send_all([run("INCR")]) == [[3, b"script"]]
        assert observer.info()["total_error_replies"] == errors


@pytest.mark.parametrize("loaded", [True, False])
def test_a_full_server_gets_the_script_until_it_has_room(connect, server, loaded):
    transport = connect(server.url)
    if loaded:
        transport.send(run("EXISTS"))
    server.client().config_set("maxmemory", 1)
    assert transport.send(run("DEL")) == [0, b"script"]
    with pytest.raises(Refused, match="out-of-memory"):
        transport.send(run("INCR"))
    server.client().config_set("maxmemory", 0)
    assert transport.send(run("INCR")) == [1, b"function"]


def test_a_functions_own_error_is_raised(connect, server):
    transport = connect(server.url)
    server.client().rpush("n", "a list")
    with pytest.raises(ServerError, match="WRONGTYPE"):
        transport.send(run("INCR"))
    assert transport.send(run("LLEN")) == [1, b"function"]
