"""What Takeback is measured against."""

import itertools
import uuid

import pycrdt
import redis

from benchmarks.measure import timed

# The Redis calls of one set, three levels down, by a writer that holds the lock and a full stack.
# Nothing is decoded, checked or built.
FLOOR = """
local k, n = KEYS[1], ARGV[1]
redis.call('TIME')
redis.call('HMGET', k .. 'meta', 'format', 'app', 'journal')
redis.call('HMGET', k .. 'session', 'format', 'state', n)
redis.call('HGET', k .. 'links', 'c0')
redis.call('HGET', k .. 'links', 'box0')
redis.call('HGET', k .. 'links', 'root')
redis.call('HMGET', k .. 'held', 'root', 'box0', 'c0')
redis.call('HGET', k .. 'props', 'c0')
redis.call('HSET', k .. 'props', 'c0', ARGV[2])
redis.call('RPUSH', k .. 'undo', ARGV[2])
redis.call('LTRIM', k .. 'undo', '-100', '-1')
redis.call('XADD', k .. 'journal', '*', 'e', n, 'o', ARGV[2])
redis.call('ZADD', k .. 'index', '0', 'a' .. n, '0', 't' .. n, '0', 'c' .. n)
redis.call('HSET', k .. 'meta', 'journal', n)
redis.call('HSET', k .. 'session', 'state', ARGV[2], n, n)
return n
"""


def bare_script(url, name, source, calls):
    script = redis.Redis.from_url(url).register_script(source)
    keys, numbers, value = [f"floor-{uuid.uuid4().hex[:8]}:"], itertools.count(10**15), "v" * 100

    def contender():
        for _ in range(calls):
            yield name, timed(script, keys, [next(numbers), value])

    return contender


def crdt(url, calls):
    """pycrdt with its UndoManager, each update appended to a Redis stream."""
    server, stream = redis.Redis.from_url(url), f"crdt-{uuid.uuid4().hex[:8]}"
    document, values = pycrdt.Doc(), itertools.count()
    document["tree"] = tree = pycrdt.Map()
    tree["c0"] = button = pycrdt.Map({"text": ""})
    manager = pycrdt.UndoManager(scopes=[tree], capture_timeout_millis=0)
    document.observe(lambda event: server.xadd(stream, {"update": event.update}))

    def contender():
        for _ in range(calls):
            yield "pycrdt write", timed(button.__setitem__, "text", f"text {next(values)}")
        for _ in range(calls):
            yield "pycrdt undo", timed(manager.undo)
        document.get_state()  # the observer lives as long as the document

    return contender
