"""The sync transport: each call borrows a connection for one send and one read."""

import time
from collections import defaultdict
from collections.abc import Sequence
from os import getpid
from typing import Any, Protocol

from takeback.settings import Settings
from takeback.transport.base import BaseTransport
from takeback.transport.command import Command
from takeback.transport.connection import Connection
from takeback.transport.delivery import request_for
from takeback.transport.drivers import drive
from takeback.transport.failures import Failure, no_reply
from takeback.transport.replication import is_alone
from takeback.transport.steps import (
    Exchange,
    HangUp,
    Pause,
    Request,
    Server,
    Step,
    Steps,
    T,
    Work,
)


class Link(Protocol):
    """One connection. An error reply is returned as a `Failure`; a broken connection raises."""

    def ask(self, request: Request, blocks: float) -> Any: ...

    def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]: ...

    def close(self) -> None: ...


class BlockingTransport(BaseTransport):
    """A link is in a free list only while it owes no reply, so an interrupted call harms no other.

    The lists need no lock, as `pop` and `append` are atomic; nor could a lock survive a fork.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._free: defaultdict[Server, list[Link]] = defaultdict(list)
        self._pid = getpid()

    @classmethod
    def open(cls, settings: Settings) -> "BlockingTransport":
        transport = cls(settings)
        try:
            transport.run(transport.courier.connect())
        except BaseException:
            transport.close()
            raise
        return transport

    def _open_blocking(self, settings: Settings) -> "BlockingTransport":
        return self if settings is self.courier.settings else self.open(settings)

    def send(self, command: Command) -> Any:
        courier = self.courier
        server = courier.topology.server_for(command.key)
        if command.replicate and not is_alone(server):
            return self.run(courier.deliver([command]))[0]
        link = None
        try:
            link = self._borrow(server)
            reply = link.ask(request_for(command, server), command.blocks)
        except BaseException as error:
            reply = self._lost(server, link, error)
        else:
            self._give_back(server, link)
        if isinstance(reply, Failure):
            return self.run(courier.recover(command, server, reply))
        return reply

    def send_all(self, commands: Sequence[Command]) -> list[Any]:
        return self.run(self.courier.deliver(commands))

    def close(self) -> None:
        self._release()
        for server in list(self._free):
            self._hang_up(server)

    def run(self, steps: Steps[T]) -> T:
        return drive(steps, self._perform)

    def _perform(self, step: Step) -> Any:
        self._check_open()
        match step:
            case Exchange():
                return self._exchange(*step)
            case Pause():
                time.sleep(step.seconds)
            case HangUp():
                self._hang_up(step.server)
            case Work():
                step.function()
        return None

    def _exchange(self, server: Server, requests: Sequence[Request], blocks: float) -> list[Any]:
        link = None
        try:
            link = self._borrow(server)
            replies = link.exchange(requests, blocks)
        except BaseException as error:
            return [self._lost(server, link, error)] * len(requests)
        self._give_back(server, link)
        return replies

    def _borrow(self, server: Server) -> Link:
        if self._pid != getpid():
            # After a fork the links are the parent's. Closing them here leaves them open there.
            for inherited in list(self._free):
                self._hang_up(inherited)
            self._pid = getpid()
        try:
            return self._free[server].pop()
        except IndexError:
            pass
        self._check_open()
        return self._memory.link() if self._memory else Connection(self.courier, server)

    def _give_back(self, server: Server, link: Link) -> None:
        self._free[server].append(link)
        if self._closed:
            self._hang_up(server)

    def _lost(self, server: Server, link: Link | None, error: BaseException) -> Failure:
        if link is not None:
            link.close()
        if not isinstance(error, OSError | Failure):
            raise error
        # The idle connections have most likely broken too.
        self._hang_up(server)
        return no_reply(server, error)

    def _hang_up(self, server: Server) -> None:
        free = self._free[server]
        while True:
            try:
                link = free.pop()
            except IndexError:
                return
            link.close()
