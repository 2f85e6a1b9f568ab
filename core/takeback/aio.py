"""The asyncio client. Calls made at the same time share one pipeline."""

from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager
from typing import Any, Self

from takeback import results
from takeback.client.feed import Event, FeedReader
from takeback.client.operations import ClientOperations, policy_name
from takeback.client.stacks import StackVerbs
from takeback.client.writer import WriterTools
from takeback.hosting.host import Host
from takeback.hosting.target import Target
from takeback.model.arguments import require
from takeback.model.compiler import invalid
from takeback.model.names import new_nonce
from takeback.settings import Settings, settings_for
from takeback.store.context import Store
from takeback.store.flow import AsyncDriven
from takeback.transport import open_async_transport
from takeback.transport.command import AsyncTransport


class AsyncReplayJob(results.Submitted):
    _writer: "AsyncWriter"

    async def wait(self, timeout: float | None = None) -> results.Replayed:
        """The replay's answer. Raises its refusal, `JobFailed` or `TimeoutError`."""
        return await self._writer._run(self._writer._await_replay(self.job_id, timeout))


class AsyncWriter(WriterTools, AsyncDriven):
    @asynccontextmanager
    async def transaction(self, name: str) -> AsyncIterator[results.Opened]:
        """Writes in the block undo as one. It commits, or rolls back on an exception."""
        request_id = new_nonce()
        try:
            opened = await self.begin_transaction(name, request_id=request_id)
        except BaseException as error:
            await self._run(self._abandon_begin(name, request_id, error))
            raise
        self._block = opened.tx_id
        try:
            yield opened
        except BaseException as error:
            await self._run(self._end_transaction(error))
            raise
        await self._run(self._end_transaction(None))

    async def submit_replay(
        self,
        archive_id: str,
        id_map: dict[str, str] | None = None,
        *,
        request_id: str | None = None,
    ) -> AsyncReplayJob:
        submitted = await self._run(self._submit(archive_id, id_map, request_id))
        job = AsyncReplayJob(job_id=submitted.job_id)
        job._writer = self
        return job


class AsyncStacks(StackVerbs, AsyncDriven):
    pass


class AsyncFeed(FeedReader, AsyncDriven):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (event := await self._run(self._next())) is None:
            raise StopAsyncIteration
        return event


class AsyncClient(ClientOperations, AsyncDriven):
    """Has the methods of `takeback.Client`, awaited, and can host a tree."""

    def __init__(self, settings: Settings, transport: AsyncTransport) -> None:
        self.transport = transport
        self._store = Store(settings, transport)

    def writer(
        self, app: str, agent_id: str | None = None, session_id: str | None = None
    ) -> AsyncWriter:
        return self._drive(AsyncWriter(self._store, app, agent_id, session_id))

    def stacks(self, app: str) -> AsyncStacks:
        return self._drive(AsyncStacks(self._store, app))

    def watch(
        self,
        app: str,
        cursor: str | None = None,
        *,
        timeout: float | None = None,
        snapshot: bool = True,
    ) -> AsyncFeed:
        return self._drive(AsyncFeed(self._store, app, cursor, timeout, snapshot))

    def host(
        self, app: str, target: Target, *, transient: bool = False, policy: str | None = None
    ) -> Host:
        """Under `async with`, serve `target` as the app's tree to clients on every node.

        The sweep deletes a `transient` app once it has had no host for `session_ttl`.
        """
        if isinstance(target, type) or not hasattr(target, "locate"):
            raise invalid("target", "must be an instance of a subclass of takeback.Target")
        require(transient, bool, "transient")
        keyspace = self._store.keyspace(app)
        return self._drive(Host(self._store, keyspace, target, transient, policy_name(policy)))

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
