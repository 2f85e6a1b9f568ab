"""The asyncio client. Calls made at the same time share one pipeline."""

from collections.abc import Generator
from typing import Any, Self

from takeback import results
from takeback.client.dispatch import FollowedJob
from takeback.client.feed import Event, FeedReader
from takeback.client.operations import ClientOperations, policy_name
from takeback.client.stacks import StackVerbs
from takeback.client.writer import WriterOperations
from takeback.hosting.atomic_target import AtomicTarget
from takeback.hosting.host import Host as Host
from takeback.hosting.target import Target
from takeback.model.arguments import require
from takeback.model.names import require_name
from takeback.model.refusals import invalid
from takeback.model.shapes import shape_of
from takeback.model.values import Json
from takeback.settings import Settings, settings_for
from takeback.store.flow import AsyncDriven
from takeback.transport import open_async_transport


class AsyncReplayJob(FollowedJob):
    _writer: "AsyncWriter"

    async def wait(self, timeout: float | None = None) -> results.Replayed:
        """The replay's answer. Raises its refusal, `JobFailed` or `TimeoutError`."""
        return await self._writer._run(self._writer._await_replay(self.job_id, timeout))


class AsyncWriter(WriterOperations[AsyncReplayJob], AsyncDriven):
    _job_type = AsyncReplayJob


class AsyncStacks(StackVerbs, AsyncDriven):
    pass


class AsyncFeed(FeedReader, AsyncDriven):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (event := await self._run(self._next())) is None:
            raise StopAsyncIteration
        return event


class AsyncClient(ClientOperations[AsyncWriter, AsyncStacks, AsyncFeed], AsyncDriven):
    """Has the methods of `takeback.Client`, awaited, and can host a tree."""

    _writer_type, _stacks_type, _feed_type = AsyncWriter, AsyncStacks, AsyncFeed

    def host(
        self,
        app: str,
        target: Target | AtomicTarget,
        *,
        transient: bool = False,
        policy: str | None = None,
        app_name: str | None = None,
        shape: str | Json = "neo",
    ) -> Host:
        """Under `async with`, serve `target` as the app's tree to clients on every node.

        The sweep deletes a `transient` app once it has had no host for `session_ttl`. With an
        `app_name` it is a page: that name stands for it, and its history outlasts it. A hosted
        tree can have only the default `shape`.
        """
        if isinstance(target, type) or not hasattr(target, "locate"):
            raise invalid("target", "must be an instance of a subclass of takeback.Target")
        if not shape_of(shape).plain:
            raise invalid(
                "shape",
                "a hosted app has only the default shape. Have the target show each component's"
                " children as `items`, or keep the document in Redis with create_app(shape=...) and"
                " follow it with watch",
            )
        require(transient, bool, "transient")
        keyspace = self._store.keyspace(app)
        if app_name is not None:
            require_name(app_name, "app_name")
        host = Host(self._store, keyspace, target, transient, policy_name(policy), app_name)
        return self._drive(host)

    async def close(self) -> None:
        await self.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class _Connecting:
    """Works under `await` and under `async with`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __await__(self) -> Generator[Any, None, AsyncClient]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncClient:
        self._client = AsyncClient(self._settings, await open_async_transport(self._settings))
        return self._client

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()


def connect(url: str | None = None, **settings: Any) -> _Connecting:
    """As `takeback.connect`."""
    return _Connecting(settings_for(url, settings))
