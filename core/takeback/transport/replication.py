"""Waiting until a replica has a write."""

from time import monotonic
from typing import Any

from takeback.transport.greeting import parse_info
from takeback.transport.steps import Request, Server

# A primary that has just lost its replicas may be the one that is being replaced, and what it takes
# now would be dropped. So a replica is still waited for, for longer than a failover takes.
REPLICA_GRACE = 30

# WAIT covers only what its own connection wrote, and a script that finds its request already done
# writes nothing. This write leaves nothing behind, and a replica that has it has all before it.
_BARRIER = b"#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])"

COUNT_REPLICAS: Request = (b"INFO", b"replication")


def barrier(key: bytes) -> Request:
    # The name keeps the key's prefix, for ACLs, and its slot, whether or not it has a hash tag.
    return (b"EVAL", _BARRIER, b"1", b"%b:barrier{%b}" % (key, key))


def wait_for_replica(seconds: float) -> Request:
    return (b"WAIT", b"1", b"%d" % max(1, seconds * 1000))


def expects_replica(node: Server) -> bool:
    return monotonic() < node.replica_expected_until


def saw_replica(node: Server) -> None:
    node.replica_expected_until = monotonic() + REPLICA_GRACE


def has_replicas(count_reply: Any) -> bool:
    return parse_info(count_reply).get("connected_slaves", "0") != "0"
