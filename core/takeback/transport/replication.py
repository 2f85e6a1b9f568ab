"""Waiting until a replica has a write, so that a failover cannot lose it."""

import math
import re
from time import monotonic
from typing import Any

from takeback.errors import Unavailable
from takeback.transport.failures import Failure
from takeback.transport.greeting import parse_info
from takeback.transport.steps import Exchange, Request, Server, Steps
from takeback.transport.topology import Sentinels, Topology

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

# Under Sentinel, a primary's replicas are counted this often. One that has just been too slow is
# left out for longer, since each wait for it costs a whole replica_timeout.
_COUNT_INTERVAL, _COUNT_INTERVAL_AFTER_A_STALL = 1, 10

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
    return len(_replicas(info))


def _replicas(info: dict[str, str]) -> list[dict[str, str]]:
    """Those that can confirm a write. A backup client, such as `redis-cli --rdb`, has no port."""
    return [
        each for each in _followers(info) if each.get("state") == "online" and each["port"] != "0"
    ]


def _followers(info: dict[str, str]) -> list[dict[str, str]]:
    lines = (info.get(f"slave{n}", "") for n in range(int(info.get("connected_slaves", 0))))
    return [dict(re.findall(r"(\w+)=([^,]*)", line)) for line in lines]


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
        self._barrier = [*prelude, barrier]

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
        failure = yield from self._check_not_replaced(server, info)
        # A replica that is copying the data may come online at any moment.
        server.alone_until = 0 if failure or _followers(info) else monotonic() + _LOOK_INTERVAL
        return replies, failure

    def _confirm(self, exchange: Exchange) -> Steps[Outcome]:
        server, requests, blocks = exchange
        end_of_grace = monotonic() + REPLICA_GRACE
        server.replica_expected_until = min(server.replica_expected_until, end_of_grace)
        wanted = server.replicas
        wait = (b"WAIT", b"%d" % wanted, b"%d" % max(1, self._timeout * 1000))
        answers = yield Exchange(server, [*requests, *self._barrier, wait], blocks + self._timeout)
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
            is_due = confirmations < wanted or monotonic() > server.counted_until
            if is_due and self._topology.kind == "sentinel":
                return replies, (yield from self._count_again(server, wanted, confirmations))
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

    def _count_again(self, server: Server, wanted: int, confirmed: int) -> Steps[Failure | None]:
        """Sentinel may promote any replica, while the others go on confirming the old primary."""
        (reply,) = yield Exchange(server, [_LOOK])
        if isinstance(reply, Failure):
            return reply
        info = parse_info(reply)
        if failure := (yield from self._check_not_replaced(server, info)):
            return failure
        if confirmed < wanted:
            server.replicas = confirmed
            server.counted_until = monotonic() + _COUNT_INTERVAL_AFTER_A_STALL
            return None
        # A replica reports once a second, and `lag` is the seconds since it last did.
        server.replicas = max(1, sum(int(each["lag"]) <= 1 for each in _replicas(info)))
        server.counted_until = monotonic() + _COUNT_INTERVAL
        if server.replicas <= confirmed:
            return None
        _, failure = yield from self._confirm(Exchange(server, []))
        return failure

    def _check_not_replaced(self, server: Server, info: dict[str, str]) -> Steps[Failure | None]:
        """A primary whose replica a Sentinel has promoted takes writes for seconds more.

        The Sentinels go on naming it for a part of that time, so its missing replicas are asked.
        """
        sentinels = self._topology
        if not isinstance(sentinels, Sentinels):
            return None
        replaced = Failure("READONLY it is no longer the primary")
        linked = {sentinels.server_at(each["ip"], int(each["port"])) for each in _replicas(info)}
        if not linked or linked != set(sentinels.replicas):
            yield from sentinels.refresh()
        if sentinels.primary is not server:
            return replaced
        for replica in set(sentinels.replicas) - linked - {server}:
            (reply,) = yield Exchange(replica, [_LOOK])
            theirs = {} if isinstance(reply, Failure) else parse_info(reply)
            # A promoted replica keeps the id of the history that it followed as its second.
            if theirs.get("role") == "master" and theirs["master_replid2"] == info["master_replid"]:
                return replaced
        return None
