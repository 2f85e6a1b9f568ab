"""`memory://`: fakeredis in this process, behind the same links as a real server."""

import asyncio
import threading
from collections.abc import Sequence
from typing import Any, ClassVar

import redis
from fakeredis import FakeAsyncRedisConnection, FakeRedis, FakeRedisConnection, FakeServer

from takeback.transport.failures import Failure, NoReply
from takeback.transport.steps import Request, pack


class MemoryServer:
    """Shared by name, for as long as anyone holds it."""

    _open: ClassVar[dict[str, "MemoryServer"]] = {}
    _lock = threading.Lock()

    def __init__(self, name: str) -> None:
        self.fake = FakeServer()
        self._name = name
        self._holders = 0

    @classmethod
    def named(cls, name: str) -> "MemoryServer":
        with cls._lock:
            server = cls._open[name] = cls._open.get(name) or cls(name)
            server._holders += 1
            return server

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                del self._open[self._name]

    def link(self) -> "MemoryLink":
        return MemoryLink(self.fake)

    def async_link(self) -> "AsyncMemoryLink":
        return AsyncMemoryLink(self.fake)


class QueueClient(FakeRedis):
    def __init__(self, name: str) -> None:
        self._held: MemoryServer | None = MemoryServer.named(name)
        super().__init__(server=self._held.fake, protocol=2)

    def close(self) -> None:
        super().close()
        if self._held is not None:
            self._held.release()
            self._held = None

    def __del__(self) -> None:
        """Unlike redis-py, do not close: the collector may run while the lock is held."""


def _failure(error: redis.ResponseError) -> Failure:
    """Put back the code that redis-py takes off an error reply."""
    return Failure(f"{error.status_code} {error}" if error.status_code else str(error))


class MemoryLink:
    def __init__(self, server: FakeServer) -> None:
        self._connection = FakeRedisConnection(server=server, protocol=2, socket_timeout=None)

    def ask(self, request: Request, blocks: float) -> Any:
        self._connection.send_packed_command([pack(request)])  # type: ignore[no-untyped-call]
        try:
            return self._connection.read_response()
        except redis.ResponseError as error:
            return _failure(error)

    def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]:
        return [self.ask(request, blocks) for request in requests]

    def close(self) -> None:
        self._connection.disconnect()  # type: ignore[no-untyped-call]


class AsyncMemoryLink:
    """Serves one caller at a time."""

    def __init__(self, server: FakeServer) -> None:
        self._connection = FakeAsyncRedisConnection(server=server, protocol=2, socket_timeout=None)
        self._server = server
        self._client_id: int | None = None
        self._reading: asyncio.Task[Any] | None = None
        self.alive = True

    async def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]:
        if self._client_id is None:
            client_id = await self._ask((b"CLIENT", b"ID"))
            if isinstance(client_id, Failure):
                raise client_id
            self._client_id = client_id
        return [await self._ask(request) for request in requests]

    async def _ask(self, request: Request) -> Any:
        await self._connection.send_packed_command(pack(request))
        # As a task, the read lets other tasks run, as a real one does, and `close` can end it.
        self._reading = reading = asyncio.create_task(self._read())
        await asyncio.wait([reading])
        return NoReply("the connection was closed") if reading.cancelled() else reading.result()

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except redis.ResponseError as error:
            return _failure(error)

    def close(self) -> None:
        self.alive = False
        if self._reading is not None and self._reading.cancel() and self._client_id is not None:
            # fakeredis would go on waiting, and pop an item for a connection that has gone.
            other = MemoryLink(self._server)
            other.ask((b"CLIENT", b"UNBLOCK", b"%d" % self._client_id), 0)
            other.close()
