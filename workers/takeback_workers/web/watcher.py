"""One open event stream: the frames that wait for it, and sending them."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from starlette.types import Send

MOST_BYTES_BEHIND = 4 * 2**20
LONGEST_STALL_SECONDS = 30
_PIECE_BYTES = 2**18


class Watcher:
    """Nobody ever waits for a watcher. One that does not keep up is dropped, and may reconnect."""

    def __init__(self) -> None:
        self.has_entry = 0
        """The number of the newest journal entry that its reader has been given."""
        self._frames: list[bytes] = []
        self._waiting_bytes = 0
        self._ended = False
        self._news = asyncio.Event()
        self._stall: asyncio.Timeout | None = None
        """Set while a write is held up by the reader."""

    def push(self, frame: bytes) -> None:
        if self._stall and self._waiting_bytes > MOST_BYTES_BEHIND:
            self.drop()
        elif not self._ended:
            self._frames.append(frame)
            self._waiting_bytes += len(frame)
            self._news.set()

    def end(self) -> None:
        """After what has been pushed is sent."""
        self._ended = True
        self._news.set()

    def drop(self) -> None:
        self._frames.clear()
        self.end()
        if self._stall and not self._stall.expired():
            self._stall.reschedule(0)

    async def send_until_ended(self, send: Send) -> None:
        # The server closes the connection of a response that is left unfinished.
        with suppress(TimeoutError):
            while self._frames or not self._ended:
                await self._news.wait()
                for piece in self._take_pieces():
                    await self._write(send, piece)
            await self._write(send, b"")

    def _take_pieces(self) -> Iterator[bytes]:
        """Small frames go out as one, and a large one in parts, so that slow progress counts."""
        frames = [b"".join(self._frames)] if self._waiting_bytes < _PIECE_BYTES else self._frames
        self._frames, self._waiting_bytes = [], 0
        self._news.clear()
        for frame in frames:
            for start in range(0, len(frame), _PIECE_BYTES):
                yield frame[start : start + _PIECE_BYTES]

    async def _write(self, send: Send, body: bytes) -> None:
        """An empty body ends the response."""
        try:
            async with asyncio.timeout(LONGEST_STALL_SECONDS) as self._stall:
                await send({"type": "http.response.body", "body": body, "more_body": bool(body)})
        finally:
            self._stall = None
