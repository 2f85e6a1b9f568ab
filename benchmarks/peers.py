"""What Takeback is measured against: a script on a bare socket, and the CRDT library Loro."""

import itertools
import socket
import uuid
from urllib.parse import urlsplit

import hiredis
import loro
import redis

from benchmarks.measure import component, timed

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


class BareSocket:
    """The least that Python can do to ask Redis something: no timeout, pool or retry."""

    def __init__(self, url):
        address = urlsplit(url)
        self._socket = socket.create_connection((address.hostname, address.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = hiredis.Reader()

    def execute_command(self, *words):
        self._socket.sendall(hiredis.pack_command(words))
        while (reply := self._reader.gets()) is False:
            self._reader.feed(self._socket.recv(65536))
        assert not isinstance(reply, Exception), reply
        return reply


def script_call(url, source):
    """A function that gives the words of the script's next call."""
    sha = redis.Redis.from_url(url).script_load(source).encode()
    key, numbers = f"floor-{uuid.uuid4().hex[:8]}:".encode(), itertools.count(10**15)
    return lambda: (b"EVALSHA", sha, b"1", key, b"%d" % next(numbers), b"v" * 100)


def bare_script(url, name, source, calls):
    server, words = BareSocket(url), script_call(url, source)

    def contender():
        for _ in range(calls):
            yield name, timed(server.execute_command, *words())

    return contender


class Loro:
    """A tree in Loro with its UndoManager. Each commit's update is appended to a Redis stream."""

    def __init__(self, server, size=100):
        self._server, self._key = server, f"loro-{uuid.uuid4().hex[:8]}"
        self._texts = (f"text {number}" for number in itertools.count())
        document = loro.LoroDoc()
        tree = document.get_tree("tree")
        root = tree.create()
        self._nodes = [tree.create(root) for _ in range(size)]
        for number, node in enumerate(self._nodes):
            for name, value in component(f"c{number}").items():
                tree.get_meta(node).insert(name, value)
        document.commit()
        snapshot = document.export(loro.ExportMode.Snapshot())
        server.execute_command("SET", f"{self._key}:snapshot", snapshot)
        self._open(document)

    def _open(self, document, count=100):
        self._document, self._manager = document, loro.UndoManager(document)
        self._manager.set_merge_interval(0)
        self._subscription = document.subscribe_local_update(self._append)
        tree = document.get_tree("tree")
        self._components = [tree.get_meta(node) for node in self._nodes[:count]]

    def _append(self, update):
        self._server.execute_command("XADD", self._key, "*", "update", update)
        return True

    def write(self, edits=1):
        for properties in self._components[:edits]:
            properties.insert("text", next(self._texts))
        self._document.commit()

    def undo(self):
        assert self._manager.undo()

    def load_and_write(self):
        """As a process that holds nothing must. It is spared the updates since the snapshot."""
        document = loro.LoroDoc()
        document.import_(self._server.execute_command("GET", f"{self._key}:snapshot"))
        self._open(document, count=1)
        self.write()
