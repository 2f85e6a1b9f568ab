"""A tree behind a socket, so that it outlives the process that hosts it, as a web page does."""

import asyncio
import itertools
import json
from contextlib import suppress

import takeback
from tests.support.hosting import HostedTree
from tests.support.servers import HOST

WRITES = ("update", "insert", "remove", "move", "discard")
_LINE_LIMIT = 2**26


class KeepingTree(HostedTree):
    def __init__(self, tree):
        super().__init__(tree)
        self.kept = {}

    async def update(self, updates):
        return await super().update([takeback.Update(*each) for each in updates])

    async def insert(self, parent_id, index, tree, kept):
        await super().insert(parent_id, index, self.kept.pop(kept, tree), kept)

    async def remove(self, component_id, keep):
        if keep:
            self.kept[keep] = await self.tree(component_id, None, False)
        await super().remove(component_id, keep)

    async def discard(self, token, component_id):
        self.kept.pop(token, None)

    async def kept_tokens(self):
        return list(self.kept)


class TargetServer:
    """Only the host that called `resume` last may write, as a page has one gateway at a time."""

    def __init__(self, tree):
        self.target = KeepingTree(tree)
        self.writes_turned_away = 0
        self._current = None

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, HOST, 0, limit=_LINE_LIMIT)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def tree(self):
        return self.target.tree(None, None, False)

    async def _serve(self, reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                number, method, args = json.loads(await reader.readuntil())
                answer = await self._answer(writer, method, args)
                writer.write(json.dumps([number, *answer]).encode() + b"\n")
        writer.close()

    async def _answer(self, host, method, args):
        if method == "resume":
            self._current = host
        if method in WRITES and host is not self._current:
            self.writes_turned_away += 1
            return "superseded", None
        try:
            return "done", await getattr(self.target, method)(*args)
        except Exception as error:
            return "failed", repr(error)


class RemoteTarget:
    """Has a `Target`'s methods, and passes each call on to a `TargetServer`."""

    def __init__(self, port):
        self.superseded = asyncio.Event()
        self._port = port
        self._numbers = itertools.count()
        self._line = asyncio.Lock()

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection(
            HOST, self._port, limit=_LINE_LIMIT
        )
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    def __getattr__(self, method):
        return lambda *args: self._call(method, args)

    async def locate(self, wanted):
        found = await self._call("locate", [wanted])
        return {key: takeback.Located(*each) for key, each in found.items()}

    async def _call(self, method, args):
        async with self._line:
            asked, answered = next(self._numbers), None
            self._writer.write(json.dumps([asked, method, args]).encode() + b"\n")
            while answered != asked:  # a call that timed out leaves its answer behind
                answered, outcome, value = json.loads(await self._reader.readuntil())
        if outcome == "superseded":
            self.superseded.set()
            raise takeback.Unavailable("Another host has the target.")
        if outcome == "failed":
            raise RuntimeError(value)
        return value
