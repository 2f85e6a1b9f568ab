"""Standard input and output for the SDK's stdio transport, on the event loop.

The SDK's own use a thread for each read and write. That costs more than a Takeback write does, and
a thread that waits for input keeps the process from ending on a signal. The descriptors stay
blocking, since a terminal shares them, and each is used only when it is ready.
"""

import os
import select
from collections.abc import AsyncIterator

import anyio
import anyio.lowlevel

_INPUT, _OUTPUT, _LOG = 0, 1, 2
_CHUNK_BYTES = 2**16
# The SDK's client gives a server two seconds to end by itself.
_SECONDS_TO_DRAIN = 1


class Pipes:
    """Takes standard output for itself: whatever else prints, a policy say, goes to the log."""

    def __init__(self) -> None:
        self._output = os.dup(_OUTPUT)
        os.dup2(_LOG, _OUTPUT)
        self._unanswered = 0
        """Never too low. A cancelled request leaves it too high, which only delays the end."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Bytes, so that the SDK's parser refuses what is not UTF-8 and nothing is replaced."""
        async for line in _lines():
            self._unanswered += b'"id"' in line
            yield line
        # At the end of input the SDK answers each open call with an error, applied or not.
        with anyio.move_on_after(_SECONDS_TO_DRAIN):
            while self._unanswered > 0:
                await anyio.sleep(0.01)

    async def write(self, answer: str) -> None:
        left = memoryview(answer.encode())
        while left:
            if not select.select([], [self._output], [], 0)[1]:
                await anyio.wait_writable(self._output)
            try:
                left = left[os.write(self._output, left[: select.PIPE_BUF]) :]
            except ConnectionError:  # the client has gone, and the end of its input follows
                break
        self._unanswered -= 1

    async def flush(self) -> None:
        """Nothing is buffered."""


async def _lines() -> AsyncIterator[bytes]:
    unfinished = bytearray()
    while chunk := await _read():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(unfinished + end)
            unfinished.clear()
        unfinished += rest
    if unfinished:
        yield bytes(unfinished)


async def _read() -> bytes:
    # A file is always ready, and the event loop cannot wait on one.
    if select.select([_INPUT], [], [], 0)[0]:
        await anyio.lowlevel.checkpoint()
    else:
        await anyio.wait_readable(_INPUT)
    try:
        return os.read(_INPUT, _CHUNK_BYTES)
    except ConnectionResetError:  # how a socket ends when its peer left answers unread
        return b""
