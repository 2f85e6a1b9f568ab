"""Which server holds a key, and how to find out again after a failure."""

from binascii import crc_hqx
from collections.abc import Container, Iterable
from functools import partial
from time import monotonic

from takeback import embedded
from takeback.errors import ConfigurationError
from takeback.settings import Settings
from takeback.transport.failures import Failure, NoReply
from takeback.transport.steps import Exchange, HangUp, Server, Steps, Work
from takeback.transport.url import Kind, Location

# Callers that fail together share one look at the cluster or the Sentinels.
_REFRESH_GAP = 0.05
_HASH_SLOTS = 16_384


class Topology:
    """One server at a fixed address."""

    def __init__(self, kind: Kind, primary: Server) -> None:
        self.kind = kind
        self.primary = primary
        self._refresh_after = 0.0

    def __str__(self) -> str:
        return str(self.primary)

    def server_for(self, key: bytes) -> Server:
        return self.primary

    def primaries(self) -> list[Server]:
        return [self.primary]

    def explain(self, failure: Failure) -> str:
        """Why a request that kept failing so was given up."""
        return str(failure)

    def discover(self) -> Steps[Failure | None]:
        """Look for the servers. Returns what stood in the way, if anything did."""
        yield from ()
        return None

    def refresh(self) -> Steps[None]:
        """Look again after a failure, unless another caller has just done so."""
        if monotonic() >= self._refresh_after:
            self._refresh_after = monotonic() + _REFRESH_GAP
            yield from self.discover()


class Embedded(Topology):
    """Looking for this server means starting it, if it is not running."""

    def __init__(self, location: Location, settings: Settings) -> None:
        super().__init__("embedded", Server(location.path))
        self._settings = settings

    def explain(self, failure: Failure) -> str:
        data_dir = self._settings.data_dir
        if embedded.disk_is_full(data_dir):
            return f"the disk of {data_dir} is full. Free some space on it."
        # The server exits at a write that does not fit, and a write is stored several times over.
        if (free := embedded.free_bytes(data_dir)) < 4 * self._settings.max_transaction_bytes:
            return f"{failure}. The disk of {data_dir} is nearly full, with {free:,} bytes left."
        return str(failure)

    def discover(self) -> Steps[Failure | None]:
        yield Work(partial(embedded.ensure_running, self._settings))
        return None

    def refresh(self) -> Steps[None]:
        # Every caller waits here for the data to load, which may take longer than its retries.
        yield from self.discover()


class Discovered(Topology):
    """Servers whose addresses come from asking other servers."""

    def __init__(self, kind: Kind, informants: list[Server]) -> None:
        super().__init__(kind, informants[0])
        self.has_answered = False
        self._informants = informants
        self._servers = {
            (server.host, server.port): server for server in informants if not server.is_sentinel
        }

    def server_at(self, host: str, port: int) -> Server:
        return self._servers.setdefault((host, port), Server(host, port))

    def discover(self) -> Steps[Failure | None]:
        failure = None
        for informant in self._informants:
            failure = yield from self._ask(informant)
            # The next look starts with another one, in case this one is dead or out of date.
            others = [server for server in self._informants if server is not informant]
            self._informants = [*others, informant]
            if failure is None:
                self.has_answered = True
                break
            if not failure.may_pass:
                raise failure.as_error(informant)
        return failure

    def _ask(self, informant: Server) -> Steps[Failure | None]:
        raise NotImplementedError

    @staticmethod
    def _note_promotion(server: Server, former_primaries: Container[Server]) -> None:
        """The replicas that a server had in an earlier term as primary are not to be waited for."""
        if server not in former_primaries:
            server.replica_expected_until, server.replicas, server.counted_until = 0, 1, 0


class Sentinels(Discovered):
    def __init__(self, location: Location) -> None:
        super().__init__("sentinel", [Server(*host, is_sentinel=True) for host in location.hosts])
        self.replicas: list[Server] = []
        """Those that the Sentinel asked last could reach."""
        self._name = location.name
        self._address = f"{_listed(self._informants)}/{self._name}"

    def __str__(self) -> str:
        return self._address

    def _ask(self, informant: Server) -> Steps[Failure | None]:
        # On a new connection, a Sentinel whose machine has gone costs only the connect timeout.
        yield HangUp(informant)
        questions = [
            (b"SENTINEL", topic, self._name.encode())
            for topic in (b"GET-MASTER-ADDR-BY-NAME", b"REPLICAS")
        ]
        reply, replicas = yield Exchange(informant, questions)
        if isinstance(reply, Failure):
            return reply
        if reply is None:
            raise ConfigurationError(
                f"The Sentinel at {informant} watches no primary named {self._name!r}."
            )
        primary = self.server_at(reply[0].decode(), int(reply[1]))
        self._note_promotion(primary, [self.primary])
        self.primary = primary
        if not isinstance(replicas, Failure):
            views = (dict(zip(each[::2], each[1::2], strict=True)) for each in replicas)
            self.replicas = [
                self.server_at(view[b"ip"].decode(), int(view[b"port"]))
                for view in views
                if b"s_down" not in view[b"flags"]
            ]
        return None


class Cluster(Discovered):
    def __init__(self, seeds: list[Server]) -> None:
        super().__init__("cluster", seeds)
        self._address = _listed(seeds)
        # Until the cluster has told its slots, ask the first seed. It redirects if it must.
        self._owners = [seeds[0]] * _HASH_SLOTS

    def __str__(self) -> str:
        return self._address

    def server_for(self, key: bytes) -> Server:
        return self._owners[hash_slot(key)]

    def primaries(self) -> list[Server]:
        return list(dict.fromkeys(self._owners))

    def follow(self, redirect: Failure, sender: Server) -> Server:
        """The server that a MOVED or an ASK names."""
        code, slot, address = str(redirect).split()
        host, _, port = address.rpartition(":")
        server = self.server_at(host or sender.host, int(port))
        if code == "MOVED":
            self._note_promotion(server, self._owners)
            self._owners[int(slot)] = server
        return server

    def _ask(self, informant: Server) -> Steps[Failure | None]:
        (reply,) = yield Exchange(informant, [(b"CLUSTER", b"SLOTS")])
        if isinstance(reply, Failure):
            return reply
        if not reply:
            return NoReply("the cluster has no slots assigned")
        former_primaries = set(self._owners)
        for first, last, *members in reply:
            shard = [
                self.server_at(host.decode() if host else informant.host, port)
                for host, port, *_ in members
            ]
            self._note_promotion(shard[0], former_primaries)
            self._owners[first : last + 1] = [shard[0]] * (last + 1 - first)
            self._informants = list(dict.fromkeys([*self._informants, *shard]))
        return None


def hash_slot(key: bytes) -> int:
    """As Redis Cluster has it: only the first `{tag}` counts, if there is one."""
    tag, closed, _ = key.partition(b"{")[2].partition(b"}")
    return crc_hqx(tag if tag and closed else key, 0) % _HASH_SLOTS


def topology_of(location: Location, settings: Settings) -> Topology:
    match location.kind:
        case "embedded":
            return Embedded(location, settings)
        case "sentinel":
            return Sentinels(location)
        case "cluster":
            return Cluster([Server(*host) for host in location.hosts])
        case "memory":
            return Topology("memory", Server(f"memory://{location.name}"))
    server = Server(location.path) if location.path else Server(*location.hosts[0])
    return Topology("standalone", server)


def _listed(servers: Iterable[Server]) -> str:
    return ",".join(map(str, servers))
