"""The sync transport: each call borrows a connection for one send and one read."""

import time
from collections import defaultdict
from collections.abc import Sequence
from os import getpid
from typing import Any, Protocol

import redis
from redis.connection import DefaultParser

from takeback.settings import Settings
from takeback.transport.base import BaseTransport
from takeback.transport.command import Command
from takeback.transport.delivery import Courier, request_for
from takeback.transport.drivers import drive
from takeback.transport.failures import Failure, discard_unsent_on_close, no_reply
from takeback.transport.greeting import check_greeting, greeting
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
    pack,
)

_CONNECTION_ERRORS = (redis.RedisError, OSError, Failure)


class Link(Protocol):
    """One connection. An error reply is returned as a `Failure`; a broken connection raises."""

    def ask(self, request: Request, blocks: float) -> Any: ...

    def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]: ...

    def close(self) -> None: ...


class _Parser(DefaultParser):  # type: ignore[misc, valid-type]
    """Hands error replies over as they came, instead of raising redis-py's reading of them."""

    parse_error = Failure


class _SocketLink:
    def __init__(self, courier: Courier, node: Server) -> None:
        self._timeout = courier.settings.socket_timeout
        options: dict[str, Any] = {
            "protocol": 2,
            "parser_class": _Parser,
            "driver_info": None,
            "socket_timeout": self._timeout,
            "socket_connect_timeout": courier.connect_timeout,
        }
        kind: Any
        if node.port:
            tls = courier.location.tls or {}
            kind = redis.SSLConnection if tls else redis.Connection
            options.update(tls, host=node.host, port=node.port)
        else:
            kind = redis.UnixDomainSocketConnection
            options.update(path=node.host)
        self._connection = kind(**options)
        try:
            hello = greeting(courier.location, node)
            check_greeting(courier.location, node, self._pipeline(hello, courier.connect_timeout))
            discard_unsent_on_close(self._connection._get_socket())
        except BaseException:
            self.close()
            raise

    def ask(self, request: Request, blocks: float) -> Any:
        if blocks:
            return self.exchange([request], blocks)[0]
        connection = self._connection
        connection.send_packed_command((pack(request),), False)
        return connection.read_response()

    def exchange(self, requests: Sequence[Request], blocks: float) -> list[Any]:
        return self._pipeline(requests, self._timeout + blocks)

    def _pipeline(self, requests: Sequence[Request], timeout: float) -> list[Any]:
        self._connection.send_packed_command((b"".join(map(pack, requests)),), False)
        return [self._connection.read_response(timeout=timeout) for _ in requests]

    def close(self) -> None:
        self._connection.disconnect()


class BlockingTransport(BaseTransport):
    """A link is in a free list only while it owes no reply, so an interrupted call harms no other.

    The lists need no lock, as `pop` and `append` are atomic; nor could a lock survive a fork.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._free: defaultdict[Server, list[Link]] = defaultdict(list)
        self._pid = getpid()

    def send(self, command: Command) -> Any:
        courier = self.courier
        if command.replicate and courier.may_have_replicas:
            return self.run(courier.deliver([command]))[0]
        node = courier.topology.node_for(command.key)
        link = None
        try:
            link = self._borrow(node)
            reply = link.ask(request_for(command, node), command.blocks)
        except BaseException as error:
            reply = self._lost(node, link, error)
        else:
            self._give_back(node, link)
        if isinstance(reply, Failure):
            return self.run(courier.recover(command, node, reply))
        return reply

    def send_all(self, commands: Sequence[Command]) -> list[Any]:
        return self.run(self.courier.deliver(commands))

    def close(self) -> None:
        self._release()
        for node in list(self._free):
            self._hang_up(node)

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
                self._hang_up(step.node)
            case Work():
                step.function()
        return None

    def _exchange(self, node: Server, requests: Sequence[Request], blocks: float) -> list[Any]:
        link = None
        try:
            link = self._borrow(node)
            replies = link.exchange(requests, blocks)
        except BaseException as error:
            return [self._lost(node, link, error)] * len(requests)
        self._give_back(node, link)
        return replies

    def _borrow(self, node: Server) -> Link:
        if self._pid != getpid():
            # The parent's links are dropped; redis-py closes them here without ending them there.
            self._free = defaultdict(list)
            self._pid = getpid()
        try:
            return self._free[node].pop()
        except IndexError:
            pass
        self._check_open()
        return self._memory.link() if self._memory else _SocketLink(self.courier, node)

    def _give_back(self, node: Server, link: Link) -> None:
        self._free[node].append(link)
        if self._closed:
            self._hang_up(node)

    def _lost(self, node: Server, link: Link | None, error: BaseException) -> Failure:
        if link is not None:
            link.close()
        if not isinstance(error, _CONNECTION_ERRORS):
            raise error
        # What broke one connection has most likely broken the idle ones.
        self._hang_up(node)
        return no_reply(node, error)

    def _hang_up(self, node: Server) -> None:
        free = self._free[node]
        while True:
            try:
                link = free.pop()
            except IndexError:
                return
            link.close()
