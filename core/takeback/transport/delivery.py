"""Routing, retries and replica waits, written once for both drivers."""

import math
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
from takeback.transport.greeting import Greeting
from takeback.transport.replication import Replicated
from takeback.transport.steps import Exchange, HangUp, Pause, Request, Server, Steps
from takeback.transport.topology import Cluster, Discovered, topology_of
from takeback.transport.url import Location, parse_url

_RETRY_SECONDS_WITHOUT_FAILOVER = 2
_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.2
# MOVED, ASK and NOSCRIPT are followed without a pause, but only this many times in a row.
_FREE_DETOURS = 5
_REFUSING_WRITES = ("OOM", "MISCONF", "NOREPLICAS")


def request_for(command: Command, server: Server) -> Request:
    if command.function and server.has_functions:
        return (b"FCALL", command.function.name, *command.args[2:])
    return command.args


@dataclass(slots=True)
class _Parcel:
    """A command on its way."""

    command: Command
    reply: Any = None
    server: Server | None = None
    """Where the reply came from."""
    asked_to_try: Server | None = None
    """The server that an ASK redirect named, while the slot migrates."""
    with_source: bool = False
    """The server does not know the script or the function."""
    as_script: bool = False
    """The server has turned its function down."""

    def is_function_call(self) -> bool:
        assert self.server is not None
        return bool(self.command.function and self.server.has_functions and not self.as_script)

    def requests(self) -> list[Request]:
        assert self.server is not None
        command = self.command
        if command.function and self.is_function_call():
            load = (b"FUNCTION", b"LOAD", b"REPLACE", command.function.library.encode())
            loading: list[Request] = [load] if self.with_source else []
            return [*loading, *self.prelude(), request_for(command, self.server)]
        if self.with_source and command.source:
            return [*self.prelude(), (b"EVAL", command.source.encode(), *command.args[2:])]
        return [*self.prelude(), command.args]

    def prelude(self) -> list[Request]:
        """What must come just before each request, on a server that is importing the slot."""
        return [(b"ASKING",)] if self.asked_to_try else []


class _Patience:
    """The time left for retries. It runs from the first failure, and allows one retry at least."""

    def __init__(self, courier: "Courier") -> None:
        self._courier = courier
        self._first_failure: float | None = None
        self._pause = _FIRST_PAUSE

    def wait(self, where: object, failure: Failure) -> Steps[None]:
        if self._first_failure is None:
            # The first retry is at once: most often a connection went stale while it was idle.
            self._first_failure = monotonic()
            return
        left = self._first_failure + self._courier.retry_seconds - monotonic()
        if left <= 0:
            cause = self._courier.topology.explain(failure)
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
        if self.location.kind in ("embedded", "memory"):
            self.topology.primary.alone_until = math.inf
        # Connecting to a host that is gone ends only in a timeout. That must leave time to find
        # another.
        self.connect_timeout = min(settings.socket_timeout, max(self.retry_seconds / 2, 2))

    @property
    def retry_seconds(self) -> float:
        """`retry_timeout`. Its default is for a failover, so it is cut where none can happen."""
        if "retry_timeout" in self.settings.model_fields_set or self._can_fail_over():
            return self.settings.retry_timeout
        return _RETRY_SECONDS_WITHOUT_FAILOVER

    def _can_fail_over(self) -> bool:
        if isinstance(self.topology, Discovered):
            return self.topology.has_answered
        primary = self.topology.primary
        return bool(primary.replica_expected_until or replication.count_replicas(primary.info))

    def greeting(self, server: Server) -> Greeting:
        return Greeting(self.location, server, self.settings.namespace)

    def connect(self) -> Steps[None]:
        """Find a server and greet it."""
        patience = _Patience(self)
        while True:
            reply = yield from self.topology.discover()
            server = self.topology.primary
            if reply is None and not isinstance(self.topology, Cluster):
                (reply,) = yield Exchange(server, [(b"PING",)])
                if server.info.get("cluster_enabled") == "1":
                    self.topology = Cluster([server])
                    continue
                if replication.count_replicas(server.info):
                    replication.saw_replica(server)
            if not isinstance(reply, Failure):
                return
            # PING reports a full disk, but reads still work, and `status` must be able to say so.
            if reply.code == "MISCONF":
                return
            if not reply.may_pass:
                raise reply.as_error(server)
            yield from patience.wait(self.topology, reply)

    def deliver(self, commands: Sequence[Command]) -> Steps[list[Any]]:
        parcels = [_Parcel(command) for command in commands]
        yield from self._attempt(parcels)
        yield from self._settle(parcels)
        return [parcel.reply for parcel in parcels]

    def recover(self, command: Command, server: Server, failure: Failure) -> Steps[Any]:
        """Retry a single command whose first attempt, on the transport's fast path, has failed."""
        parcel = _Parcel(command, failure, server)
        yield from self._settle([parcel])
        return parcel.reply

    def _settle(self, parcels: list[_Parcel]) -> Steps[None]:
        patience = _Patience(self)
        detours = 0
        while parcels := [parcel for parcel in parcels if isinstance(parcel.reply, Failure)]:
            detours += 1
            stuck = [parcel for parcel in parcels if not self._reroute(parcel)]
            if stuck or detours > _FREE_DETOURS:
                detours = 0
                first = (stuck or parcels)[0]
                if first.server and first.reply.code == "READONLY":
                    yield HangUp(first.server)
                yield from patience.wait(first.server, first.reply)
                yield from self.topology.refresh()
            yield from self._attempt(parcels)

    def _reroute(self, parcel: _Parcel) -> bool:
        """Prepare a failed parcel's next attempt. True if that need not wait."""
        failure, server = parcel.reply, parcel.server
        assert server is not None
        if failure.code == "NOSCRIPT" and parcel.command.source:
            parcel.with_source = True
            return True
        if parcel.command.function and self._leave_function(parcel, server):
            return True
        parcel.asked_to_try = None
        if failure.code in ("MOVED", "ASK") and isinstance(self.topology, Cluster):
            target = self.topology.follow(failure, server)
            if failure.code == "ASK":
                parcel.asked_to_try = target
            return True
        if failure.may_pass:
            return False
        raise failure.as_error(server)

    def _leave_function(self, parcel: _Parcel, server: Server) -> bool:
        """Load a missing function, or go on with the script where functions cannot be had."""
        failure = str(parcel.reply).lower()
        if failure.startswith("err function not found"):
            if not parcel.with_source:
                parcel.with_source = True
                return True
        elif "'fcall'" in failure and parcel.reply.code in ("ERR", "NOPERM"):
            server.has_functions = False
        elif parcel.reply.code not in _REFUSING_WRITES or parcel.as_script:
            return False
        # Such a server runs no function at all, whereas a script may still read, and delete.
        parcel.as_script, parcel.with_source = True, False
        return True

    def _attempt(self, parcels: list[_Parcel]) -> Steps[None]:
        by_server: dict[Server, list[_Parcel]] = {}
        for parcel in parcels:
            parcel.server = parcel.asked_to_try or self.topology.server_for(parcel.command.key)
            by_server.setdefault(parcel.server, []).append(parcel)
        for server, batch in by_server.items():
            yield from self._attempt_at(server, batch)

    def _attempt_at(self, server: Server, batch: list[_Parcel]) -> Steps[None]:
        requests: list[Request] = []
        positions = []
        for parcel in batch:
            requests += parcel.requests()
            positions.append(len(requests) - 1)
        blocks = sum(parcel.command.blocks for parcel in batch)
        guarded = [parcel for parcel in batch if parcel.command.replicate]
        if guarded and not replication.is_alone(server):
            key, prelude = guarded[0].command.key, guarded[0].prelude()
            waiting = Replicated(self.topology, self.settings.replica_timeout, key, prelude)
            replies, failure = yield from waiting.run(Exchange(server, requests, blocks))
        else:
            replies, failure = (yield Exchange(server, requests, blocks)), None
        for parcel, position in zip(batch, positions, strict=True):
            parcel.reply = replies[position]
        for request, reply in zip(requests, replies, strict=True):
            # A server that is only full or busy for now is asked again next time.
            denied = isinstance(reply, Failure) and reply.code in ("ERR", "NOPERM")
            if denied and request[0] == b"FUNCTION":
                server.has_functions = False
        if failure:
            for parcel in guarded:
                if not isinstance(parcel.reply, Failure):
                    parcel.reply = failure
