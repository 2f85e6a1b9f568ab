"""Over stdio the process is one writer, in every app that it works on."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server

from takeback import Scope
from takeback.aio import AsyncClient
from takeback.errors import TakebackError
from takeback.internal import new_nonce, open_async_transport
from takeback.settings import Settings
from takeback_workers.mcp_server.memory import SeenInProcess
from takeback_workers.mcp_server.pipes import Pipes
from takeback_workers.mcp_server.server import Context, Sessions, build_server
from takeback_workers.service import Identity, Offer, Service
from takeback_workers.signals import event_set_by_signals

DEFAULT_AGENT = "mcp"
_LONGEST_HEARTBEAT_PAUSE = 60
_SECONDS_FOR_THE_GUIDE = 2

log = logging.getLogger(__name__)


def run(settings: Settings, offer: Offer) -> None:
    """Serve until a signal, or the end of standard input."""
    asyncio.run(_serve(settings, offer))


async def _serve(settings: Settings, offer: Offer) -> None:
    stop = event_set_by_signals()
    pipes = cast(Any, Pipes())  # the SDK asks for files, but only iterates, writes and flushes
    async with AsyncClient(settings, await open_async_transport(settings)) as client:
        session = _Session(client, offer.app)
        service, guide = Service(client, offer), ""
        # An outage must not hold up the start. Each read of a tree names its slots as well.
        with suppress(TakebackError), anyio.move_on_after(_SECONDS_FOR_THE_GUIDE):
            guide = await service.guide_to_only_app()
        server = build_server(service, session, guide)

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


class _Session(Sessions):
    def __init__(self, client: AsyncClient, only_app: str | None) -> None:
        super().__init__(SeenInProcess())
        self._client = client
        self._only_app = only_app
        self._resumable = client.settings.session_id is not None
        self._identity = (
            client.settings.agent_id or DEFAULT_AGENT,
            client.settings.session_id or new_nonce(),
        )
        self._writing_in: set[str] = set()
        self._job_ids: list[str] = []

    def identity(self, context: Context) -> Identity:
        return Identity(*self._identity, Scope())

    def before_write(self, app: str) -> None:
        if self._only_app in (None, app):
            self._writing_in.add(app)

    def after_submit(self, job_id: str) -> None:
        self._job_ids.append(job_id)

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
                if self._job_ids:
                    await asyncio.to_thread(self._leave_jobs)
            finally:
                await self._call_in_each(self._writing_in, tool)
        except TakebackError as error:
            log.warning("The session is left to expire, with its locks: %s", error)

    def _leave_jobs(self) -> None:
        from takeback.jobs.queue import (
            JobQueue,  # RQ is slow to import, and most sessions need none
        )

        JobQueue(self._client.transport, self._client.settings).leave(self._job_ids)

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
