"""JSON-RPC requests to one page, which handles them in the order they are sent."""

import asyncio
import itertools
import secrets
from typing import Any

from websockets.asyncio.server import ServerConnection

from takeback.errors import TakebackError, Unavailable
from takeback_workers.neo.frames import Json, encode, post


class PageError(TakebackError):
    """The page answered a request with an error."""


class Link:
    def __init__(self, app: str, connection: ServerConnection, timeout: float) -> None:
        self.app = app
        self._connection = connection
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        # A page may answer on a new connection what it was asked on the last one. And only the
        # page knows these ids, which is how it proves that a second connection is its own.
        self._ids = itertools.count(1 + secrets.randbelow(2**52))
        self._pending: dict[int, tuple[asyncio.Future[Json], asyncio.TimerHandle]] = {}
        self._closed = False

    def send(
        self, method: str, params: Any, sender: Json | None = None, timeout: float | None = None
    ) -> asyncio.Future[Json]:
        """The future gets the whole reply, or `Unavailable`.

        The page neither locks nor records a request that names no `sender`.
        """
        if self._closed:
            raise Unavailable(f"Page {self.app} has disconnected.")
        request_id = next(self._ids)
        frame = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        if sender:
            frame = {"type": "agent_message", **sender, "message": frame}
        post(self._connection, encode(frame))
        reply: asyncio.Future[Json] = self._loop.create_future()
        timer = self._loop.call_later(
            timeout or self._timeout, self._fail, request_id, "did not answer"
        )
        self._pending[request_id] = reply, timer
        return reply

    async def call(self, method: str, params: Json, timeout: float | None = None) -> Any:
        reply = await self.send(method, params, timeout=timeout)
        if "error" in reply:
            error = reply["error"]
            raise PageError(str(error.get("message") if isinstance(error, dict) else error))
        return reply.get("result")

    def awaits(self, reply: Json) -> bool:
        return isinstance(reply.get("id"), int) and reply["id"] in self._pending

    def settle(self, reply: Json) -> None:
        if self.awaits(reply):
            future, timer = self._pending.pop(reply["id"])
            timer.cancel()
            if not future.done():
                future.set_result(reply)

    def close(self) -> None:
        self._closed = True
        for request_id in list(self._pending):
            self._fail(request_id, "disconnected before it answered")

    def _fail(self, request_id: int, cause: str) -> None:
        future, timer = self._pending.pop(request_id)
        timer.cancel()
        if not future.done():
            future.set_exception(Unavailable(f"Page {self.app} {cause}."))
            future.exception()  # its caller may have left
