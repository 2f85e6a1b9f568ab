"""Real Redis servers on loopback: alone, under Sentinel, or as a cluster."""

import secrets
import signal
import socket
import subprocess
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from takeback.embedded import find_server
from tests.support.waiting import wait_for

CONFIG = Path(__file__).parents[2] / "config"
HOST = "127.0.0.1"

_program = cache(find_server)
# Below the range from which outgoing connections take theirs.
_PORTS = range(20_000, 32_000)
_MOST_CLAIMS = 200
_claims = deque()


def free_port():
    """A TCP port that no other test process is given: this one holds its UDP twin as a claim."""
    while True:
        # Not the global generator, which a test may have seeded.
        address = (HOST, secrets.choice(_PORTS))
        with suppress(OSError), socket.socket() as probe, ExitStack() as on_failure:
            claim = on_failure.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            claim.bind(address)
            probe.bind(address)
            _claims.append(on_failure.pop_all())
            break
    if len(_claims) > _MOST_CLAIMS:
        _claims.popleft().close()
    return address[1]


class RedisServer:
    """A server with AOF on, which keeps its port and its data across restarts.

    `extra_args` are command-line options, such as "--maxmemory", "8mb". They win over the
    defaults here, which win over the `config` file.
    """

    def __init__(self, directory, *extra_args, config=None):
        self.directory = Path(directory)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        self.process = None
        self.directory.mkdir(parents=True, exist_ok=True)
        # A copy, because Sentinel rewrites its own file and those of the servers that it watches.
        self.config_file = self.directory.absolute() / "server.conf"
        self.config_file.write_text(Path(config).read_text() if config else "")
        self._extra_args = extra_args
        self._clients = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Returns once the server answers, with its data loaded."""
        arguments = [_program(), self.config_file, *self._options(), *self._extra_args]
        with (self.directory / "redis.log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, arguments)),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(self._ready, timeout=60)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.alive:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            try:
                self.process.wait(15)
            except subprocess.TimeoutExpired:
                self.kill()
        while self._clients:
            self._clients.pop().close()

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def client(self, **options):
        """A redis-py client that resends nothing."""
        options = {"protocol": 2, "retry": Retry(NoBackoff(), 0), **options}
        self._clients.append(redis.Redis(HOST, self.port, **options))
        return self._clients[-1]

    def info(self, section="default"):
        with redis.Redis(HOST, self.port, protocol=2) as client:
            return client.info(section)

    def _options(self):
        return [
            *("--port", self.port, "--bind", HOST, "--dir", ".", "--save", ""),
            # `no` hands each write to the kernel before it is acknowledged, so a kill loses none.
            *("--appendonly", "yes", "--appendfsync", "no"),
            *("--repl-diskless-sync-delay", 0, "--shutdown-timeout", 0),
        ]

    def _ready(self):
        if not self.alive:
            log = (self.directory / "redis.log").read_text()
            raise RuntimeError(f"Redis did not start:\n{log[-2000:]}")
        try:
            with socket.create_connection((HOST, self.port), timeout=5) as connection:
                connection.sendall(b"PING\r\n")
                return not connection.recv(100).startswith(b"-LOADING")
        except OSError:
            return False


def wait_for_replicas(primary, count):
    """Until that many replicas acknowledge writes."""
    with primary.client() as client:

        def acknowledged():
            replication = client.info("replication")
            replicas = [replication[f"slave{n}"] for n in range(replication["connected_slaves"])]
            return sum(replica["state"] == "online" for replica in replicas) >= count

        wait_for(acknowledged, timeout=30)


class _Group:
    servers: list

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.stop)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for server in self.servers:
            server.kill()
            server.stop()

    def _server_at(self, port):
        return next(server for server in self.servers if server.port == int(port))


class RedisCluster(_Group):
    """Three shards from config/cluster.conf, with `replicas` each. RQ needs another server."""

    SHARDS = 3

    def __init__(self, directory, *extra_args, replicas=0):
        self._replicas = replicas
        self._bus_ports = [free_port() for _ in range(self.SHARDS * (1 + replicas))]
        self.servers = [
            RedisServer(
                Path(directory, f"node-{number}"),
                *("--include", CONFIG / "cluster.conf", "--cluster-port", bus_port),
                *("--cluster-node-timeout", 1500, "--repl-ping-replica-period", 1, *extra_args),
                config=CONFIG / "redis.conf",
            )
            for number, bus_port in enumerate(self._bus_ports)
        ]
        seeds = ",".join(f"{HOST}:{server.port}" for server in self.servers[: self.SHARDS])
        self.url = f"redis+cluster://{seeds}"

    def start(self):
        for server in self.servers:
            server.start()
        primaries = self.servers[: self.SHARDS]
        for number, server in enumerate(primaries):
            first, end = (REDIS_CLUSTER_HASH_SLOTS * n // self.SHARDS for n in (number, number + 1))
            _cluster(server, "ADDSLOTSRANGE", first, end - 1)
            _cluster(server, "SET-CONFIG-EPOCH", number + 1)
        for number, server in enumerate(self.servers):
            for other, bus_port in zip(self.servers[:number], self._bus_ports, strict=False):
                _cluster(server, "MEET", HOST, other.port, bus_port)
        self._wait_until_all(lambda nodes: nodes.count(b"master") == len(self.servers))
        for number, server in enumerate(self.servers[self.SHARDS :]):
            _cluster(server, "REPLICATE", _cluster(primaries[number % self.SHARDS], "MYID"))
        for primary in primaries:
            wait_for_replicas(primary, self._replicas)
        self._wait_until_all(lambda nodes: nodes.count(b"slave") == self.SHARDS * self._replicas)
        self.wait_until_up()
        return self

    def wait_until_up(self):
        def up():
            return all(b"cluster_state:ok" in _cluster(s, "INFO") for s in self.servers if s.alive)

        wait_for(up, timeout=30)

    def primaries(self):
        return list(dict.fromkeys(self._server_at(shard[2][1]) for shard in self._slots()))

    def primary_of(self, key):
        slot = _slot(key)
        return next(self._server_at(s[2][1]) for s in self._slots() if s[0] <= slot <= s[1])

    def kill_primary(self, key):
        """Kill the key's primary and return it. A replica takes over in a few seconds."""
        primary = self.primary_of(key)
        primary.kill()
        return primary

    def migrate_slot(self, key):
        """Move the key's slot to another shard, and return that shard's primary."""
        with self.migrating(key) as target:
            return target

    @contextmanager
    def migrating(self, key):
        """The body runs in the midst of a migration, with one of the slot's keys moved."""
        slot, source, primaries = _slot(key), self.primary_of(key), self.primaries()
        target = next(server for server in primaries if server is not source)
        target_id = _cluster(target, "MYID")

        def move(count):
            if keys := _cluster(source, "GETKEYSINSLOT", slot, count):
                _ask(source, "MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *keys)
            return keys

        _cluster(target, "SETSLOT", slot, "IMPORTING", _cluster(source, "MYID"))
        _cluster(source, "SETSLOT", slot, "MIGRATING", target_id)
        move(1)
        try:
            yield target
        finally:
            while move(100):
                pass
            for server in dict.fromkeys([target, source, *primaries]):
                _cluster(server, "SETSLOT", slot, "NODE", target_id)

    def _slots(self):
        return _cluster(next(server for server in self.servers if server.alive), "SLOTS")

    def _wait_until_all(self, agrees):
        wait_for(lambda: all(agrees(_cluster(s, "NODES")) for s in self.servers), timeout=30)


class _Sentinel(RedisServer):
    def _options(self):
        return ["--sentinel", "--port", self.port, "--bind", HOST, "--dir", "."]


class SentinelGroup(_Group):
    """A primary, its replicas and three Sentinels, from config/redis.conf and sentinel.conf."""

    NAME = "takeback"

    def __init__(self, directory, *extra_args, replicas=1):
        first, *self.replicas = (
            RedisServer(Path(directory, f"node-{n}"), *extra_args, config=CONFIG / "redis.conf")
            for n in range(1 + replicas)
        )
        for replica in self.replicas:
            with replica.config_file.open("a") as config:
                config.write(f"replicaof {HOST} {first.port}\n")
        self.sentinels = [_Sentinel(Path(directory, f"sentinel-{number}")) for number in range(3)]
        watching = (CONFIG / "sentinel.conf").read_text().replace(" 6379 ", f" {first.port} ")
        watching += f"sentinel down-after-milliseconds {self.NAME} 1000\n"
        watching += f"sentinel failover-timeout {self.NAME} 3000\n"
        for sentinel in self.sentinels:
            sentinel.config_file.write_text(watching)
        self.servers = [first, *self.replicas, *self.sentinels]
        hosts = ",".join(f"{HOST}:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{hosts}/{self.NAME}"

    def start(self):
        first = self.servers[0].start()
        for replica in self.replicas:
            replica.start()
        wait_for_replicas(first, len(self.replicas))
        for sentinel in self.sentinels:
            sentinel.start()
        wait_for(lambda: all(map(self._knows_everyone, self.sentinels)), timeout=30)
        return self

    def primary(self, sentinel=None):
        sentinel = sentinel or next(sentinel for sentinel in self.sentinels if sentinel.alive)
        return self._server_at(_ask(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.NAME)[1])

    def kill_primary(self):
        """Kill the primary and return it. A replica takes over in a few seconds."""
        primary = self.primary()
        primary.kill()
        return primary

    def fail_over(self):
        """Have the first Sentinel replace the healthy primary, once it knows a fit replica."""

        def begin():
            with suppress(redis.ResponseError):
                return _ask(self.sentinels[0], "SENTINEL", "FAILOVER", self.NAME)

        wait_for(begin, timeout=30)

    def _knows_everyone(self, sentinel):
        view = sentinel.info("sentinel")["master0"]
        return (view["slaves"], view["sentinels"]) == (len(self.replicas), len(self.sentinels))


def _slot(key):
    return key_slot(key.encode() if isinstance(key, str) else key)


def _ask(server, *command):
    """The reply as it came, without redis-py's reshaping."""
    connection = redis.Connection(host=HOST, port=server.port, protocol=2)
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        connection.disconnect()


def _cluster(server, *command):
    return _ask(server, "CLUSTER", *command)
