"""One asyncio connection that any number of tasks write to at once."""

import asyncio
from collections import deque
from collections.abc import Sequence
from time import monotonic
from typing import Any, cast

import hiredis

from takeback.transport.delivery import Courier
from takeback.transport.failures import Failure, discard_unsent_on_close
from takeback.transport.steps import Request, Server, pack

# Requests go out in bursts of this many: enough to share a system call, and few enough that Redis
# works on one burst while Python prepares the next.
_BURST = 16
_INCOMPLETE = object()


class Broken(Failure):
    """Given to everyone who was waiting when the connection ended."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Stream(asyncio.Protocol):
    """Replies come in the order of requests. One whose caller was cancelled is read and dropped."""

    _transport: asyncio.Transport

    def __init__(self, timeout: float) -> None:
        self.alive = True
        self._loop = asyncio.get_running_loop()
        self._reader = hiredis.Reader(replyError=Failure, notEnoughData=_INCOMPLETE)
        self._waiting: deque[asyncio.Future[Any]] = deque()
        self._unsent: list[bytes] = []
        self._timeout = timeout
        self._patience = timeout
        self._last_heard = 0.0
        # The connection has one timer. A timer for each request would double a request's cost.
        self._watchdog: asyncio.TimerHandle | None = None

    @classmethod
    async def open(cls, courier: Courier, server: Server) -> "Stream":
        loop, location = asyncio.get_running_loop(), courier.location
        stream, greeting = cls(courier.settings.socket_timeout), courier.greeting(server)
        try:
            async with asyncio.timeout(courier.connect_timeout):
                if server.port:
                    await loop.create_connection(
                        lambda: stream, server.host, server.port, ssl=location.tls_context
                    )
                else:
                    await loop.create_unix_connection(lambda: stream, server.host)
                replies = await stream.exchange(greeting.requests, 0)
            greeting.check(replies)
        except BaseException:
            stream.close()
            raise
        return stream

    def ask(self, request: Request) -> asyncio.Future[Any]:
        """The future gets the reply or a `Failure`. Only for a stream that is `alive`."""
        packed = pack(request)
        reply = self._loop.create_future()
        waiting = self._waiting
        waiting.append(reply)
        if len(waiting) == 1:
            self._last_heard = monotonic()
            if self._watchdog is None:
                self._watchdog = self._loop.call_later(self._timeout, self._check_silence)
            self._transport.write(packed)
            return reply
        unsent = self._unsent
        unsent.append(packed)
        if len(unsent) == 1:
            self._loop.call_soon(self._flush)
        elif len(unsent) >= _BURST:
            self._flush()
        return reply

    async def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]:
        if not self.alive:
            raise ConnectionError("the connection was closed")
        self._patience = self._timeout + blocks
        futures = [self.ask(request) for request in requests]
        self._flush()
        last = await futures[-1]
        if isinstance(last, Broken):
            raise last.error
        return [future.result() for future in futures]

    def close(self) -> None:
        self._end(ConnectionError("the connection was closed"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        discard_unsent_on_close(transport.get_extra_info("socket"))

    def data_received(self, data: bytes) -> None:
        self._last_heard = monotonic()
        reader, waiting = self._reader, self._waiting
        reader.feed(data)
        try:
            while (reply := reader.gets()) is not _INCOMPLETE:
                if not waiting:
                    self._end(ConnectionError(f"it sent {reply!r:.200} unasked"))
                    return
                future = waiting.popleft()
                if not future.done():
                    future.set_result(reply)
        except hiredis.ProtocolError as error:
            self._end(ConnectionError(str(error)))

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(exc or ConnectionError("the server closed the connection"))

    def _flush(self) -> None:
        if self._unsent:
            data = b"".join(self._unsent)
            self._unsent.clear()
            self._transport.write(data)

    def _check_silence(self) -> None:
        self._watchdog = None
        if not self._waiting:
            return
        left = self._last_heard + self._patience - monotonic()
        if left > 0:
            self._watchdog = self._loop.call_later(min(left, self._timeout), self._check_silence)
        else:
            self._end(TimeoutError("no answer within socket_timeout"))

    def _end(self, error: BaseException) -> None:
        self.alive = False
        self._unsent.clear()
        if self._watchdog is not None:
            self._watchdog.cancel()
        if hasattr(self, "_transport"):
            self._transport.abort()
        broken = Broken(error)
        while self._waiting:
            future = self._waiting.popleft()
            if not future.done():
                future.set_result(broken)
