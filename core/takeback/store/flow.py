"""Sync and async from one source.

A flow is a generator that does no I/O: it yields what it needs and is sent the result. The two
drivers here are the only code that tells sync from async.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Self, TypeVar, overload

from takeback.transport.command import AsyncTransport, Command, Transport

R = TypeVar("R")
P = ParamSpec("P")
D = TypeVar("D", bound="Driven")


class Blocking(NamedTuple):
    """A call into a synchronous library, kept off the event loop."""

    function: Callable[[], Any]


class Awaiting(NamedTuple):
    """A call to a host in this process. Only async clients have those."""

    function: Callable[[], Awaitable[Any]]


Need = Command | list[Command] | Blocking | Awaiting
Flow = Generator[Need, Any, R]


class Driven:
    transport: Any

    def _drive(self, part: D) -> D:
        """Let a writer, a feed or the like use this object's connection."""
        part.transport = self.transport
        return part


class SyncDriven(Driven):
    transport: Transport

    def _run(self, flow: Flow[R]) -> R:
        try:
            need = next(flow)
            while True:
                try:
                    if isinstance(need, Command):
                        result = self.transport.send(need)
                    elif isinstance(need, list):
                        result = self.transport.send_all(need)
                    else:
                        result = need.function()
                except Exception as error:
                    need = flow.throw(error)
                else:
                    need = flow.send(result)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]


class AsyncDriven(Driven):
    transport: AsyncTransport

    async def _run(self, flow: Flow[R]) -> R:
        try:
            need = next(flow)
            while True:
                try:
                    if isinstance(need, Command):
                        result = await self.transport.send(need)
                    elif isinstance(need, list):
                        result = await self.transport.send_all(need)
                    elif isinstance(need, Blocking):
                        result = await asyncio.to_thread(need.function)
                    else:
                        result = await need.function()
                except Exception as error:
                    need = flow.throw(error)
                else:
                    need = flow.send(result)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]


class operation(Generic[P, R]):
    """Makes a flow a method: plain on a `SyncDriven` object, awaited on an `AsyncDriven` one."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[R]]) -> None:
        self.flow = flow
        self.__doc__ = flow.__doc__
        self.__wrapped__ = flow

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: SyncDriven, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(
        self, instance: AsyncDriven, owner: type
    ) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        flow, run = self.flow.__get__(instance), instance._run

        @wraps(flow)
        def method(*args: Any, **kwargs: Any) -> Any:
            return run(flow(*args, **kwargs))

        # The instance's own attribute is found first from now on.
        instance.__dict__[flow.__name__] = method
        return method
