"""What the server remembers of a session, all of it bounded."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

from takeback import TakebackError
from takeback.aio import AsyncClient, AsyncWriter
from takeback.internal import Command, Keyspace, dumps
from takeback.results import Json

MOST_COMPONENTS_SEEN = 50_000
_IDS_PER_COMMAND = 1000
_LONGEST_WAIT_TO_NOTE = 2
_MOST_ANSWERS = 1000
_SHORTEST_SECONDS_KEPT = 86_400


class SeenRevisions(Protocol):
    """The revision at which a session last saw each component. The oldest are forgotten first."""

    async def recall(self, writer: AsyncWriter, ids: list[str]) -> dict[str, int]: ...

    async def note(self, writer: AsyncWriter, ids: list[str], revision: int) -> None: ...


class SeenInProcess:
    """For a process that is one session, which then pays no round trip."""

    def __init__(self) -> None:
        self._revisions: OrderedDict[tuple[str, str], int] = OrderedDict()

    async def recall(self, writer: AsyncWriter, ids: list[str]) -> dict[str, int]:
        known, app = self._revisions, writer.app
        return {each: known[app, each] for each in ids if (app, each) in known}

    async def note(self, writer: AsyncWriter, ids: list[str], revision: int) -> None:
        for each in ids:
            self._revisions[writer.app, each] = revision
            self._revisions.move_to_end((writer.app, each))
        while len(self._revisions) > MOST_COMPONENTS_SEEN:
            self._revisions.popitem(last=False)


class SeenInRedis:
    """For HTTP, where any node may get a session's next call. It is a sorted set by revision."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def recall(self, writer: AsyncWriter, ids: list[str]) -> dict[str, int]:
        key = _key(self._client, writer, b"seen")
        commands = [Command((b"ZMSCORE", key, *batch), key) for batch in _batches(ids)]
        scores = chain.from_iterable(await self._client.transport.send_all(commands))
        return {each: int(float(at)) for each, at in zip(ids, scores, strict=True) if at}

    async def note(self, writer: AsyncWriter, ids: list[str], revision: int) -> None:
        key, score = _key(self._client, writer, b"seen"), b"%d" % revision
        additions = [
            (b"ZADD", key, *(part for each in batch for part in (score, each)))
            for batch in _batches(ids[-MOST_COMPONENTS_SEEN:])
        ]
        await _add_to(self._client, key, additions, MOST_COMPONENTS_SEEN)


async def is_answered_again(
    client: AsyncClient, writer: AsyncWriter, request_id: str, answer: Json
) -> bool:
    """Whether the session was given this very answer before, so that the call did nothing new."""
    key = _key(client, writer, b"answers")
    member, now = _digest(request_id, answer).encode(), time.time_ns() // 1000
    commands = [(b"ZADD", key, b"NX", b"%d" % now, member), (b"ZSCORE", key, member)]
    replies = await _add_to(client, key, commands, _MOST_ANSWERS)
    # By the score and not by ZADD's reply, since the transport may send a command twice.
    return bool(replies) and float(replies[1] or now) != now


async def _add_to(
    client: AsyncClient, key: bytes, commands: Sequence[tuple[bytes, ...]], most: int
) -> list[Any]:
    """No replies if Redis takes no writes: the call has been answered, and that answer stands."""
    seconds = max(client.settings.session_ttl, _SHORTEST_SECONDS_KEPT)
    bounds = [
        (b"ZREMRANGEBYRANK", key, b"0", b"%d" % (-most - 1)),
        (b"EXPIRE", key, b"%d" % seconds),
    ]
    try:
        async with asyncio.timeout(_LONGEST_WAIT_TO_NOTE):
            return await client.transport.send_all([Command(c, key) for c in (*commands, *bounds)])
    except (TakebackError, TimeoutError):
        return []


def _batches(ids: list[str]) -> Iterator[list[bytes]]:
    for first in range(0, len(ids), _IDS_PER_COMMAND):
        yield [
            each.encode(errors="surrogatepass") for each in ids[first : first + _IDS_PER_COMMAND]
        ]


def _key(client: AsyncClient, writer: AsyncWriter, name: bytes) -> bytes:
    session = _digest(writer.app, writer.agent_id, writer.session_id)
    return Keyspace(client.settings.namespace, f"@mcp-{session}").prefix + name


def _digest(*parts: Any) -> str:
    text = dumps(parts).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=16).hexdigest()
