"""What the server remembers of a session. It is in Redis, so that any node can take any call."""

import hashlib
import time
from contextlib import suppress
from typing import Any

from takeback import TakebackError
from takeback.aio import AsyncClient, AsyncWriter
from takeback.internal import Command, Keyspace, dumps
from takeback.results import Json

_MOST_ANSWERS = 1000
_SHORTEST_SECONDS_KEPT = 86_400


async def is_answered_again(
    client: AsyncClient, writer: AsyncWriter, request_id: str, answer: Json
) -> bool:
    """Whether the session was given this very answer before, so that the call did nothing new."""
    key = _key(client, writer, b"answers")
    member, now = _digest(request_id, answer).encode(), time.time_ns() // 1000
    seconds = max(client.settings.session_ttl, _SHORTEST_SECONDS_KEPT)
    commands = [
        (b"ZADD", key, b"NX", b"%d" % now, member),
        (b"ZSCORE", key, member),
        (b"ZREMRANGEBYRANK", key, b"0", b"%d" % (-_MOST_ANSWERS - 1)),
        (b"EXPIRE", key, b"%d" % seconds),
    ]
    # The write has happened, so a failure here must not make it look in doubt.
    with suppress(TakebackError):
        _, first_given, *_ = await client.transport.send_all([Command(c, key) for c in commands])
        return bool(float(first_given) != now)
    return False


def _key(client: AsyncClient, writer: AsyncWriter, name: bytes) -> bytes:
    session = _digest(writer.app, writer.agent_id, writer.session_id)
    return Keyspace(client.settings.namespace, f"@mcp-{session}").prefix + name


def _digest(*parts: Any) -> str:
    text = dumps(parts).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=16).hexdigest()
