"""Routing, retries and replica waits, written once for both drivers."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import uniform
from time import monotonic
from typing import Any

from takeback import embedded
from takeback.errors import Unavailable
from takeback.settings import Settings
from takeback.transport import replication
from takeback.transport.command import Command
from takeback.transport.failures import Failure
from takeback.transport.steps import Exchange, HangUp, Pause, Request, Server, Steps
from takeback.transport.topology import Cluster, topology_of
from takeback.transport.url import Location, parse_url

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.2
# MOVED, ASK and NOSCRIPT are followed at once, but not round and round.
_FREE_DETOURS = 5


def request_for(command: Command, node: Server) -> Request:
    if command.function and node.has_functions:
        return (b"FCALL", command.function.name, *command.args[2:])
    return command.args


@dataclass(slots=True)
class _Parcel:
    """A command on its way."""

    command: Command
    reply: Any = None
    node: Server | None = None
    """Where the reply came from."""
    asked_to_try: Server | None = None
    with_source: bool = False
    """The server does not know the script or the function."""
    as_script: bool = False
    """The server has turned its function down."""

    def is_function_call(self) -> bool:
        assert self.node is not None
        return bool(self.command.function and self.node.has_functions and not self.as_script)

    def requests(self) -> list[Request]:
        assert self.node is not None
        command = self.command
        if command.function and self.is_function_call():
            load = (b"FUNCTION", b"LOAD", b"REPLACE", command.function.library.encode())
            loading: list[Request] = [load] if self.with_source else []
            return loading + self.addressed(request_for(command, self.node))
        if self.with_source and command.source:
            return self.addressed((b"EVAL", command.source.encode(), *command.args[2:]))
        return self.addressed(command.args)

    def addressed(self, request: Request) -> list[Request]:
        return [(b"ASKING",), request] if self.asked_to_try else [request]


class _Patience:
    """The time left for retries. It runs from the first failure, and allows one retry at least."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    def wait(self, where: object, cause: str) -> Steps[None]:
        if self._deadline is None:
            # No pause yet: most often a connection went stale while it was idle.
            self._deadline = monotonic() + self._seconds
            return
        left = self._deadline - monotonic()
        if left <= 0:
            raise Unavailable(f"Redis at {where} is unavailable: {cause}")
        yield Pause(min(left, self._pause * uniform(0.5, 1)))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)


class Courier:
    """Gets commands to the right server, or says why it could not."""

    def __init__(self, settings: Settings) -> None:
        if settings.redis_url:
            self.location = parse_url(settings.redis_url)
        else:
            self.location = Location("embedded", path=str(embedded.socket_path(settings.data_dir)))
        self.settings = settings
        self.topology = topology_of(self.location, settings)
        self.may_have_replicas = self.location.kind not in ("embedded", "memory")
        # A host that is gone answers nothing, and must not use up the time to find another.
        self.connect_timeout = min(settings.socket_timeout, max(settings.retry_timeout / 2, 2))

    def connect(self) -> Steps[None]:
        """Find a server and greet it."""
        patience = _Patience(self.settings.retry_timeout)
        while True:
            reply = yield from self.topology.discover()
            node = self.topology.primary
            if reply is None and not isinstance(self.topology, Cluster):
                (reply,) = yield Exchange(node, [(b"PING",)])
                if node.info.get("cluster_enabled") == "1":
                    self.topology = Cluster([node])
                    continue
            if not isinstance(reply, Failure):
                return
            # PING reports a full disk, but reads still work, and `status` must be able to say so.
            if reply.code == "MISCONF":
                return
            if not reply.may_pass:
                raise reply.as_error(node)
            yield from patience.wait(self.topology, self.topology.explain(reply))

    def deliver(self, commands: Sequence[Command]) -> Steps[list[Any]]:
        parcels = [_Parcel(command) for command in commands]
        yield from self._attempt(parcels)
        yield from self._settle(parcels)
        return [parcel.reply for parcel in parcels]

    def recover(self, command: Command, node: Server, failure: Failure) -> Steps[Any]:
        """Take over from a driver, which makes the first attempt at a lone command by itself."""
        parcel = _Parcel(command, failure, node)
        yield from self._settle([parcel])
        return parcel.reply

    def _settle(self, parcels: list[_Parcel]) -> Steps[None]:
        patience = _Patience(self.settings.retry_timeout)
        detours = 0
        while parcels := [parcel for parcel in parcels if isinstance(parcel.reply, Failure)]:
            detours += 1
            stuck = [parcel for parcel in parcels if not self._reroute(parcel)]
            if stuck or detours > _FREE_DETOURS:
                detours = 0
                first = (stuck or parcels)[0]
                if first.node and first.reply.code == "READONLY":
                    yield HangUp(first.node)
                yield from patience.wait(first.node, self.topology.explain(first.reply))
                yield from self.topology.refresh()
            yield from self._attempt(parcels)

    def _reroute(self, parcel: _Parcel) -> bool:
        """Prepare a failed parcel's next attempt. True if that need not wait."""
        failure, node = parcel.reply, parcel.node
        assert node is not None
        if failure.code == "NOSCRIPT" and parcel.command.source:
            parcel.with_source = True
            return True
        if parcel.command.function and self._leave_function(parcel, node):
            return True
        parcel.asked_to_try = None
        if failure.code in ("MOVED", "ASK") and isinstance(self.topology, Cluster):
            target = self.topology.follow(failure, node)
            if failure.code == "ASK":
                parcel.asked_to_try = target
            return True
        if failure.may_pass:
            return False
        raise failure.as_error(node)

    def _leave_function(self, parcel: _Parcel, node: Server) -> bool:
        """Load a missing function, or go on with the script where functions cannot be had."""
        failure = str(parcel.reply).lower()
        if failure.startswith("err function not found"):
            if not parcel.with_source:
                parcel.with_source = True
                return True
        elif "'fcall'" in failure and parcel.reply.code in ("ERR", "NOPERM"):
            node.has_functions = False
        elif parcel.reply.code != "OOM" or parcel.as_script:
            return False
        # A full server runs no function at all, whereas a script may still read and delete.
        parcel.as_script, parcel.with_source = True, False
        return True

    def _attempt(self, parcels: list[_Parcel]) -> Steps[None]:
        by_node: dict[Server, list[_Parcel]] = {}
        for parcel in parcels:
            parcel.node = parcel.asked_to_try or self.topology.node_for(parcel.command.key)
            by_node.setdefault(parcel.node, []).append(parcel)
        for node, batch in by_node.items():
            yield from self._attempt_at(node, batch)

    def _attempt_at(self, node: Server, batch: list[_Parcel]) -> Steps[None]:
        requests: list[Request] = []
        positions = []
        for parcel in batch:
            requests += parcel.requests()
            positions.append(len(requests) - 1)
        blocks = sum(parcel.command.blocks for parcel in batch)
        guarded = [parcel for parcel in batch if parcel.command.replicate]
        if guarded and self.may_have_replicas:
            replies, failure = yield from self._replicated(
                Exchange(node, requests, blocks), guarded[0]
            )
        else:
            replies, failure = (yield Exchange(node, requests, blocks)), None
        for parcel, position in zip(batch, positions, strict=True):
            parcel.reply = replies[position]
        for request, reply in zip(requests, replies, strict=True):
            # A server that is only full or busy for now is asked again next time.
            denied = isinstance(reply, Failure) and reply.code in ("ERR", "NOPERM")
            if denied and request[0] == b"FUNCTION":
                node.has_functions = False
        if failure:
            for parcel in guarded:
                if not isinstance(parcel.reply, Failure):
                    parcel.reply = failure

    def _replicated(
        self, exchange: Exchange, parcel: _Parcel
    ) -> Steps[tuple[list[Any], Failure | None]]:
        """Make the exchange, and see it reach a replica. Also returns a reason to try again."""
        node, requests, blocks = exchange
        replies: list[Any] = []
        if not replication.expects_replica(node):
            *replies, count = yield Exchange(node, [*requests, replication.COUNT_REPLICAS], blocks)
            if isinstance(count, Failure):
                return replies, count
            if not replication.has_replicas(count):
                return replies, (yield from self._check_not_replaced(node))
            replication.saw_replica(node)
            requests, blocks = [], 0

        timeout = self.settings.replica_timeout
        barrier = parcel.addressed(replication.barrier(parcel.command.key))
        wait = replication.wait_for_replica(timeout)
        answers = yield Exchange(node, [*requests, *barrier, wait], blocks + timeout)
        replies += answers[: len(requests)]
        for answer in answers[-2:]:
            if isinstance(answer, Failure):
                # The barrier's key does not exist, so it is sent away while its slot is moving.
                moving = answer.code == "ASK"
                return replies, Failure("TRYAGAIN the slot is moving") if moving else answer
        if answers[-1] == 0:
            if any(isinstance(reply, Failure) for reply in replies):
                # The write itself has yet to run, or has an error of its own to report.
                return replies, Failure("NOREPLICAS no replica has confirmed the write")
            yield from self.topology.refresh()
            raise Unavailable(
                f"No replica of Redis at {node} confirmed the write within {timeout:g} s "
                "(replica_timeout), so a failover could lose it."
            )
        replication.saw_replica(node)
        return replies, None

    def _check_not_replaced(self, node: Server) -> Steps[Failure | None]:
        """A primary whose replica the Sentinels have promoted takes writes for seconds more."""
        if self.topology.kind == "sentinel":
            yield from self.topology.refresh()
            if self.topology.primary is not node:
                return Failure("READONLY it is no longer the primary")
        return None
