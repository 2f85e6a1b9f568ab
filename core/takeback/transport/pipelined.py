"""The async transport: one shared stream to each server, and spare ones for commands that block."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

from takeback.settings import Settings
from takeback.transport.base import BaseTransport
from takeback.transport.blocking import BlockingTransport
from takeback.transport.command import Command
from takeback.transport.delivery import request_for
from takeback.transport.drivers import drive_async
from takeback.transport.failures import Failure, no_reply
from takeback.transport.replication import is_alone
from takeback.transport.steps import Exchange, HangUp, Pause, Request, Server, Step, Steps, T, Work
from takeback.transport.stream import Broken, Stream


class Link(Protocol):
    """One connection. An error reply is returned as a `Failure`; a broken connection raises."""

    alive: bool

    async def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]: ...

    def close(self) -> None: ...


class PipelinedTransport(BaseTransport):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._shared: dict[Server, Stream] = {}
        self._opening: dict[Server, asyncio.Task[Stream]] = {}
        self._free: defaultdict[Server, list[Link]] = defaultdict(list)
        self._borrowed: set[Link] = set()

    def _open_blocking(self, settings: Settings) -> BlockingTransport:
        return BlockingTransport.open(settings)

    async def send(self, command: Command) -> Any:
        courier = self.courier
        server = courier.topology.server_for(command.key)
        stream = self._shared.get(server)
        if (
            stream is None
            or not stream.alive
            or command.blocks
            or (command.replicate and not is_alone(server))
        ):
            return (await self.run(courier.deliver([command])))[0]
        reply = await stream.ask(request_for(command, server))
        if not isinstance(reply, Failure):
            return reply
        if isinstance(reply, Broken):
            reply = self._lost(server, reply.error)
        return await self.run(courier.recover(command, server, reply))

    async def send_all(self, commands: Sequence[Command]) -> list[Any]:
        return await self.run(self.courier.deliver(commands))

    async def close(self) -> None:
        self._release()
        for server in {*self._shared, *self._free}:
            self._hang_up(server)
        for link in self._borrowed:
            link.close()
        await asyncio.gather(*self._opening.values(), return_exceptions=True)
        # The loop closes the sockets on its next turn.
        await asyncio.sleep(0)

    async def run(self, steps: Steps[T]) -> T:
        return await drive_async(steps, self._perform)

    async def _perform(self, step: Step) -> Any:
        self._check_open()
        match step:
            case Exchange():
                return await self._exchange(*step)
            case Pause():
                await asyncio.sleep(step.seconds)
            case HangUp():
                self._hang_up(step.server)
            case Work():
                await asyncio.to_thread(step.function)
        return None

    async def _exchange(
        self, server: Server, requests: Sequence[Request], blocks: float
    ) -> list[Any]:
        try:
            if blocks or self.in_memory:
                return await self._exchange_alone(server, requests, blocks)
            return await (await self._shared_stream(server)).exchange(requests, 0)
        except (OSError, Failure) as error:
            return [self._lost(server, error)] * len(requests)

    async def _exchange_alone(
        self, server: Server, requests: Sequence[Request], blocks: float
    ) -> list[Any]:
        free = self._free[server]
        link: Link
        if free:
            link = free.pop()
        else:
            link = self._memory.async_link() if self._memory else await self._open(server)
        self._borrowed.add(link)
        try:
            replies = await link.exchange(requests, blocks)
        except BaseException:
            # Closing also stops the server from popping an item for a caller that has gone.
            link.close()
            raise
        finally:
            self._borrowed.remove(link)
        if link.alive:
            free.append(link)
        return replies

    async def _shared_stream(self, server: Server) -> Stream:
        stream = self._shared.get(server)
        if stream is not None and stream.alive:
            return stream
        opening = self._opening.get(server)
        if opening is None:
            opening = self._opening[server] = asyncio.create_task(self._open_shared(server))
            # Read the task's error here, or asyncio logs it when all its waiters were cancelled.
            opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(opening)

    async def _open_shared(self, server: Server) -> Stream:
        try:
            stream = self._shared[server] = await self._open(server)
        finally:
            del self._opening[server]
        return stream

    async def _open(self, server: Server) -> Stream:
        stream = await Stream.open(self.courier, server)
        if self._closed:
            stream.close()
        return stream

    def _lost(self, server: Server, error: BaseException) -> Failure:
        # What broke one connection has most likely broken the idle ones.
        self._close_free(server)
        return no_reply(server, error)

    def _hang_up(self, server: Server) -> None:
        self._close_free(server)
        if stream := self._shared.pop(server, None):
            stream.close()

    def _close_free(self, server: Server) -> None:
        free = self._free[server]
        while free:
            free.pop().close()
