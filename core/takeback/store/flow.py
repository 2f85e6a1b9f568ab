"""Sync and async from one source.

A flow is a generator that does no I/O: it yields what it needs and is sent the result. A class with
flows becomes a blocking one by inheriting `SyncDriven`, or an async one through `AsyncDriven`.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from functools import wraps
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    TypeVar,
    overload,
)

from takeback.transport.command import AsyncTransport, Command, Transport
from takeback.transport.drivers import drive, drive_async

R = TypeVar("R")
P = ParamSpec("P")
D = TypeVar("D", bound="Driven")


class Blocking(NamedTuple):
    """A call into a synchronous library, kept off the event loop."""

    function: Callable[[], Any]


class Awaiting(NamedTuple):
    """A call to a host in this process. Only async clients have those."""

    function: Callable[[], Awaitable[Any]]


class Pause(NamedTuple):
    seconds: float


Need = Command | list[Command] | Blocking | Awaiting | Pause
Flow = Generator[Need, Any, R]


class Block(NamedTuple, Generic[R]):
    """The flows at the two ends of a `with` block. `leave` gets the block's exception, if any."""

    enter: Flow[R]
    leave: Callable[[BaseException | None], Flow[None]]


class Driven:
    transport: Any

    def _drive(self, part: D) -> D:
        """Let a writer, a feed or the like use this object's connection."""
        part.transport = self.transport
        return part


class SyncDriven(Driven):
    transport: Transport

    def _run(self, flow: Flow[R]) -> R:
        return drive(flow, self._perform)

    def _perform(self, need: Need) -> Any:
        if isinstance(need, Command):
            return self.transport.send(need)
        if isinstance(need, list):
            return self.transport.send_all(need)
        if isinstance(need, Pause):
            return time.sleep(need.seconds)
        return need.function()

    @contextmanager
    def _within(self, block: Block[R]) -> Iterator[R]:
        entered = self._run(block.enter)
        try:
            yield entered
        except BaseException as error:
            self._run(block.leave(error))
            raise
        self._run(block.leave(None))


class AsyncDriven(Driven):
    transport: AsyncTransport

    def _run(self, flow: Flow[R]) -> Coroutine[Any, Any, R]:
        return drive_async(flow, self._perform)

    def _perform(self, need: Need) -> Awaitable[Any]:
        if isinstance(need, Command):
            return self.transport.send(need)
        if isinstance(need, list):
            return self.transport.send_all(need)
        if isinstance(need, Awaiting):
            return need.function()
        import asyncio  # slow to import, and the sync client never needs it

        if isinstance(need, Pause):
            return asyncio.sleep(need.seconds)
        return asyncio.to_thread(need.function)

    @asynccontextmanager
    async def _within(self, block: Block[R]) -> AsyncIterator[R]:
        entered = await self._run(block.enter)
        try:
            yield entered
        except BaseException as error:
            await self._run(block.leave(error))
            raise
        await self._run(block.leave(None))


class _Method:
    """Puts an ordinary method in its own place. That passes what the function returns to the
    instance's `runner`. The subclasses only tell type checkers what comes of it."""

    runner: str
    _function: Callable[..., Any]

    def __set_name__(self, owner: type, name: str) -> None:
        function, runner = self._function, self.runner

        @wraps(function)
        def method(driven: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(driven, runner)(function(driven, *args, **kwargs))

        setattr(owner, name, method)


class operation(_Method, Generic[P, R]):
    """Makes a flow a method: plain on a `SyncDriven` object, awaited on an `AsyncDriven` one."""

    runner = "_run"

    def __init__(self, function: Callable[Concatenate[Any, P], Flow[R]]) -> None:
        self._function = function

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: SyncDriven, owner: type) -> Callable[P, R]: ...
        @overload
        def __get__(
            self, instance: AsyncDriven, owner: type
        ) -> Callable[P, Coroutine[Any, Any, R]]: ...
        def __get__(self, instance: Any, owner: type) -> Any: ...


class block(_Method, Generic[P, R]):
    """The same for a `Block`, which is then used under `with` or under `async with`."""

    runner = "_within"

    def __init__(self, function: Callable[Concatenate[Any, P], Block[R]]) -> None:
        self._function = function

    if TYPE_CHECKING:

        @overload
        def __get__(
            self, instance: SyncDriven, owner: type
        ) -> Callable[P, AbstractContextManager[R]]: ...
        @overload
        def __get__(
            self, instance: AsyncDriven, owner: type
        ) -> Callable[P, AbstractAsyncContextManager[R]]: ...
        def __get__(self, instance: Any, owner: type) -> Any: ...
