"""Over stdio the process is one writer, in every app that it works on."""

import asyncio
import logging
from collections.abc import Iterable
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server

from takeback.aio import AsyncClient, AsyncWriter
from takeback.errors import TakebackError
from takeback.internal import Tool, new_nonce, open_async_transport
from takeback.settings import Settings
from takeback_workers.mcp_server.catalog import Offer
from takeback_workers.mcp_server.pipes import Pipes
from takeback_workers.mcp_server.server import Context, build_server

DEFAULT_AGENT = "mcp"
_LONGEST_HEARTBEAT_PAUSE = 60

log = logging.getLogger(__name__)


async def serve_stdio(settings: Settings, offer: Offer, stop: asyncio.Event) -> None:
    pipes = cast(Any, Pipes())  # the SDK asks for files, but only iterates, writes and flushes
    async with AsyncClient(settings, await open_async_transport(settings)) as client:
        session = _Session(client, offer.app)
        server = build_server(client, offer, session.writer_for, session.job_ids.append)

        async def serve() -> None:
            async with stdio_server(pipes, pipes) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
            stop.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve)
            tasks.start_soon(session.keep_alive)
            await stop.wait()
            tasks.cancel_scope.cancel()
        await session.leave()


class _Session:
    def __init__(self, client: AsyncClient, only_app: str | None) -> None:
        self._client = client
        self._only_app = only_app
        self._resumable = client.settings.session_id is not None
        self._identity = (
            client.settings.agent_id or DEFAULT_AGENT,
            client.settings.session_id or new_nonce(),
        )
        self._writing_in: dict[str, AsyncWriter] = {}
        self.job_ids: list[str] = []

    def writer_for(self, context: Context, app: str, tool: Tool) -> AsyncWriter:
        writer = self._writing_in.get(app) or self._client.writer(app, *self._identity)
        if tool.tier != "read":  # a read starts no session
            self._writing_in[app] = writer
        return writer

    async def keep_alive(self) -> None:
        pause = min(self._client.settings.session_ttl / 4, _LONGEST_HEARTBEAT_PAUSE)
        while True:
            try:
                await self._call_in_each(await self._apps_with_stacks(), "heartbeat")
            except TakebackError as error:
                log.warning("The session could not be renewed: %s", error)
            await asyncio.sleep(pause)

    async def leave(self) -> None:
        """A session that was named is meant to be resumed, so only its locks go."""
        tool = "release_locks" if self._resumable else "disconnect"
        try:
            try:
                if self.job_ids:
                    await asyncio.to_thread(self._leave_jobs)
            finally:
                await self._call_in_each(self._writing_in, tool)
        except TakebackError as error:
            log.warning("The session is left to expire, with its locks: %s", error)

    def _leave_jobs(self) -> None:
        from takeback.jobs.queue import (
            JobQueue,  # RQ is slow to import, and most sessions need none
        )

        JobQueue(self._client.transport, self._client.settings).leave(self.job_ids)

    async def _apps_with_stacks(self) -> Iterable[str]:
        """A resumed session may have stacks in apps that this process has not touched yet."""
        if not self._resumable:
            return self._writing_in
        return [self._only_app] if self._only_app else await self._client.list_apps()

    async def _call_in_each(self, apps: Iterable[str], tool: str) -> None:
        """One app that is out of reach does not keep the call from the others."""
        calls = [self._client.writer(app, *self._identity).call(tool) for app in apps]
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
