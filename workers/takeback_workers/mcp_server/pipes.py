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

_CHUNK_BYTES = 2**16


async def read_lines(descriptor: int) -> AsyncIterator[bytes]:
    """Bytes, so that the SDK's parser refuses what is not UTF-8 and nothing is replaced."""
    unfinished = bytearray()
    while chunk := await _read(descriptor):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(unfinished + end)
            unfinished.clear()
        unfinished += rest
    if unfinished:
        yield bytes(unfinished)


async def _read(descriptor: int) -> bytes:
    # A file is always ready, and the event loop cannot wait on one.
    if select.select([descriptor], [], [], 0)[0]:
        await anyio.lowlevel.checkpoint()
    else:
        await anyio.wait_readable(descriptor)
    try:
        return os.read(descriptor, _CHUNK_BYTES)
    except ConnectionResetError:  # how a socket ends when its peer left answers unread
        return b""


class Output:
    """Takes standard output for itself: whatever else prints, a policy say, goes to the log."""

    def __init__(self) -> None:
        self._descriptor = os.dup(1)
        os.dup2(2, 1)

    async def write(self, text: str) -> None:
        left = memoryview(text.encode())
        while left:
            if not select.select([], [self._descriptor], [], 0)[1]:
                await anyio.wait_writable(self._descriptor)
            try:
                left = left[os.write(self._descriptor, left[: select.PIPE_BUF]) :]
            except ConnectionError:  # the client has gone, and the end of its input follows
                return

    async def flush(self) -> None:
        """Nothing is buffered."""
