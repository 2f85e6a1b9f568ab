"""Waiting until a replica has a write, so that a failover cannot lose it."""

import math
from time import monotonic
from typing import Any

from takeback.errors import Unavailable
from takeback.transport.failures import Failure
from takeback.transport.greeting import parse_info
from takeback.transport.steps import Exchange, Request, Server, Steps
from takeback.transport.topology import Topology

# A primary that has just lost its replicas may be the one that is being replaced, and what it takes
# now would be dropped. So writes wait this many seconds for a replica to come back. That is longer
# than a failover takes with the files in config/, and shorter than the default retry_timeout. The
# time runs from the first unconfirmed write, since an idle client cannot tell when a replica went.
REPLICA_GRACE = 10

# A server that has turned WAIT down is asked again after this many seconds: `status` advises
# granting it, and that must not need a restart of every client.
WAIT_RETRY_INTERVAL = 10

# A server that was found to have no replica is not asked again for this many seconds. A replica
# that connects meanwhile is still copying the data by then, or has only just finished.
_LOOK_INTERVAL = 0.05

_LOOK: Request = (b"INFO", b"replication")

# WAIT covers only what its own connection wrote, and a script that finds its request already done
# writes nothing. This write leaves nothing behind, and a replica that has it has all before it.
_BARRIER = b"#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])"

Outcome = tuple[list[Any], Failure | None]
"""The replies, and a reason to send the writes among the requests again."""


def is_alone(server: Server) -> bool:
    """Whether a write may be sent without a look for replicas."""
    return monotonic() < server.alone_until


def expects_replica(server: Server) -> bool:
    return monotonic() < server.replica_expected_until


def saw_replica(server: Server) -> None:
    server.replica_expected_until = math.inf
    server.alone_until = 0


def count_replicas(info: dict[str, str]) -> int:
    """Those that can confirm a write. A backup client, such as `redis-cli --rdb`, has no port."""
    return sum("state=online" in line and ",port=0," not in line for line in _followers(info))


def _followers(info: dict[str, str]) -> list[str]:
    return [
        info.get(f"slave{number}", "") for number in range(int(info.get("connected_slaves", 0)))
    ]


def lacks_wait(reply: Any) -> bool:
    """Some managed services have no WAIT, or deny it."""
    return isinstance(reply, Failure) and reply.code in ("ERR", "NOPERM") and not reply.may_pass


class Replicated:
    """One exchange with writes in it. `key` is one of theirs, and `prelude` leads to its server."""

    def __init__(
        self, topology: Topology, timeout: float, key: bytes, prelude: list[Request]
    ) -> None:
        self._topology = topology
        self._timeout = timeout
        # The barrier's key keeps the prefix, for ACLs, and the slot, with or without a hash tag.
        barrier = (b"EVAL", _BARRIER, b"1", b"%b:barrier{%b}" % (key, key))
        self._confirmation = [*prelude, barrier, (b"WAIT", b"1", b"%d" % max(1, timeout * 1000))]

    def run(self, exchange: Exchange) -> Steps[Outcome]:
        server, requests, blocks = exchange
        if expects_replica(server):
            return (yield from self._confirm(exchange))
        if monotonic() < server.alone_until + _LOOK_INTERVAL:
            # One look serves all the writes that are under way at the same time.
            server.alone_until += _LOOK_INTERVAL
        *replies, reply = yield Exchange(server, [*requests, _LOOK], blocks)
        if isinstance(reply, Failure):
            return replies, reply
        info = parse_info(reply)
        if count_replicas(info):
            saw_replica(server)
            if all(isinstance(each, Failure) for each in replies):
                return replies, None
            _, failure = yield from self._confirm(Exchange(server, []))
            return replies, failure
        # A replica that is copying the data may come online at any moment.
        server.alone_until = 0 if _followers(info) else monotonic() + _LOOK_INTERVAL
        return replies, (yield from self._check_not_replaced(server))

    def _confirm(self, exchange: Exchange) -> Steps[Outcome]:
        server, requests, blocks = exchange
        end_of_grace = monotonic() + REPLICA_GRACE
        server.replica_expected_until = min(server.replica_expected_until, end_of_grace)
        answers = yield Exchange(server, [*requests, *self._confirmation], blocks + self._timeout)
        replies, (barrier, confirmations) = answers[: len(requests)], answers[-2:]
        if lacks_wait(confirmations):
            server.alone_until = monotonic() + WAIT_RETRY_INTERVAL
            return replies, None
        for answer in (barrier, confirmations):
            if isinstance(answer, Failure):
                # The barrier's key does not exist, so it is sent away while its slot is moving.
                moving = answer.code == "ASK"
                return replies, Failure("TRYAGAIN the slot is moving") if moving else answer
        if confirmations:
            saw_replica(server)
            return replies, None
        if not any(isinstance(reply, Failure) for reply in replies):
            yield from self._give_up_on_a_slow_replica(server)
        return replies, Failure("NOREPLICAS No replica has confirmed the write")

    def _give_up_on_a_slow_replica(self, server: Server) -> Steps[None]:
        """Another try helps only if the replica has gone, or a new primary can be found."""
        if self._topology.kind != "standalone":
            return
        (reply,) = yield Exchange(server, [_LOOK])
        if not isinstance(reply, Failure) and count_replicas(parse_info(reply)):
            raise Unavailable(
                f"No replica of Redis at {server} confirmed the write within {self._timeout:g} s "
                "(replica_timeout), so a failover could lose it."
            )

    def _check_not_replaced(self, server: Server) -> Steps[Failure | None]:
        """A primary whose replica the Sentinels have promoted takes writes for seconds more."""
        if self._topology.kind == "sentinel":
            yield from self._topology.refresh()
            if self._topology.primary is not server:
                server.alone_until = 0
                return Failure("READONLY it is no longer the primary")
        return None
